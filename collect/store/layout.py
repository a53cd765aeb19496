"""Where a store's files are, who may read them, and how one is put in place whole."""

import contextlib
import json
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from nodetop.errors import SourceError, UsageError

FORMAT = "nodetop-store"
FORMAT_VERSION = 1
MARKER = "nodetop-store.json"
# Spark and Trino pass over names that begin with an underscore.
INDEX, RECENT, DRAFTS, LOCKS = "_index", "_recent", "_drafts", "_locks"
RUNS, LEDGERS = "job_runs", "_runs"

_LONGEST_NAME = 200
_DRAFT_LIFE_SECONDS = 86400


def default_root() -> Path:
    import platformdirs

    return platformdirs.user_data_path("nodetop") / "store"


def names_in(folder: str | Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise SourceError(f"cannot read {folder}: {error.strerror}") from None


def cluster_folder(cluster: str) -> str:
    name = quote(cluster, safe="", errors="replace")
    if len(name) > _LONGEST_NAME:
        raise UsageError(
            f"the cluster name {cluster[:40]!r}... is too long to store; give one with --cluster"
        )
    return f"cluster={name}"


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Store:
    """Nothing is created until `create`, and reading never writes."""

    def __init__(self, root: str | Path | None = None) -> None:
        given = root or os.environ.get("NODETOP_STORE")
        self.root = Path(os.path.abspath(os.path.expanduser(given))) if given else default_root()

    @cached_property
    def marker(self) -> dict[str, Any] | None:
        """None where there is no store yet."""
        path = self.root / MARKER
        try:
            with path.open("rb") as file:
                marker: dict[str, Any] = json.loads(file.read(2**16))
            if marker["format"] != FORMAT:
                raise ValueError(marker["format"])
            is_newer = marker["format_version"] > FORMAT_VERSION
        except FileNotFoundError:
            return None
        except NotADirectoryError:
            raise SourceError(f"{self.root} is not a folder, so it cannot be a store") from None
        except PermissionError:
            raise SourceError(
                f"you may not read the store {self.root}; its owner can open it with `collect --shared`"
            ) from None
        except OSError as error:
            raise SourceError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            whole = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION})
            raise SourceError(f"{path} is damaged; for this release's stores it holds {whole}") from None
        if is_newer:
            raise SourceError(
                f"{self.root} has store format {marker['format_version']}"
                f" and this nodetop reads up to {FORMAT_VERSION}; upgrade nodetop"
            )
        return marker

    @property
    def is_shared(self) -> bool:
        return bool(self.marker and self.marker.get("shared"))

    def require(self) -> "Store":
        if self.marker is None:
            raise SourceError(
                f"there is no store at {self.root}; start one with `nodetop collect`, or name it with --store"
            )
        return self

    def clusters(self) -> list[str]:
        tops = [self.root / part for part in (RECENT, INDEX, "captures", RUNS)]
        folders = {
            name
            for top in tops
            for name in names_in(top)
            if name.startswith("cluster=") and names_in(top / name)
        }
        return sorted(unquote(name.removeprefix("cluster=")) for name in folders)

    # Paths are plain strings where a year of them is made for one question.
    def table_file(self, table: str, cluster: str, date: str) -> str:
        return f"{self.root}/{table}/{cluster_folder(cluster)}/date={date}/data.parquet"

    def index_file(self, cluster: str, date: str) -> Path:
        return self.root / INDEX / cluster_folder(cluster) / f"{date}.json"

    def recent_folder(self, cluster: str, date: str) -> Path:
        return self.root / RECENT / cluster_folder(cluster) / f"date={date}"

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Turns a full disk or a refused write into one line."""
        try:
            yield
        except OSError as error:
            raise SourceError(f"cannot write to the store {self.root}: {error.strerror or error}") from None

    def create(self, *, shared: bool = False) -> "Store":
        """Start the store if there is none. Once shared, it stays so."""
        if self.marker is not None and (self.is_shared or not shared):
            return self
        with self.writing():
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.marker = {"format": FORMAT, "format_version": FORMAT_VERSION, "shared": shared}
            if shared:
                self._open_to_group()
            self.write_json(self.root / MARKER, self.marker)
        return self

    def _open_to_group(self) -> None:
        from nodetop.collect.store import schema

        mode = stat.S_IMODE(self.root.stat().st_mode)
        if mode | 0o2050 != mode:
            self.root.chmod(mode | 0o2050)
        group = self.root.stat().st_gid
        for top in (INDEX, RECENT, DRAFTS, LOCKS, RUNS, LEDGERS, *schema.stored_tables()):
            for folder, _, files in os.walk(self.root / top):
                for path in (Path(folder), *(Path(folder, name) for name in files)):
                    with contextlib.suppress(FileNotFoundError):
                        if path.stat().st_gid != group:
                            os.chown(path, -1, group)
                        path.chmod(self._folder_mode if path.is_dir() else self.file_mode)

    @property
    def _folder_mode(self) -> int:
        """Where the group may write to a shared store's top folder, each of its members may collect."""
        return 0o2750 | self.root.stat().st_mode & stat.S_IWGRP if self.is_shared else 0o700

    @property
    def file_mode(self) -> int:
        return self._folder_mode & 0o660

    def make_folder(self, folder: Path) -> Path:
        if not folder.is_dir():
            self.make_folder(folder.parent)
            with contextlib.suppress(FileExistsError):
                folder.mkdir(self._folder_mode)
                folder.chmod(self._folder_mode)
                sync(folder.parent)
        return folder

    @contextlib.contextmanager
    def drafts(self, prefix: str = "draft") -> Iterator[Path]:
        """A scratch folder on the store's own file system."""
        folder = Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.make_folder(self.root / DRAFTS)))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def sweep_drafts(self, prefix: str) -> None:
        """Remove what killed writers left: any under a lock that the caller holds, and others once old."""
        for name in names_in(self.root / DRAFTS):
            path = self.root / DRAFTS / name
            with contextlib.suppress(OSError):
                if name.startswith(f"{prefix}-") or time.time() - path.stat().st_mtime > _DRAFT_LIFE_SECONDS:
                    shutil.rmtree(path)

    def place(self, draft: Path, path: Path) -> None:
        """Move a finished file to its name. It is on the disk when this returns."""
        draft.chmod(self.file_mode)
        sync(draft)
        try:
            draft.replace(self.make_folder(path.parent) / path.name)
        except FileNotFoundError:  # A compaction has just removed the folder, which was empty.
            draft.replace(self.make_folder(path.parent) / path.name)
        with contextlib.suppress(FileNotFoundError):
            sync(path.parent)

    def write_json(self, path: Path, document: object, prefix: str = "draft") -> None:
        with self.drafts(prefix) as folder:
            (folder / "json").write_text(json.dumps(document, separators=(",", ":")) + "\n")
            self.place(folder / "json", path)

    def remove(self, path: Path) -> None:
        """Delete a file, and its day's or month's folder if that leaves it empty."""
        path.unlink(missing_ok=True)
        if path.parent.name.startswith(("date=", "month=")):
            with contextlib.suppress(OSError):
                path.parent.rmdir()
