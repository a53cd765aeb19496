"""Plays slurmd: acknowledges every request and runs nothing.

Real slurmds and their jobs cost far more than the scheduling does. slurmctld still makes every decision; it
only needs a reply. This file runs as a script inside the lab, given the ports.
"""

import ctypes
import select
import socket
import struct
import sys
from contextlib import suppress

_VERSION_22_05 = 38 << 8
_RETURN_CODE_REPLY = 8001
_MUNGE_PLUGIN = 101
_KILL_REQUESTS = {6009, 6011, 6016}
_ALREADY_COMPLETE = 4002


def _credential(munge: ctypes.CDLL, libc: ctypes.CDLL) -> bytes:
    pointer = ctypes.c_char_p()
    payload = struct.pack(">BH", 1, _RETURN_CODE_REPLY)
    munge.munge_encode(ctypes.byref(pointer), None, payload, len(payload))
    if pointer.value is None:
        raise OSError("munged gave no credential")
    token = pointer.value + b"\0"
    libc.free(pointer)
    return token


def _reply(message: bytes, credential: bytes) -> bytes:
    # Until a node has answered, slurmctld writes to it in its oldest format.
    version, _, new_type, old_type = struct.unpack_from(">HHHH", message)
    request = new_type if version >= _VERSION_22_05 else old_type
    return (
        struct.pack(">HHHIHHH", max(version, _VERSION_22_05), 0, _RETURN_CODE_REPLY, 4, 0, 0, 0)
        + struct.pack(">II", _MUNGE_PLUGIN, len(credential))
        + credential
        + struct.pack(">I", _ALREADY_COMPLETE if request in _KILL_REQUESTS else 0)
    )


def serve(ports: list[int]) -> None:
    munge, libc = ctypes.CDLL("libmunge.so.2"), ctypes.CDLL(None)
    servers = [socket.create_server(("127.0.0.1", port), backlog=4096) for port in ports]
    while True:
        for server in select.select(servers, [], [])[0]:
            peer, _ = server.accept()
            with suppress(OSError, struct.error), peer, peer.makefile("rb") as stream:
                (size,) = struct.unpack(">I", stream.read(4))
                reply = _reply(stream.read(size), _credential(munge, libc))
                peer.sendall(struct.pack(">I", len(reply)) + reply)


if __name__ == "__main__":
    serve([int(port) for port in sys.argv[1:]])
