-- A site's submit filter may choose a job's QOS, and say so in a dry run. The job is then judged under that QOS.
-- A search has mostly done so already, and that candidate then stands for the one that was tested.

-- One row per queue whose filter has been seen to choose a QOS.
create table _filter_choices (
    queue varchar, -- The queue.
    qos varchar -- The QOS.
);

-- One row per request in such a queue that has no candidate with that QOS. It must be judged again, with `filter_qos`.
create view _unjudged_choices as
select c.row_id from _filter_choices as f
inner join _candidates as c on f.queue = c.queue
group by c.row_id
having not coalesce(bool_or(c.qos = f.qos and c.is_listed is not false), false);

-- One row per candidate: the QOS that it is submitted with, which for one that stands in is that of the dry run.
-- `is_replaced` is whether the filter would give it another QOS than it was judged under.
create view _as_filtered as
select
    c.candidate_id, a.access, coalesce(a.tested_qos, c.asked_qos) as asked_qos,
    if(a.tested_qos = c.default_qos, c.departures % 2, c.departures) as departures,
    coalesce(f.qos != coalesce(c.qos, ''), false) as is_replaced
from _candidates as c
inner join _answers as a on c.candidate_id = a.candidate_id
left join _filter_choices as f on c.queue = f.queue;
