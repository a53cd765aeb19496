"""Text copied from a terminal: the output of each command, without prompts and warnings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nodetop.collect.text import without_prompts

_PROGRAMS = (
    "id|sinfo|squeue|scontrol|sacctmgr|sacct|sshare|sprio|sdiag|sbatch|srun|salloc|pbsnodes|pbs_rstat|qstat|qmgr"
    "|qsub|qhost|qconf|qquota|qrstat|lsid|lshosts|lsload|bhosts|bqueues|bjobs|bparams|blimits|busers|bugroup"
    "|bmgroup|brsvs|bsub|kubectl|nvidia-smi|rocm-smi"
)
# A prompt of any style is known by the command after it. `+` is the prompt of `sh -x`.
_COMMAND = re.compile(
    r"^(?P<prompt>[+#>]|(?:[^\s=][^=\n]{0,160}?)?[$%\u276f»]|[^\s=][^=\n]{0,160}?[\w\]~][#>]|➜[^\n]{0,80}?) +"
    rf"(?P<command>(?:sudo |ssh \S+ )?(?:\S*/)?(?:{_PROGRAMS})(?: [^\n]*)?)$",
    re.MULTILINE,
)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_WARNINGS = re.compile(
    rf"(?:(?:(?:{_PROGRAMS}|perl|-?\w*sh): )?warning\b.*\n|(?:{_PROGRAMS}): (?:error|debug\d?):.*\n)+(?=\s*\S)",
    re.IGNORECASE,
)


class Section(NamedTuple):
    command: str  # Empty where no prompt stands above the output.
    output: str


def _tidy(text: str) -> str:
    text = without_prompts(text)
    warnings = _WARNINGS.match(text)
    return without_prompts(text[warnings.end() :]) if warnings else text


def sections(text: str) -> Iterator[Section]:
    """Once a prompt is known, it also ends an output above any other command."""
    # A terminal's log has colours, and mail and web pages turn spaces into no-break ones.
    text = _COLOURS.sub("", text).replace("\xa0", " ")
    found = list(_COMMAND.finditer(text))
    if not found:
        yield Section("", _tidy(text))
        return
    prompts = {match["prompt"] for match in found} - {"#", ">"}
    starts = {match.start(): match["command"] for match in found}
    others = "|".join(["```", *(rf"{re.escape(prompt)}(?: |$)" for prompt in sorted(prompts)[:100])])
    starts = {match.start(): match[1] for match in re.finditer(f"(?m)^(?:{others})(.*)", text)} | starts
    places = sorted(starts)
    yield Section("", _tidy(text[: places[0]]))
    for start, end in zip(places, [*places[1:], len(text)], strict=True):
        yield Section(starts[start].strip(), _tidy(text[start:end].partition("\n")[2]))
