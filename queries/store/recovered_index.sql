-- A day's index, going by its files of `captures` and `commands`.
select
    c.snapshot_id,
    c.captured_at,
    c.is_outage,
    c.parser_version,
    c.rules_version,
    c.snapshot_id in (
        select o.snapshot_id from commands as o
        where o.stdout is not null
    ) as has_raw
from captures as c;
