"""Text from outside: decoding files as people save them, and making it safe to show."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from nodetop.errors import SourceError

MAX_FILE_BYTES = 512 * 2**20
MAX_SCRIPT_BYTES = 8 * 2**20

# C0 and C1 controls, line separators, bidirectional controls and lone surrogates.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PROMPT = re.compile(
    r"(?:\(\S+\) )?(?:\[[^\]\n]*\] ?[$#%>]|[\w.-]+@[\w.-]+[^\n$#%>]{0,200}[$#%>]|[\w.~/-]*[$%]|PS [^>\n]*>)(?: .*)?"
    r"|```\w*"
)


def printable(text: str) -> str:
    """The text with a space for each character that would act on a terminal."""
    return text if text.isprintable() else CONTROLS.sub(" ", text)


def decode(data: bytes | bytearray) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, and with any line endings."""
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        text = data.decode("utf-16", errors="replace")
    elif len(data) > 3 and data[0] and not data[1] and not data[3]:
        text = data.decode("utf-16-le", errors="replace")
    elif len(data) > 3 and data[1] and not data[0] and not data[2]:
        text = data.decode("utf-16-be", errors="replace")
    else:
        text = data.decode("utf-8-sig", errors="backslashreplace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """A file's text, gunzipped if need be."""
    too_large = SourceError(f"{path} holds more than {limit // 2**20} MiB, the most that is read")
    try:
        if path.stat().st_size > limit:
            raise too_large
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            data = bytearray()
            while chunk := stream.read(2**22):
                data += chunk
                if len(data) > limit:
                    raise too_large
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return decode(data)


def without_prompts(text: str) -> str:
    """Pasted output without the blank lines, shell prompts and Markdown fences above and below it."""
    lines = text.split("\n")
    first, last = 0, len(lines)
    while first < last and (not lines[first].strip() or _PROMPT.fullmatch(lines[first])):
        first += 1
    while last > first and (not lines[last - 1].strip() or _PROMPT.fullmatch(lines[last - 1])):
        last -= 1
    return "\n".join(lines[first:last]) + "\n" if last > first else ""
