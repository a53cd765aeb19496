-- One row per policy and access list that it does not pass. `passes` is null if that turns on a user, groups or
-- an account that is not known.
-- @stage
create view _failed_rules as
with guarding as (
    select
        q.policy_request_id, r.for_account, r.effect, r.reservation, r.hosts, r.outcome, r.detail, r.accounts, r.qos,
        me.user_name,
        -- Where accounts are optional, a job with none is on a list as the empty name.
        if(me.needs_membership or list_contains(me.gap_facts, 'access'), null, '') as no_account,
        case when len(r.users) > 0 then list_contains(r.users, me.user_name) else false end
        or case when len(r.groups) > 0 then list_has_any(r.groups, me.all_groups) else false end
        or case when len(r.traits) > 0 then list_has_any(r.traits, q.traits) else false end as names_user_or_job,
        case
            when r.reservation is not null then 'reservation is for others'
            when r.traits is not null then 'kind of job is not listed'
            when r.accounts is not null then 'account is not listed'
            when r.qos is not null then 'QOS is not listed'
            when coalesce(len(r.users), 0) = 0 and r.groups is not null then 'group is not listed'
            else 'user is not listed'
        end as finding
    from _policy_requests as q
    inner join _me as me on q.snapshot_id = me.snapshot_id
    inner join access_rules as r on q.snapshot_id = r.snapshot_id
    where
        coalesce(r.queue = q.queue, true)
        and (r.reservation is null or r.reservation = q.reservation)
        and (r.for_trait is null or list_contains(q.traits, r.for_trait))
        and (r.traits is null or q.traits is not null)
)

select
    p.policy_id, g.hosts, g.finding, g.outcome, g.detail,
    coalesce(g.reservation, case when g.accounts is not null then p.account when g.qos is not null then p.qos else g.user_name end)
        as subject,
    (g.effect = 'allow') = (
        g.names_user_or_job
        or case when len(g.accounts) > 0 then list_contains(g.accounts, coalesce(p.account, g.no_account)) else false end
        or case when len(g.qos) > 0 then list_contains(g.qos, p.qos) else false end
    ) as passes
from _policies as p
inner join guarding as g on p.policy_request_id = g.policy_request_id
where (g.for_account is null or g.for_account = p.account) and passes is not true;

-- One row per policy and thing that the access lists hold against it. A list that guards only some nodes is left
-- to _eligibility.
-- @stage
create view _access_findings as
with found as (
    select
        policy_id, subject, detail as note,
        if(passes is null, 'list cannot be checked', finding) as finding,
        if(passes is null, null, outcome) as outcome
    from _failed_rules
    where hosts is null
    union all by name
    select
        p.policy_id, p.job_group as subject, 'the group ' || p.job_group as note,
        if(me.all_groups is null, 'list cannot be checked', 'not in that group') as finding
    from _policies as p
    inner join _me as me on p.snapshot_id = me.snapshot_id
    where not coalesce(list_contains(me.all_groups, p.job_group), p.job_group is null or list_contains(me.limit_groups, p.job_group), false)
    union all by name
    select
        p.policy_id,
        case
            when me.user_name is null or (me.accounts is null and list_contains(me.gap_facts, 'access')) then 'user is not known'
            when me.accounts is null then 'user has no account'
            when p.account is null then 'default account is not known'
            when not p.is_member then 'not in that account'
            else 'account lacks that QOS'
        end as finding,
        case finding when 'account lacks that QOS' then p.qos when 'not in that account' then p.account else me.user_name end
            as subject,
        if(finding = 'account lacks that QOS', p.account, p.queue) as note
    from _policies as p
    inner join _me as me on p.snapshot_id = me.snapshot_id
    where (me.needs_membership and not p.is_member) or not p.has_qos
    union all by name
    select policy_id, 'account is for one queue' as finding, account as subject, queue as note from _lists_across_memberships
    union all by name
    select p.policy_id, 'QOS is not modelled' as finding, p.qos as subject, array_to_string(o.unmodelled, ', ') as note
    from _policies as p
    inner join qos as o on p.snapshot_id = o.snapshot_id and p.qos = o.qos
    where len(o.unmodelled) > 0
)

select f.policy_id, f.finding, k.code, k.sentence, f.subject, f.note, coalesce(f.outcome, k.outcome) as outcome
from found as f
inner join _finding_kinds as k on k.step = 'access' and f.finding = k.finding;

-- The policies that are worth judging: all that the lists may admit, or else the likeliest.
-- `is_listed` is null where the lists cannot say.
-- @stage
create view _kept_policies as
with denied as (
    select policy_id, bool_or(outcome != 'unknown') as is_denied from _access_findings
    group by policy_id
)

select
    p.policy_id, p.policy_request_id, p.snapshot_id, p.queue, p.account, p.asked_qos, p.default_qos, p.qos, p.traits,
    p.job_group, p.departures,
    case when d.policy_id is null then true when d.is_denied then false end as is_listed
from _policies as p
left join denied as d on p.policy_id = d.policy_id
qualify
    is_listed is not false
    or row_number() over (partition by p.policy_request_id order by is_listed is false, p.departures, p.policy_id) = 1;

-- One row per request, queue, account and QOS that gets a verdict.
-- @stage
create view _candidates as
select
    row_number() over (order by r.row_id, p.policy_id) as candidate_id,
    r.snapshot_id, r.row_id, r.request_id, r.queue,
    p.policy_id, p.account, p.asked_qos, p.default_qos, p.qos, p.departures, p.is_listed
from _requests as r
inner join _kept_policies as p on r.policy_request_id = p.policy_request_id;
