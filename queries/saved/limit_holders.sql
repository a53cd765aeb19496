-- Who holds the most of each limit now.
-- @param name=% The limit's name; % stands for anything.
select
    l.name,
    l.resource,
    j.user_name,
    sum(h.amount) as held,
    any_value(l.amount) as allowed,
    count(distinct h.job_id) as jobs
from limit_holders as h
inner join limits as l on h.snapshot_id = l.snapshot_id and h.limit_id = l.limit_id
inner join jobs as j on h.snapshot_id = j.snapshot_id and h.job_id = j.job_id
where l.name ilike $name
group by h.snapshot_id, l.limit_id, l.name, l.resource, j.user_name
order by l.name asc, held desc, j.user_name asc;
