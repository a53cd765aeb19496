"""The accelerator catalogue: ours, then a site's or a user's additions."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path

from nodetop.collect.record import Row
from nodetop.collect.text import MAX_SCRIPT_BYTES, printable, read_text
from nodetop.errors import SourceError, UsageError, near

_BUNDLED = Path(__file__).parent.parent / "data" / "accelerators.toml"
_SPELLINGS = {"bfloat16": "bf16", "float8": "fp8", "flash_attention": "flash"}


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", " ", name.lower()).strip()


def _model(entry: Row) -> Row:
    sizes, names = entry.get("memory_gib", []), [entry["model"], *entry.get("aliases", [])]
    return {
        **{key: printable(entry[key]) if key in entry else None for key in ("model", "vendor", "arch")},
        "memory_gib": sorted(
            min(abs(float(size)), 2**20) for size in (sizes if isinstance(sizes, list) else [sizes])
        ),
        "capabilities": [printable(name).lower() for name in entry.get("capabilities", [])],
        "aliases": [_words(name) for name in names[1:] or names],
    }


@cache
def _read(path: Path) -> list[Row]:
    try:
        return [_model(entry) for entry in tomllib.loads(read_text(path, MAX_SCRIPT_BYTES))["models"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SourceError(f"{path} is not an accelerator catalogue: {problem}") from None


def models() -> list[Row]:
    """A later file's model replaces an earlier one of the same name, and takes over its aliases."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    usual = [Path("/etc/nodetop/accelerators.toml"), config / "nodetop" / "accelerators.toml"]
    paths = [path for path in usual if os.path.isfile(path)]
    paths += [Path(name) for name in [os.environ.get("NODETOP_ACCELERATORS")] if name]
    found = {model["model"]: model for model in _read(_BUNDLED)}
    for added in (model for path in paths for model in _read(path)):
        found = {
            name: model | {"aliases": [alias for alias in model["aliases"] if alias not in added["aliases"]]}
            for name, model in found.items()
        } | {added["model"]: added}
    return list(found.values())


def capabilities(typed: list[str]) -> tuple[str, ...]:
    """The capabilities that --needs names, in the catalogue's spelling."""
    wanted = [_SPELLINGS.get(name, name) for name in (word.lower() for word in typed)]
    known = sorted({name for model in models() for name in model["capabilities"]}) if wanted else []
    if unknown := [name for name in wanted if name not in known]:
        raise UsageError(f"--needs {unknown[0]!r} is no capability; choose from {', '.join(known)}")
    return tuple(dict.fromkeys(wanted))


def named(typed: list[str]) -> tuple[str, ...]:
    """The models that --gpu-model names, in the catalogue's spelling. `a100-slice` means a part of one."""
    known = (
        {_words(name): one["model"] for one in models() for name in [*one["aliases"], one["model"]]}
        if typed
        else {}
    )
    known |= {f"{name} slice": f"{model} slice" for name, model in known.items()}
    for name in typed:
        if _words(name) not in known:
            hint = near(name.upper(), [model["model"] for model in models()])
            raise UsageError(f"--gpu-model {name!r} is not in the GPU catalogue; {hint}")
    return tuple(dict.fromkeys(known[_words(name)] for name in typed))
