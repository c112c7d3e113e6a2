-- name: InsertOutbox :copyfrom
INSERT INTO outbox (topic, key, value, headers, created_at) VALUES ($1, $2, $3, $4, $5);

-- Rows wait behind a refused one of the same topic and key.
-- name: OldestOutbox :many
SELECT o.* FROM outbox o
WHERE o.is_announcement <= @with_announcements
  AND o.topic <> ALL (coalesce(@closed_topics::text[], '{}'))
  AND (o.topic, o.key) NOT IN (SELECT unnest(@held_topics::text[]), unnest(@held_keys::bytea[]))
ORDER BY o.is_announcement, o.id LIMIT @row_limit;

-- name: OutboxBacklog :one
SELECT count(*) AS depth, coalesce(min(created_at), @now::timestamptz)::timestamptz AS oldest FROM outbox;

-- name: DeleteOutbox :exec
DELETE FROM outbox WHERE is_announcement = ANY ('{false,true}') AND id = ANY (@ids::bigint[]);

-- name: NotifyChannel :exec
SELECT pg_notify(@channel::text, '');

-- name: TrySessionLock :one
SELECT pg_try_advisory_lock(@class::integer, @object::integer);
