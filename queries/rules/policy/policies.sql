-- One row per snapshot and user whose default account is known.
create view _default_accounts as
select snapshot_id, user_name, min(account) as account from memberships
where is_default
group by snapshot_id, user_name;

-- One row per snapshot: the viewer, and what is known about them.
-- @stage
create view _me as
with member as (
    select
        m.snapshot_id,
        bool_or(m.is_required) as needs_membership,
        list(distinct m.account) filter (where m.user_name = v.user_name) as accounts
    from memberships as m
    cross join _viewer as v
    group by m.snapshot_id
),

missing as (
    select snapshot_id, list(fact) as facts from gaps
    group by snapshot_id
)

select
    s.snapshot_id, s.captured_at, v.user_name, g.all_groups, m.accounts, d.account as default_account,
    coalesce(g.limit_groups, case when v.job_group is not null then [v.job_group] end) as limit_groups,
    coalesce(m.needs_membership, false) as needs_membership,
    coalesce(h.facts, []) as gap_facts
from snapshots as s
cross join _viewer as v
left join _user_groups as g on s.snapshot_id = g.snapshot_id and v.user_name = g.user_name
left join _default_accounts as d on s.snapshot_id = d.snapshot_id and v.user_name = d.user_name
left join member as m on s.snapshot_id = m.snapshot_id
left join missing as h on s.snapshot_id = h.snapshot_id;

-- One row per queue, account and QOS under which a request could be submitted.
-- `departures` is 0 for the user's defaults, and grows as the account and the QOS differ from them.
-- @stage
create view _policies as
with own as (
    select m.snapshot_id, m.account, m.queue, m.qos, m.default_qos from memberships as m
    inner join _viewer as v on m.user_name = v.user_name
),

with_account as (
    select
        r.policy_request_id, r.snapshot_id, r.queue, r.reservation, r.job_group, r.traits, r.is_search, r.filter_qos,
        r.qos as named_qos, me.default_account,
        unnest(case
            when r.account is not null then [r.account]
            when not r.is_search or me.accounts is null
                then [coalesce(me.default_account, if(me.needs_membership and len(me.accounts) = 1, me.accounts[1], null))]
            when me.needs_membership or me.default_account is not null then me.accounts
            else list_prepend(null, me.accounts)
        end) as account
    from _policy_requests as r
    inner join _me as me on r.snapshot_id = me.snapshot_id
),

with_qos as (
    select
        a.*,
        coalesce(here.account, anywhere.account) is not null as is_member,
        if(here.account is null, anywhere.qos, here.qos) as allowed_qos,
        coalesce(here.default_qos, anywhere.default_qos) as default_qos,
        unnest(if(a.is_search and a.named_qos is null and len(allowed_qos) > 0, allowed_qos, [a.named_qos])) as tried_qos
    from with_account as a
    left join own as here on a.snapshot_id = here.snapshot_id and a.account = here.account and a.queue = here.queue
    left join own as anywhere
        on a.snapshot_id = anywhere.snapshot_id and a.account = anywhere.account and anywhere.queue is null
)

select
    row_number() over (order by policy_request_id, account, tried_qos) as policy_id,
    policy_request_id, snapshot_id, queue, reservation, job_group, traits, account, is_member, default_qos,
    coalesce(tried_qos, default_qos) as asked_qos,
    coalesce(filter_qos, asked_qos) as qos,
    coalesce(list_contains(allowed_qos, qos), true) as has_qos,
    (account is distinct from default_account)::int + 2 * (asked_qos is distinct from default_qos)::int as departures
from with_qos;

-- One row per snapshot: the first snapshot with the same access lists and limits, which can stand for it.
create view _policy_versions as
with parts as (
    select snapshot_id, hash(*columns(* exclude (snapshot_id))) as part from memberships
    union all
    select snapshot_id, hash(*columns(* exclude (snapshot_id))) as part from user_groups
    union all
    select snapshot_id, hash(*columns(* exclude (snapshot_id))) as part from access_rules
    union all
    select snapshot_id, hash(*columns(* exclude (snapshot_id))) as part from limits
    union all
    select snapshot_id, hash(*columns(* exclude (snapshot_id))) as part from qos
    union all
    select snapshot_id, hash(queue, rejects_over_limit, limit_factor) as part from queues
    union all
    select snapshot_id, hash(fact) as part from gaps
    union all
    select snapshot_id, 0 as part from snapshots
)

select snapshot_id, min(snapshot_id) over (partition by sum(part)) as policy_snapshot_id
from parts
group by snapshot_id;
