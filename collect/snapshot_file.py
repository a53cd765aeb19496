"""Reading and writing snapshot files, and telling them from saved command output."""

import gzip
import json
import os
import re
import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nodetop.collect import legacy, saved, snapshot_json, snapshot_parquet
from nodetop.collect.record import Capture
from nodetop.collect.snapshot import ParsedSnapshot, Snapshot
from nodetop.collect.text import read_text, without_prompts
from nodetop.errors import SourceError, UsageError

_OURS = re.compile(rf'"format"\s*:\s*"{snapshot_json.FORMAT}"|"nodetop"\s*:\s*"\d|"queue_term"\s*:')


def check_name(path: Path) -> None:
    if not path.name.endswith((".json", ".json.gz", ".parquet")):
        raise UsageError(f"cannot tell a format from the name {path.name!r}; use .json, .json.gz or .parquet")


def as_json(capture: Capture) -> str:
    return json.dumps(snapshot_json.to_document(capture), indent=1) + "\n"


def write(source: Capture | Snapshot, path: Path) -> None:
    """Replace the file whole or not at all. Only its owner can read it."""
    check_name(path)
    capture = source if isinstance(source, Capture) else source.capture
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".nodetop-") as folder:
            draft = Path(folder, "draft")
            if path.suffix == ".parquet":
                snapshot_parquet.write(
                    source if isinstance(source, ParsedSnapshot) else ParsedSnapshot(capture), draft
                )
            else:
                data = as_json(capture).encode()
                draft.write_bytes(gzip.compress(data, 6, mtime=0) if path.suffix == ".gz" else data)
            draft.chmod(0o600)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror or error}") from None


def read(
    path: Path, *, captured_at: datetime | None = None, backend: str | None = None, cluster: str | None = None
) -> Snapshot:
    """A snapshot of ours or of nodetop 0.x, a file of saved output, or a folder of such files."""
    snapshot = _read(path, captured_at, backend)
    if cluster and snapshot.capture.cluster != cluster:
        return ParsedSnapshot(replace(snapshot.capture, cluster=cluster, recorded_id=None))
    return snapshot


def _read(path: Path, captured_at: datetime | None, backend: str | None) -> Snapshot:
    try:
        if path.is_dir():
            return ParsedSnapshot(saved.read_folder(path, captured_at, backend))
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) == snapshot_parquet.MAGIC:
                    return snapshot_parquet.ParquetSnapshot(path)
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None
    text = read_text(path)
    if not (_OURS.search(text, 0, 2000) or _OURS.search(text[-2000:])):
        return ParsedSnapshot(saved.read_files({path: text}, path, captured_at, backend))
    try:
        document = snapshot_json.typed(json.loads(text if text[:1] == "{" else without_prompts(text)), dict)
    except (ValueError, TypeError) as error:
        raise SourceError(f"{path} is a damaged or cut-off snapshot: {error}") from None
    except RecursionError:
        raise SourceError(f"{path} is nested too deeply to be a snapshot") from None
    reader = snapshot_json.from_document if "format" in document else legacy.from_document
    return ParsedSnapshot(reader(document, str(path)))
