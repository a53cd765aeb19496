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
