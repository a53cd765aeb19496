"""Text from outside: decoding files as people save them, and making it safe to show."""

import gzip
import io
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


class NotTextError(SourceError):
    pass


def printable(text: str) -> str:
    """The text with a space for each character that would act on a terminal."""
    return text if text.isprintable() else CONTROLS.sub(" ", text)


def decode(data: bytes | bytearray, name: str = "the input", *, is_exact: bool = False) -> str:
    """UTF-8. Unless `is_exact`, a byte order mark is dropped, and every line ends in a line feed."""
    if b"\0" in data[:64]:
        raise NotTextError(f"{name} is not UTF-8 text; if it was saved as UTF-16, save it again as UTF-8")
    encoding, newline = ("utf-8", "") if is_exact else ("utf-8-sig", None)
    return io.TextIOWrapper(io.BytesIO(data), encoding, "backslashreplace", newline).read()


def read_text(path: Path, limit: int = MAX_FILE_BYTES, *, is_exact: bool = False) -> str:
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
    return decode(data, str(path), is_exact=is_exact)


def without_prompts(text: str) -> str:
    """Pasted output without the blank lines, shell prompts and Markdown fences above and below it."""
    lines = text.split("\n")
    first, last = 0, len(lines)
    while first < last and (not lines[first].strip() or _PROMPT.fullmatch(lines[first])):
        first += 1
    while last > first and (not lines[last - 1].strip() or _PROMPT.fullmatch(lines[last - 1])):
        last -= 1
    return "\n".join(lines[first:last]) + "\n" if last > first else ""
