"""Command output that someone saved or pasted, recognised by what it holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from nodetop.collect import identity, registry, transcript, unread
from nodetop.collect.backend import Backend
from nodetop.collect.capture import redacted
from nodetop.collect.record import Capture, Output, zone_named
from nodetop.collect.text import MAX_FILE_BYTES, NotTextError, read_text
from nodetop.errors import SourceError

MAX_FILES = 20_000
_USER = "user"


@dataclass(frozen=True)
class _Piece:
    """One command's output. Without a question it was not recognised."""

    path: Path
    command: str
    text: str
    question: str | None = None
    backend: Backend | None = None

    @property
    def name(self) -> str:
        return f"`{self.command[:40]}` in {self.path.name}" if self.command else self.path.name


def read_folder(folder: Path, captured_at: datetime | None, backend: str | None) -> Capture:
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if len(paths) > MAX_FILES:
        raise SourceError(f"{folder} holds more than {MAX_FILES:,} files, the most that are read")
    texts, left, refusals = {}, MAX_FILE_BYTES, []
    for path in paths:
        try:
            texts[path] = read_text(path, left)
        except NotTextError as error:
            texts[path] = ""
            refusals.append(error)
        left -= len(texts[path])
    if refusals and len(refusals) == len(paths):
        raise refusals[0]
    return read_files(texts, folder, captured_at, backend)


def _recognised(piece: _Piece, backends: list[Backend]) -> _Piece:
    if identity.read_id(piece.text):
        return replace(piece, question=_USER)
    for backend in backends:
        if question := backend.recognise(piece.text):
            return replace(piece, question=question, backend=backend)
    return piece


def _pieces(path: Path, text: str, backends: list[Backend]) -> Iterator[_Piece]:
    """A command that was run twice counts as it was last run."""
    outputs = {command: output for command, output in transcript.sections(text) if output}
    if len(outputs) > MAX_FILES:
        raise SourceError(f"{path} holds more than {MAX_FILES:,} commands, the most that are read")
    for command, output in outputs.items():
        yield _recognised(_Piece(path, command, output), backends)
    if not outputs:
        yield _Piece(path, "", "")


def _answers(pieces: list[_Piece], source: Path) -> dict[str, _Piece]:
    """One piece for each question. Commands of one paste that each list a part are joined."""
    answers: dict[str, _Piece] = {}
    for piece in pieces:
        question = str(piece.question)
        first = answers.setdefault(question, piece)
        if first.text == piece.text:
            continue
        if (
            first.path == piece.path
            and piece.backend
            and (text := piece.backend.joined(question, first.text, piece.text))
        ):
            answers[question] = replace(first, text=text)
        else:
            raise SourceError(
                f"{first.name} and {piece.name} in {source} answer the same question ({question}); keep one of them"
            )
    return answers


def _backend(pieces: list[_Piece], source: Path) -> Backend:
    owners = {piece.backend: piece for piece in reversed(pieces) if piece.backend}
    if not owners:
        raise SourceError(*unread.explained(str(source), [piece.text for piece in pieces]))
    if len(owners) > 1:
        said = " and ".join(f"{piece.name} is from {owner.title}" for owner, piece in owners.items())
        raise SourceError(f"{said}; keep one scheduler's output in a folder, or give --backend")
    return next(iter(owners))


def _dated(captured_at: datetime | None, paths: list[Path]) -> tuple[datetime, str, list[str]]:
    """The instant, the zone, and what had to be assumed."""
    if captured_at and captured_at.tzinfo:
        return captured_at, identity.offset_name(captured_at.strftime("%z")[:5]), []
    zone = identity.local_zone()
    if captured_at:
        return (
            captured_at.replace(tzinfo=zone_named(zone)),
            zone,
            [f"--captured-at has no offset; {zone} is assumed"],
        )
    newest = datetime.fromtimestamp(int(max(path.stat().st_mtime for path in paths)), UTC)
    return newest, zone, [f"dated by the newest file, with times read as {zone}; --captured-at sets both"]


def read_files(
    texts: Mapping[Path, str], source: Path, captured_at: datetime | None, backend_name: str | None
) -> Capture:
    backends = [registry.named(backend_name)] if backend_name else list(registry.every())
    pieces = [piece for path, text in texts.items() for piece in _pieces(path, text, backends)]
    backend = _backend(pieces, source)
    answers = _answers([piece for piece in pieces if piece.question], source)
    moment, zone, notes = _dated(captured_at, [piece.path for piece in answers.values()])
    # Words around a pasted command, such as a greeting, are not worth a note.
    read = {piece.path for piece in answers.values()}
    if skipped := [p.name for p in pieces if not p.question and (p.command or p.path not in read)]:
        more = f" and {len(skipped) - 5} more" if len(skipped) > 5 else ""
        notes.insert(0, f"not recognised, and left out: {', '.join(skipped[:5])}{more}")
    caller = answers.pop(_USER, None)
    user, groups = (caller and identity.read_id(caller.text)) or (None, ())
    outputs = tuple(redacted(backend, Output(question, (), 0, one.text)) for question, one in answers.items())
    return Capture(backend.name, moment, zone, outputs, user, groups, origin="saved", notes=tuple(notes))
