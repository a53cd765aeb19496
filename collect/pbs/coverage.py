"""Every qsub option and listed attribute: modelled, of no bearing on a start, or not modelled."""

from nodetop.collect.coverage import Coverage
from nodetop.collect.pbs.records import Attributes

OPTIONS = Coverage(
    modelled="-a -h -I -J -l -P -q -W",
    no_bearing="-A -c -C -e -f -G -j -k -m -M -N -o -p -r -R -S -v -V -X -z",
    not_modelled="-u",
)
TORQUE_OPTIONS = Coverage(
    modelled="-a -A -h -I -l -n -q -r -t -W",
    no_bearing="-b -c -C -d -D -e -E -f -F -i -j -k -K -m -M -N -o -p -S -T -v -V -w -x -X -z",
    not_modelled="-J -L -P -u",
)
# After -W.
JOB_ATTRIBUTES = Coverage(
    modelled="depend group_list max_run_subjobs",
    no_bearing="block pwd release_nodes_on_stageout run_count sandbox stagein stageout suppress_email umask",
    not_modelled="cred create_resv_from_job reserve_end reserve_start tolerate_node_failures x",
)
# Job-wide resources that only the scheduler can weigh; most are Moab's. A site's own are in `admission`.
UNMODELLED_RESOURCES = frozenset(
    "advres excludenodes feature file flags gres hostlist mppwidth nodeset partition preempt_targets procs qos "
    "size software tpn trl".split()
)

_SHARED = (
    "acl_group* acl_host_enable acl_hosts acl_logic_or acl_user* backfill_depth default_chunk disallowed_types "
    "max_array_size max_group_r* max_job_array_size max_queuable max_queued* max_run* max_user_queuable max_user_r* "
    "node_group_key queued_jobs_threshold* resources_assigned resources_available resources_default resources_max "
    "resources_min state_count"
)
_CREDENTIALS = "require_cred_enable"
SERVER = Coverage(
    modelled=f"{_SHARED} default_qsub_arguments default_queue job_sort_formula node_group_enable pbs_version "
    "query_other_jobs restrict_res_to_release_on_suspend scheduling",
    no_bearing="acl_host_moms_enable acl_krb_realms acl_krb_submit_realms acl_resv_* acl_roots clear_topjob_* comment "
    "cred_renew_* default_node default_qdel_arguments eligible_time_enable FLicenses flatuid job_history_* "
    "job_requeue_timeout jobscript_max_size license_count log_* mail* managers max_concurrent_provision "
    "max_job_sequence_id node_fail_requeue node_pack operators pbs_license_* pnames power_provisioning provision_* "
    "python_* require_cred resend_term_delay reserve_retry_* resources_cost resv_* rpp_* scheduler_iteration "
    "server_host server_state show_hidden_attribs single_signon_password_enable sync_mom_hookfiles_timeout system_cost "
    "total_jobs webapi_* "
    # Torque's.
    "allow_node_submit allow_proxy_user authorized_users auto_node_np clone_batch_* copy_on_rerun default_gpu_mode "
    "disable_* display_job_server_suffix down_on_error email_batch_seconds exit_code_canceled_job ghost_array_recovery "
    "idle_slot_limit interactive_jobs_can_roam job_* keep_completed kill_delay legacy_vmem lock_file* max_threads "
    "min_threads moab_array_compatible mom_job_sync net_counter next_job_number no_mail_force node_check_rate "
    "node_ping_rate node_submit_exceptions note_append_on_error np_default nppcu pass_cpuclock poll_jobs record_job_* "
    "submit_hosts tcp_* thread_idle_seconds timeout_for_job_* use_jobs_subdirs",
    not_modelled=f"{_CREDENTIALS} acl_krb_realm_enable has_runjob_hook max_slot_limit",
)
QUEUE = Coverage(
    modelled=f"{_SHARED} enabled features_required from_route_only hasnodes partition Priority queue_type "
    "route_destinations route_held_jobs route_waiting_jobs started",
    no_bearing="checkpoint_* comment ghost_queue is_transit keep_completed kill_delay mtime rendezvous_retry require_cred "
    "reserved_* route_lifetime route_retry_time total_jobs",
    not_modelled=f"{_CREDENTIALS} alt_router required_login_property req_information_*",
)
VNODE = Coverage(
    modelled="comment jobs last_state_change_time max_group_run max_running max_user_run no_multinode_jobs partition "
    "queue resources_assigned resources_available resv sharing state",
    no_bearing="current_aoe current_eoe Host in_multivnode_host last_used_time license license_info maintenance_jobs Mom "
    "ntype pbs_version pcpus pnames Port power_provisioning poweroff_eligible Priority provision_enable resv_enable "
    "server_instance_id topology_info vnode_pool",
    not_modelled="no_tasks",
)
SCHEDULER = Coverage(
    modelled="do_not_span_psets job_sort_formula only_explicit_psets partition preempt_order preempt_prio "
    "preempt_queue_prio scheduling",
    no_bearing="attr_update_period comment job_run_wait log_events opt_backfill_fuzzy pbs_version preempt_sort "
    "preempt_targets_enable sched_* scheduler_iteration server_dyn_res_alarm state throughput_mode",
    not_modelled="job_sort_formula_threshold",
)


def in_force(table: Coverage, attributes: Attributes) -> tuple[str, ...]:
    """The attributes that are not modelled, or never seen before, and not switched off."""
    names = {name.partition(".")[0]: value for name, value in attributes.items()}
    return tuple(name for name in table.unmodelled(names) if names[name] and names[name].lower() != "false")
