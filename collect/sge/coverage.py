"""What we make of each qsub option and each setting. A name that is not here is not modelled.

The names are those of Son of Grid Engine 8.1.9, with the later ones of Univa and Open Cluster Scheduler.
"""

from collections.abc import Iterator

from nodetop.collect.coverage import Coverage
from nodetop.collect.sge.qconf import Record
from nodetop.collect.sge.values import names

OPTIONS = Coverage(
    modelled="-ar -binding -clear -h -hard -hold_jid -l -N -now -P -p -pe -q -R -soft -t -tc -w",
    no_bearing="""
    -A -ac -b -C -c -cwd -dc -display -e -i -j -js -M -m -notify -o -pty -r -rdi -S -sc -shell -si -sync -terse
    -umask -V -v -wd
    """,
    not_modelled="""
    -@ -a -adds -bamount -bfilter -binstance -bsort -bstart -bstop -bstrategy -btype -bunit -ckpt -clearp -clears
    -dept -dl -hold_jid_ad -jc -jsv -masterl -masterq -mbind -mods -par -petask -scope -tcon -verify -xd
    """,
)
# Weights and tickets order the waiting jobs, and any new one of those is taken to go first.
SCHEDULER = Coverage(
    modelled="""
    default_duration job_load_adjustments load_adjustment_decay_time load_formula max_reservation maxujobs
    queue_sort_method schedule_interval
    """,
    no_bearing="""
    backfilling compensation_factor fair_urgency_list flush_* halflife_decay_list halftime
    max_functional_jobs_to_schedule max_pending_tasks_per_job params policy_hierarchy report_pjob_tickets
    reprioritize_interval schedd_job_info share_* usage_weight_list use_reservation weight_*
    """,
    not_modelled="algorithm host_sort_formula preemptees_keep_resources prioritize_preemptees",
)
CLUSTER = Coverage(
    modelled="""
    enforce_project enforce_user jsv_url max_aj_tasks max_jobs max_u_jobs min_gid min_uid projects qmaster_params
    user_lists xprojects xuser_lists
    """,
    no_bearing="""
    additional_jvm_args administrator_mail auto_user_* cgroups_params delegated_file_staging
    enable_lost_job_reschedule epilog execd_params execd_spool_dir finished_jobs gdi_request_limits gid_range
    jsv_allowed_mod jsv_params libjvm_path load_report_time load_sensor login_shells loglevel lost_job_timeout
    mail_tag mailer max_advance_reservations max_aj_instances max_unheard pag_cmd port_range prolog qlogin_*
    reporting_params reprioritize reschedule_unknown rlogin_* rsh_* set_token_cmd shell_start_mode shepherd_cmd
    token_extend_time topology_file xterm
    """,
    not_modelled="binding_params default_jc enforce_jc",
)
QUEUE = Coverage(
    modelled="""
    calendar complex_values h_* hostlist load_thresholds pe_list projects qname qtype s_* seq_no slots
    subordinate_list suspend_thresholds user_lists xprojects xuser_lists
    """,
    no_bearing="""
    *_method ckpt_list d_rt epilog initial_state min_cpu_interval notify nsuspend owner_list priority processors
    prolog rerun rerun_limit rerun_limit_action shell shell_start_mode suspend_interval tmpdir
    """,
    not_modelled="jc_list",
)
HOST = Coverage(
    modelled="complex_values hostname load_scaling load_values processors projects user_lists xprojects xuser_lists",
    no_bearing="report_variables usage_scaling",
    not_modelled="license_constraints license_oversubscription",
)
PARALLEL_ENVIRONMENT = Coverage(
    modelled="allocation_rule pe_name slots user_lists xuser_lists",
    no_bearing="""
    accounting_summary control_slaves job_is_first_task per_pe_task_* start_proc_args stop_proc_args urgency_slots
    used_slots bound_slots
    """,
    not_modelled="daemon_forks_slaves ign_sreq_on_mhost master_forks_slaves qsort_args",
)
_OFF = ("", "none", "false", "0", "undefined", "default", "no_jc,any_jc", "any_jc,no_jc")


def in_force(table: Coverage, record: Record) -> list[str]:
    """The settings of this record that are set and not modelled."""
    return list(table.unmodelled(key for key, value in record.items() if value.lower() not in _OFF))


def slotwise_subordinates(queues: dict[str, Record]) -> Iterator[str]:
    """Queues under a rule such as slots=8(low.q:1:sr). No state letter shows that it would suspend a new job."""
    for record in queues.values():
        for rule in record.get("subordinate_list", "").split("slots=")[1:]:
            yield from (item.partition(":")[0] for item in names(rule.partition("(")[2].partition(")")[0]))
