-- What the ledger records of a month's file of runs.
select
    count(*) as runs,
    epoch(min(submitted_at))::bigint as first_seconds,
    epoch(max(greatest(submitted_at, started_at, ended_at)))::bigint as last_seconds
from stored;
