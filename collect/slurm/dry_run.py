"""`sbatch --test-only`: both the site filter's answer and the controller's."""

import re
from dataclasses import replace
from datetime import tzinfo

from nodetop.collect.backend import DryRun
from nodetop.collect.record import Output, Query
from nodetop.collect.request import Request
from nodetop.collect.slurm import flags, records
from nodetop.collect.slurm.options import MODELLED

_START = re.compile(r"Job \d+ to start at (\S+)(?: a)? using \d+ processors on nodes (\S+)")
_CHOSEN_QOS = re.compile(
    r"(?i)\b(?:(?:using|setting|assigned|selected|chose|changed?|forcing)\b[\w ]{0,20}?qos\b(?: to)?"
    r"|qos(?:-flag)? ?(?=[:=])|qos (?:is |was )?(?:set|changed) to)[\s:=\"'\[]+([\w.-]*\w)"
)
_CATEGORIES = (
    (
        "CONTROL_PLANE_DOWN",
        r"unable to contact|connect failure|timed out|no answer within|temporarily un|rate limit",
    ),
    ("NOT_SUPPORTED", r"cannot run sbatch|unrecognized option"),
    ("NOT_ENTITLED", r"invalid membership|not a member|not authori[sz]ed|not entitled"),
    ("ACCOUNT_MISMATCH", r"invalid account"),
    (
        "NO_ACCOUNT",
        r"(?:specify|provide) (?:an? )?(?:valid )?account|account (?:is )?(?:required|not specified)",
    ),
    ("GROUP_DENIED", r"group not permitted"),
    ("INVALID_QOS", r"invalid qos"),
    ("POLICY_DENIED", r"access denied to requested reservation|reservation is invalid"),
    ("ACCESS_DENIED", r"permission denied|access denied|not permitted"),
    ("UNKNOWN_QUEUE", r"invalid partition"),
    ("QUEUE_CLOSED", r"partition not available"),
    ("TIME_LIMIT", r"time limit is invalid"),
    ("QUOTA_EXCEEDED", r"violates accounting|insufficient (?:allocation|balance|funds|su\b)"),
    ("POLICY_DENIED", r"invalid (?:feature|generic resource|license|node name|job array|wckey)|\*rejected\*"),
    (
        "SHAPE_UNAVAILABLE",
        r"configuration is not available|node not available|more processors|node count|memory spec",
    ),
)


def _outgrows_its_list(request: Request) -> bool:
    """The test looks only at the nodes of --nodelist, so it refuses any job that needs others besides."""
    return 0 < len(request.required_nodes) < (request.nodes or 1)


def query(request: Request) -> Query:
    """Only options that we model are passed on, so that nothing from a script can undo --test-only."""
    known = replace(request, native={name: text for name, text in request.native.items() if name in MODELLED})
    if _outgrows_its_list(request):
        known = replace(known, required_nodes=())
    return Query("dry_run", ("sbatch", "--test-only", *flags.write(known), "--wrap=true"), 20)


def read(request: Request, output: Output, zone: tzinfo) -> DryRun:
    text = output.stderr + output.stdout
    lines = [re.sub(r"^sbatch: (?:error: )?", "", line).strip() for line in text.splitlines() if line.strip()]
    chosen = _CHOSEN_QOS.search(text)
    passed, rejected = ("*PASSED*" in text), ("*REJECTED*" in text)
    said = "rejected" if rejected else "passed" if passed else None
    start = _START.search(text)
    if output.ok and start and not rejected:
        accepted = DryRun("OK", "", "", said, chosen and chosen[1].lower())
        if _outgrows_its_list(request):
            return replace(accepted, left_out=("--nodelist",))  # Its estimate is for other nodes.
        return replace(
            accepted,
            predicted_start=records.local_time(start[1], zone, output.started_at),
            predicted_nodes=start[2],
        )
    category = next(
        (name for name, pattern in _CATEGORIES if re.search(pattern, text, re.IGNORECASE)), "UNKNOWN"
    )
    if category == "UNKNOWN" and "allocation failure: Unspecified error" in text and len(lines) > 1:
        category = "POLICY_DENIED"  # A site filter said no, in its own words.
    told = [
        line.removeprefix("allocation failure: ") for line in lines if not line.startswith("Verification:")
    ]
    reason = "; ".join(line for line in told if line != "Unspecified error" or len(told) == 1)
    # The test is also refused for nodes that are only reserved or down, where a real job would wait.
    outcome = "waits" if category == "SHAPE_UNAVAILABLE" else "rejected"
    return DryRun(category, reason or output.failure, outcome, said, chosen and chosen[1].lower())
