-- One row per snapshot: the viewer, and what is known about them.
-- @stage
create view _me as
select
    s.snapshot_id,
    s.captured_at,
    v.user_name,
    g.all_groups,
    coalesce(g.limit_groups, nullif(list_filter([v.job_group], lambda name: name is not null), [])) as limit_groups,
    m.accounts,
    m.default_account,
    coalesce(m.needs_membership, false) as needs_membership,
    coalesce(h.gap_facts, []) as gap_facts
from snapshots as s
cross join _viewer as v
left join _user_groups as g on s.snapshot_id = g.snapshot_id and v.user_name = g.user_name
left join (
    select
        snapshot_id,
        bool_or(is_required) as needs_membership,
        list(distinct account) filter (where memberships.user_name = _viewer.user_name) as accounts,
        min(account) filter (where memberships.user_name = _viewer.user_name and is_default) as default_account
    from memberships
    cross join _viewer
    group by snapshot_id
) as m on s.snapshot_id = m.snapshot_id
left join (
    select
        snapshot_id,
        list(fact) as gap_facts
    from gaps
    group by snapshot_id
) as h on s.snapshot_id = h.snapshot_id;

-- One row per request, queue, account and QOS: each way in which the viewer could submit it.
-- @stage
create view _ways as
with own as (
    select memberships.* from memberships
    inner join _viewer on memberships.user_name = _viewer.user_name
),

asked as (
    select
        me.*,
        r.row_id,
        coalesce(r.queue, q.queue) as queue,
        r.reservation,
        r.traits,
        r.is_search,
        r.qos as named_qos,
        unnest(case
            when r.account is not null then [r.account]
            when not r.is_search or me.accounts is null
                then [coalesce(me.default_account, if(me.needs_membership and len(me.accounts) = 1, me.accounts[1], null))]
            when me.needs_membership or me.default_account is not null then me.accounts
            else list_prepend(null, me.accounts)
        end) as account
    from _requests as r
    cross join _me as me
    left join queues as q on me.snapshot_id = q.snapshot_id and if(r.queue is null, true, null) = (q.queue is not null)
    where coalesce(r.queue, q.queue) is not null
),

members as (
    select
        a.*,
        coalesce(here.account, anywhere.account) is not null as is_member,
        if(here.account is null, anywhere.qos, here.qos) as allowed_qos,
        coalesce(here.default_qos, anywhere.default_qos) as default_qos,
        unnest(
            if(a.is_search and a.named_qos is null and len(allowed_qos) > 0, allowed_qos, [a.named_qos])
        ) as tried_qos
    from asked as a
    left join own as here on a.snapshot_id = here.snapshot_id and a.account = here.account and a.queue = here.queue
    left join own as anywhere
        on a.snapshot_id = anywhere.snapshot_id and a.account = anywhere.account and anywhere.queue is null
),

-- A site filter that says it chose a QOS in a queue is taken to choose it for every job there.
rewritten as (
    select
        queue,
        min(effective_qos) as qos
    from _dry_runs
    where effective_qos is distinct from qos
    group by queue
)

select
    row_number() over (order by m.snapshot_id, m.row_id, m.queue, m.account, m.tried_qos) as way_id,
    m.* exclude (tried_qos, named_qos, accounts),
    m.accounts is not null as has_accounts,
    coalesce(m.tried_qos, m.default_qos) as asked_qos,
    coalesce(w.qos, asked_qos) as qos,
    coalesce(m.account, if(m.needs_membership or list_contains(m.gap_facts, 'access'), null, '')) as charged,
    (m.account is distinct from m.default_account)::int + 2 * (asked_qos is distinct from m.default_qos)::int
        as departures
from members as m
left join rewritten as w on m.queue = w.queue;

