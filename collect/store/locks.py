"""The locks between writers. The system drops them when their holder dies."""

import errno
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from nodetop.collect.store.layout import LOCKS, Store
from nodetop.errors import SourceError

PATIENCE_SECONDS = 600


class BusyError(SourceError):
    """Another process holds the lock."""


def name_for(purpose: str, *identity: object) -> str:
    return f"{purpose}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"


def rewrite_name(cluster: str) -> str:
    return name_for("rewrite", cluster)


@contextmanager
def hold(store: Store, name: str, seconds: float) -> Iterator[str]:
    """Yields the prefix for drafts made under this lock, having cleared those of its last holder."""
    import filelock

    with store.writing():
        path = store.make_folder(store.root / LOCKS) / f"{name}.lock"
        # A soft lock would outlive a killed holder.
        lock = filelock.FileLock(path, timeout=seconds, mode=store.file_mode, fallback_to_soft=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BusyError(f"another nodetop is still writing to {store.root}; try again later") from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            raise SourceError(
                f"the file system of {store.root} has no locks; mount it with flock, or choose another --store"
            ) from None
        try:
            store.sweep_drafts(name)
            yield name
        finally:
            lock.release()


@contextmanager
def rewriting(store: Store, cluster: str, seconds: float = PATIENCE_SECONDS) -> Iterator[str]:
    """Held to change a cluster's days. Adding a recent file needs no lock."""
    with hold(store, rewrite_name(cluster), seconds) as prefix:
        yield prefix
