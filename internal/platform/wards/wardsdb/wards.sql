-- name: WardsOfStems :many
SELECT * FROM wards WHERE split_part(key, '(', 1) = ANY (@stems::text[]) ORDER BY first_seen_at, key;

-- name: AllWards :many
SELECT * FROM wards ORDER BY first_seen_at, key;

-- It changes nothing if the row is no longer as it was read.
-- name: SaveWard :execrows
INSERT INTO wards AS w (key, name, feed_site, spellings, replaced, first_seen_at)
VALUES (@key, @name, @feed_site, coalesce(@spellings::text[], '{}'), coalesce(@replaced::text[], '{}'), @first_seen_at)
ON CONFLICT (key) DO UPDATE SET name = excluded.name, feed_site = excluded.feed_site, spellings = excluded.spellings, replaced = excluded.replaced
WHERE w.name = @was_name AND w.feed_site = @was_feed_site
  AND w.spellings = coalesce(@was_spellings::text[], '{}') AND w.replaced = coalesce(@was_replaced::text[], '{}');

-- name: PatientsByWard :many
SELECT ward, count(*) AS patients FROM encounters WHERE status = 'active' AND NOT backfill GROUP BY ward;
