"""Command output that someone saved to files, recognised by what it holds."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from nodetop.collect import identity, registry
from nodetop.collect.backend import Backend
from nodetop.collect.capture import redacted
from nodetop.collect.record import Capture, Output, zone_named
from nodetop.collect.text import MAX_FILE_BYTES, NotTextError, read_text, without_prompts
from nodetop.errors import SourceError

MAX_FILES = 20_000


def read_folder(folder: Path, captured_at: datetime | None, backend: str | None) -> Capture:
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if len(paths) > MAX_FILES:
        raise SourceError(f"{folder} holds more than {MAX_FILES:,} files, the most that are read")
    texts, left = {}, MAX_FILE_BYTES
    for path in paths:
        try:
            texts[path] = read_text(path, left)
        except NotTextError:
            texts[path] = ""
        left -= len(texts[path])
    return read_files(texts, folder, captured_at, backend)


def _recognise(text: str, backends: list[Backend]) -> tuple[Backend, str] | None:
    for backend in backends:
        if question := backend.recognise(text):
            return backend, question
    return None


def read_files(
    texts: Mapping[Path, str], source: Path, captured_at: datetime | None, backend_name: str | None
) -> Capture:
    backends = [registry.named(backend_name)] if backend_name else list(registry.every())
    answers: dict[str, Path] = {}
    outputs, skipped = [], []
    owner: tuple[Backend, Path] | None = None
    caller = None
    for path, raw in texts.items():
        text = without_prompts(raw)
        if who := identity.read_id(text):
            caller, question = who, "user"
        elif found := text and _recognise(text, backends):
            backend, question = found
            owner = owner or (backend, path)
            if owner[0] is not backend:
                raise SourceError(
                    f"{owner[1].name} is from {owner[0].title} and {path.name} from {backend.title};"
                    " keep one scheduler's output in a folder, or give --backend"
                )
            outputs.append(redacted(backend, Output(question, (), 0, text)))
        else:
            skipped.append(path.name)
            continue
        if question in answers and text == without_prompts(texts[answers[question]]):
            outputs = list({output.question: output for output in outputs}.values())
        elif question in answers:
            raise SourceError(
                f"{answers[question].name} and {path.name} in {source} answer the same question ({question});"
                " keep one of them"
            )
        answers[question] = path
    if owner is None:
        known = "; ".join(f"{b.title}: {', '.join(b.saved_commands)}" for b in backends if b.saved_commands)
        raise SourceError(f"{source} holds no snapshot and no output that nodetop reads. It reads {known}")

    notes = []
    if skipped:
        more = f" and {len(skipped) - 5} more" if len(skipped) > 5 else ""
        notes.append(f"not recognised, and left out: {', '.join(skipped[:5])}{more}")
    if captured_at is None:
        captured_at = datetime.fromtimestamp(int(max(path.stat().st_mtime for path in answers.values())), UTC)
        zone = identity.local_zone()
        notes.append(f"dated by the newest file, with times read as {zone}; --captured-at sets both")
    elif captured_at.tzinfo is None:
        zone = identity.local_zone()
        captured_at = captured_at.replace(tzinfo=zone_named(zone))
        notes.append(f"--captured-at has no offset; {zone} is assumed")
    else:
        zone = identity.offset_name(captured_at.strftime("%z")[:5])
    user, groups = caller or (None, ())
    return Capture(
        owner[0].name, captured_at, zone, tuple(outputs), user, groups, origin="saved", notes=tuple(notes)
    )