-- One row per way and access list that it does not pass. `passes` is null if that turns on a user, groups or
-- an account that is not known.
-- @stage
create view _failed_rules as
select * from (
    select
        c.way_id,
        c.user_name,
        c.account,
        c.qos as way_qos,
        r.*,
        (r.effect = 'allow') = (
            case when len(r.users) > 0 then list_contains(r.users, c.user_name) else false end
            or case when len(r.groups) > 0 then list_has_any(r.groups, c.all_groups) else false end
            or case when len(r.accounts) > 0 then list_contains(r.accounts, c.charged) else false end
            or case when len(r.qos) > 0 then list_contains(r.qos, c.qos) else false end
            or case when len(r.traits) > 0 then list_has_any(r.traits, c.traits) else false end
        ) as passes
    from _ways as c
    inner join access_rules as r on c.snapshot_id = r.snapshot_id
    where
        coalesce(r.queue = c.queue, true)
        and (r.reservation is null or r.reservation = c.reservation)
        and (r.for_account is null or r.for_account = c.account)
        and (r.for_trait is null or list_contains(c.traits, r.for_trait))
        and (r.traits is null or c.traits is not null)
) as guarding
where passes is not true;

-- One row per way and thing that the declared lists hold against it.
-- @stage
create view _access_blockers as
select
    way_id,
    case
        when passes is null then 'ACCESS_UNKNOWN'
        when reservation is not null then 'RESERVATION_DENIED'
        when traits is not null then 'REQUEST_NOT_ALLOWED'
        when accounts is not null then 'ACCOUNT_NOT_ALLOWED'
        when qos is not null then 'QOS_NOT_ALLOWED'
        when coalesce(len(users), 0) = 0 and groups is not null then 'GROUP_NOT_ALLOWED'
        else 'USER_NOT_ALLOWED'
    end as code,
    if(passes is null, 'unknown', outcome) as outcome,
    coalesce(reservation, case when accounts is not null then account when qos is not null then way_qos else user_name end)
        as subject,
    detail as note
from _failed_rules
where hosts is null
union all
select
    way_id,
    case
        when user_name is null or (not has_accounts and list_contains(gap_facts, 'access')) then 'USER_UNKNOWN'
        when not has_accounts then 'NO_ACCOUNT'
        when account is null then 'DEFAULT_ACCOUNT_UNKNOWN'
        when not is_member then 'ACCOUNT_MISMATCH'
        else 'INVALID_QOS'
    end as code,
    if(code like '%UNKNOWN', 'unknown', 'rejected') as outcome,
    case code when 'INVALID_QOS' then qos when 'ACCOUNT_MISMATCH' then account else user_name end as subject,
    if(code = 'INVALID_QOS', account, queue) as note
from _ways
where (needs_membership and not is_member) or not list_contains(allowed_qos, qos);

-- One row per way: whether the lists admit it (null if they cannot say), and what a dry run said of it.
-- @stage
create view _way_access as
select
    w.*,
    case when b.way_id is null then true when b.is_denied then false end as is_listed,
    d.* exclude (row_id, queue, account, qos),
    case
        when d.answer = 'denied' or (d.answer = 'refused' and d.outcome = 'rejected') then 'refused'
        when not is_listed then 'declared'
        when d.answer = 'accepted' then 'confirmed'
        when is_listed is null or w.queue in (select _dry_runs.queue from _dry_runs) then 'unconfirmed'
        else 'declared'
    end as access
from _ways as w
left join (
    select
        way_id,
        bool_or(outcome != 'unknown') as is_denied
    from _access_blockers
    group by way_id
) as b on w.way_id = b.way_id
-- A pass speaks for its own way alone. A refusal speaks for its account's other QOS too, and where it is not
-- about the account, or there was no answer, for every way that was not tried.
left join _dry_runs as d
    on
        w.queue = d.queue
        and coalesce(w.row_id = d.row_id, true)
        and case
            when d.answer = 'accepted' or d.category = 'INVALID_QOS'
                then w.account is not distinct from d.account and w.asked_qos is not distinct from d.qos
            when d.answer = 'denied' or d.category in ('QUOTA_EXCEEDED', 'POLICY_DENIED')
                then w.account is not distinct from d.account
            else d.answer != 'unasked'
        end
qualify row_number() over (
    partition by w.way_id order by w.account is distinct from d.account, d.answer, d.row_id is null
) = 1;
