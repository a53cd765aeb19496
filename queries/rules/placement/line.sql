-- A value that sorts jobs in the order in which the scheduler looks at them. An unknown priority goes first.
create macro _turn(tier, priority, submitted_at, job_id) as
(-tier, coalesce(-priority, '-infinity'), coalesce(submitted_at, '-infinity'), lpad(job_id, 24, '0'));

-- One row per pending job and queue that it names, numbered in the scheduler's order.
-- @stage
create view _line as
with listed as (
    select snapshot_id, job_id, priority, submitted_at, unnest(string_split(queue, ',')) as queue from jobs
    where state = 'pending'
)

select
    j.snapshot_id, j.job_id, j.queue,
    _turn(q.priority_tier, j.priority, j.submitted_at, j.job_id) as turn,
    row_number() over (partition by j.snapshot_id order by turn) as position
from listed as j
inner join queues as q on j.snapshot_id = q.snapshot_id and j.queue = q.queue;

-- One row per candidate: how many rows of _line go before it. A new job has the least priority that its QOS gives.
create view _places_in_line as
with turns as (
    select
        c.candidate_id, c.snapshot_id,
        _turn(
            q.priority_tier, if(j.state = 'pending', j.priority, coalesce(j.priority, o.least_priority, 0)),
            if(j.job_id is null, 'infinity', j.submitted_at), j.job_id
        ) as turn
    from _candidates as c
    inner join _requests as r on c.row_id = r.row_id
    left join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
    left join qos as o on c.snapshot_id = o.snapshot_id and c.qos = o.qos
    left join jobs as j on c.snapshot_id = j.snapshot_id and r.job_id = j.job_id
),

places as (
    select t.snapshot_id, t.turn, l.position from (select distinct snapshot_id, turn from turns) as t
    asof left join _line as l on t.snapshot_id = l.snapshot_id and t.turn > l.turn
)

select t.candidate_id, coalesce(p.position, 0) as jobs_before
from turns as t
inner join places as p on t.snapshot_id = p.snapshot_id and t.turn = p.turn;
