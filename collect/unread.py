"""What a file that we do not read seems to be, and what to give instead."""

import re

from nodetop.collect import registry

_SNAPSHOT = "a snapshot: nodetop snapshot -o cluster.json.gz"
_IMPORT = "it to the store: nodetop import FILE"
_DESCRIBE = "the output of kubectl describe nodes, or of kubectl get nodes,pods -A -o json"
_ANY = "the output of a command such as sinfo, squeue, pbsnodes -av, bhosts -w or qhost, or " + _SNAPSHOT

# A pattern over the first lines, what it marks, and what to give: advice, or the scheduler whose listing to ask for.
_KINDS = (
    (r"\A\s*\Z", "empty", _ANY),
    (r"\A#!|^#(?:SBATCH|PBS|BSUB|\$) +-", "a job script", "it to why or where: nodetop why FILE"),
    (r"^kind: *(?:Pod|\w*Job\w*|Deployment)\b", "a manifest", "it to why or where: nodetop why FILE"),
    (r"^; *(?:Version|Computer):", "a log of past jobs", _IMPORT),
    (r"(?:^ *|\|)JobID[ |]|\|[0-9]+\.batch\||\"steps\":|\"derived_exit_code\"", "sacct's list of past jobs", _IMPORT),
    (r"RawShares|\"shares\":", "the output of sshare", "slurm"),
    (r"^ *JOBID .*(?:FAIRSHARE|SITE)", "the output of sprio", "slurm"),
    (r"^sdiag output|\"statistics\":", "the output of sdiag", "slurm"),
    (r"^RESV_NAME", "the output of sinfo -T, which does not say who may use a reservation", "slurm"),
    (r"^ *Account[ |]+Descr|^ *Name[ |]+Server|\"(?:accounts|TRES)\":", "a sacctmgr listing that holds no limits", "slurm"),
    (r"^(?:ClusterName|SlurmctldHost)=", "slurm.conf, which does not say what is in use", "slurm"),
    (r"^(?:SwitchName|BlockName)=|^- topology: ", "Slurm's topology", "slurm"),
    (r"^s(?:batch|run|alloc|control|info|queue|acctmgr): |^slurm_load_", "a message from Slurm", "slurm"),
    (r"^ *[0-9]+(?:_\S+)?[ |].*[ |](?:PD|R|PENDING|RUNNING)[ |]", "the output of squeue without its header", "slurm"),
    (r"^uid=[0-9]+", "the output of id alone", "it in one file or folder with " + _ANY),
    (r"^\x1e|^[\w.-]+\*? +(?:up|down) +(?:infinite|[0-9:-]+) ", "the output of sinfo without its header", "slurm"),
    (r"^Resv ID", "the short form of pbs_rstat", "the output of pbs_rstat -f"),
    (r"^(?:pbsnodes|qstat|qsub|qmgr): ", "a message from PBS or Grid Engine", _SNAPSHOT),
    (r"^HOST_NAME\W+(?:status|gpu[Ii]d)", "the output of lsload, which has no allocations", "the output of bhosts -l"),
    (r"^(?:NAMESPACE +)?NAME +(?:STATUS|READY|CPU\(cores\))", "one of kubectl's short tables", _DESCRIBE),
    (r"^Name: .*\nNamespace: ", "kubectl describe of something other than nodes", "the output of kubectl get with -o json"),
    (r"^Error from server|^The connection to the server", "a message from kubectl", _SNAPSHOT),
    (r"NVIDIA-SMI [0-9]", "nvidia-smi's summary", "the output of nvidia-smi -q -x"),
    (r"\A\s*(?:\{\s*\"|\[)", "JSON from a program that nodetop does not read", _ANY),
    (r"\A(?:%PDF|PK\x03|\\x89PNG|\\xff\\xd8|\{\\rtf)|<html", "a document, an archive or a picture", "plain text: " + _ANY),
)  # fmt: skip


def _kind(text: str) -> tuple[str, str] | None:
    head = text[:4000]
    return next(
        ((what, advice) for sign, what, advice in _KINDS if re.search(sign, head, re.MULTILINE)), None
    )


def explained(name: str, texts: list[str]) -> tuple[str, str]:
    """Two lines about the first of these texts that we can name."""
    known = next(filter(None, map(_kind, [text for text in texts if text.strip()] or [""])), None)
    if known is None:
        return f"{name} is neither a snapshot nor output that nodetop knows", f"give {_ANY}"
    what, advice = known
    if advice in registry.NAMES:
        advice = f"the file that this writes: {registry.named(advice).full_listing}"
    return f"{name} seems to be {what}", f"give {advice}"
