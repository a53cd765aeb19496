-- A value that sorts jobs as the scheduler looks at them: those in a reservation, then by the queue's tier, priority
-- and submission. Where the queue `q` preempts by tier, the tier comes before a reservation. An unknown priority goes first.
create macro _turn(reservation, q, priority, submitted_at, job_id) as
create_sort_key(
    (
        reservation is null and q.preempts_lower_tiers is not true, -q.priority_tier, reservation is null,
        coalesce(-priority, '-infinity')::double, coalesce(submitted_at, '-infinity'), length(job_id), job_id
    ),
    'asc nulls last'
);

-- The same, after the last waiting job whose QOS may preempt this one's.
create macro _turn_after(turn, last_preemptor) as
if(last_preemptor > turn, last_preemptor || turn, turn);

-- One row per pending job, and queue and reservation that it is tried in, with its priority there.
-- Slurm lists the priority in the queue that it tried last, which is the job's lowest.
-- @stage
create view _waiting as
with reserved as (
    select
        snapshot_id, job_id, account, qos, priority, submitted_at, barred_queues, queue, drawn_into,
        unnest(list_prepend(reservation, drawn_into)) as reservation
    from jobs
    where state = 'pending'
),

listed as (select * replace (unnest(string_split(queue, ',')) as queue) from reserved)

select
    j.snapshot_id, j.job_id, j.queue, j.account, j.qos, j.reservation, j.drawn_into,
    j.priority + coalesce(t.points, 0) - min(coalesce(t.points, 0)) over same_job as queue_priority,
    count(*) over same_job as queue_count,
    _turn(j.reservation, q, queue_priority, j.submitted_at, j.job_id) as turn
from listed as j
inner join queues as q on j.snapshot_id = q.snapshot_id and j.queue = q.queue
left join priority_terms as t on j.snapshot_id = t.snapshot_id and j.queue = t.queue and t.factor = 'queue'
window same_job as (partition by j.snapshot_id, j.job_id)
qualify list_contains(j.barred_queues, j.queue) is not true;

-- One row per QOS that a waiting job may preempt: the turn of the last such job.
create view _last_preemptors as
select w.snapshot_id, o.victim as qos, max(w.turn) as turn
from (select snapshot_id, qos, unnest(preempts) as victim from qos) as o
inner join _waiting as w on o.snapshot_id = w.snapshot_id and o.qos = w.qos
where o.victim != o.qos
group by w.snapshot_id, o.victim;

-- One row of _waiting, numbered in the scheduler's order.
-- @stage
create view _line as
select
    w.snapshot_id, w.job_id, w.queue, w.account, w.qos, w.reservation, w.drawn_into, w.queue_priority as priority, w.queue_count,
    _turn_after(w.turn, p.turn) as turn,
    row_number() over (partition by w.snapshot_id order by _turn_after(w.turn, p.turn), w.queue, w.reservation) as position
from _waiting as w
left join _last_preemptors as p on w.snapshot_id = p.snapshot_id and w.qos = p.qos;

-- One row per candidate: how many rows of _line go before it.
-- @stage
create view _places_in_line as
with turns as (
    select
        c.candidate_id, c.snapshot_id, coalesce(l.priority, n.priority) as priority,
        coalesce(l.turn, _turn_after(_turn(r.reservation, q, n.priority, 'infinity'::timestamptz, ''), p.turn)) as turn
    from _candidates as c
    inner join _requests as r on c.row_id = r.row_id
    inner join _new_priorities as n on c.candidate_id = n.candidate_id
    left join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
    left join _last_preemptors as p on c.snapshot_id = p.snapshot_id and c.qos = p.qos
    left join _line as l
        on
            c.snapshot_id = l.snapshot_id and r.job_id = l.job_id and c.queue = l.queue
            and (l.drawn_into is null or l.reservation is not distinct from r.reservation)
            -- Another account or QOS gives it another priority. Its age is left out of that.
            and not (r.is_altered and n.priority > 0 and (c.account, c.qos) is distinct from (l.account, l.qos))
)

select t.candidate_id, t.priority, t.turn, coalesce(l.position, 0) as jobs_before
from turns as t
-- A job has the same turn in each queue of one tier.
asof left join (select snapshot_id, turn, max(position) as position from _line group by all) as l
    on t.snapshot_id = l.snapshot_id and t.turn > l.turn;
