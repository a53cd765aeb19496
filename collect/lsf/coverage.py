"""Every bsub option and listed setting: modelled, of no bearing on a start, or not modelled."""

from collections.abc import Mapping

from nodetop.collect.coverage import Coverage

OPTIONS = Coverage(
    modelled="-b -c -C -D -F -gpu -H -I -Ip -Is -IS -ISp -ISs -IX -m -M -n -nnodes -p -P -q -R -S -sp -T -U -v -w -W -x",
    no_bearing="-ar -B -cwd -e -E -env -eo -Ep -eptl -f -hl -i -is -J -Jd -k -K -L -Lp -mig -N -Ne -notify -o -oo "
    "-outdir -ptl -Q -r -rn -rnc -s -ti -tty -u -ul -wa -We -wt -XF -Zs",
    not_modelled="-a -alloc_flags -app -clusters -cn_cu -cn_mem -core_isolation -csm -data -datachk -datagrp -ext "
    "-extsched -freq -g -G -hostfile -jobaff -jsdl -jsdl_strict -jsm -json -ln_mem -ln_slots -network -pack -sla "
    "-smt -stage -step_cgroup -t -yaml",
)
# The labelled lines of `bqueues -l`, with _ for a space.
QUEUE = Coverage(
    modelled="DEFAULT_LIMITS DISPATCH_WINDOW* HOSTS MAXIMUM_LIMITS RES_REQ RESRSV_LIMIT RUN_WINDOW* "
    "SCHEDULING_POLICIES USER_SHARES USERS",
    no_bearing="*_EXEC *_EXEC_USER *_FACTOR ADMIN_ACTION_COMMENT ADMINISTRATORS APS_* CHKPNT* DEFAULT_HOST_SPECIFICATION "
    "DISPATCH_ORDER ELIGIBLE_PEND_TIME_LIMIT FAIRSHARE_QUEUES HIST_HOURS JOB_ACTION_WARNING_TIME JOB_CONTROLS "
    "JOB_STARTER JOB_WARNING_ACTION LOCAL_MAX_PREEXEC_RETRY* MAX_JOB_PREEMPT MAX_JOB_REQUEUE MAX_PREEXEC_RETRY "
    "MAX_TOTAL_TIME_PREEMPT NO_PREEMPT_* PEND_TIME_LIMIT PREEMPT_DELAY PREEMPTION RCVJOBS_FROM RECEIVE_JOBS_FROM "
    "REMOTE_MAX_PREEXEC_RETRY REQUEUE_EXIT_VALUES RERUNNABLE RESUME_COND ROUN_ROBIN_SCHEDULING SHARE_INFO_FOR "
    "STOP_COND SUCCESS_EXIT_VALUES",
    not_modelled="CHUNK_JOB_SIZE DEFAULT_EXTSCHED GPU_REQ JOB_SIZE_LIST MANDATORY_EXTSCHED MAX_SLOTS_IN_POOL "
    "NETWORK_REQ SEND_JOBS_TO SLOT_POOL SLOT_SHARE",
)
POLICIES = Coverage(
    modelled="BACKFILL EXCLUSIVE* IGNORE_DEADLINE NO_INTERACTIVE ONLY_INTERACTIVE",
    no_bearing="*FAIRSHARE FAIRSAHRE PREEMPTABLE PREEMPTIVE",  # FAIRSAHRE is how volclava spells it.
)
QUEUE_LIMITS = Coverage(
    modelled="CORELIMIT CPULIMIT DATALIMIT FILELIMIT HOSTLIMIT_PER_JOB MEMLIMIT PROCESSLIMIT PROCLIMIT RUNLIMIT "
    "STACKLIMIT SWAPLIMIT TASKLIMIT THREADLIMIT"
)
# bparams lists hundreds, set or not, and nearly all of them tune the daemons.
PARAMETERS = Coverage(
    modelled="ABS_RUNLIMIT DEFAULT_PROJECT DEFAULT_QUEUE MAX_JOB_ARRAY_SIZE MAX_PEND_JOBS MAX_PEND_SLOTS "
    "MAX_USER_PRIORITY RESOURCE_RESERVE_PER_SLOT RESOURCE_RESERVE_PER_TASK SECURE_JOB_INFO_LEVEL "
    "SLOT_RESOURCE_RESERVE",
    no_bearing="*",
    not_modelled="DEFAULT_APPLICATION DEFAULT_JOBGROUP ENABLE_DEFAULT_EGO_SLA GLOBAL_LIMITS",
)
# The sections of lsb.resources.
SECTIONS = Coverage(
    modelled="Limit ReservationUsage",
    no_bearing="ResourceReservation",
    not_modelled="GuaranteedResourcePool HostExport SharedResourceExport",
    ignore_case=True,
)


def in_force(table: Coverage, settings: Mapping[str, str]) -> tuple[str, ...]:
    """The settings that are not modelled, or never seen before, and not switched off."""
    return table.unmodelled(
        name for name, value in settings.items() if value.upper() not in ("", "-", "N", "0")
    )
