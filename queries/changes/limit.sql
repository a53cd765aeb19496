-- The limit has another amount; with none, it is gone.
update limits set amount = getvariable('amount')::double, percent = null where limit_id in (select unnest(getvariable('limits')));

delete from limits where getvariable('amount') is null and limit_id in (select unnest(getvariable('limits')));
