"""Finished jobs, from `sacct`."""

import re
from collections.abc import Iterable
from datetime import datetime

from nodetop.collect.accounting import Accounting, AccountingError
from nodetop.collect.record import Row
from nodetop.collect.slurm import sacct

# None of these is free text, so no user can break a row.
_COLUMNS = (
    "JobID,JobIDRaw,User,Account,QOS,Partition,State,Submit,Eligible,Start,End,Timelimit,ReqTRES,AllocTRES"
)
# With --state, sacct picks jobs by when they ended, and includes those that never became eligible.
_ENDED = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"


class Sacct(Accounting):
    program = "sacct"

    def why_not(self) -> str | None:
        if re.search(r"(?m)^AccountingStorageType += (?:\S+/none|\(null\))", self.listing("config")):
            return "Slurm keeps no accounting here (AccountingStorageType)"
        return super().why_not()

    def hides_others(self) -> bool:
        """sacct follows the PrivateData of slurmdbd.conf, not of slurm.conf."""
        own = self.text(self.run("sacctmgr", "show", "config")).partition("SlurmDBD configuration")[2]
        return bool(re.search(r"(?m)^PrivateData += .*\bjobs\b", own))

    def ended(self, first: datetime, last: datetime) -> Iterable[Row]:
        # Seconds since 1970 go both ways, since a local time is ambiguous when the clocks go back.
        output = self.run(
            *("env", "SLURM_TIME_FORMAT=%s", "sacct", "--allusers", "--allocations", "--duplicates"),
            *("--local", "--parsable2", f"--state={_ENDED}", f"--format={_COLUMNS}"),
            *(f"--starttime=uts{int(first.timestamp())}", f"--endtime=uts{int(last.timestamp())}"),
        )
        if errors := re.findall(r"(?m)^sacct: error: (.*)", output.stderr):
            raise AccountingError(f"sacct: {errors[-1][:200]}")
        flaws: list[str] = []
        try:
            runs = list(sacct.read(self.text(output), self.zone, flaws))
        except ValueError as error:
            flaws.append(str(error))
        if flaws:
            raise AccountingError(f"sacct: {flaws[0]}")
        return runs


ACCOUNTING = Sacct
