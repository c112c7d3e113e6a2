-- name: InsertOutbox :copyfrom
INSERT INTO outbox (topic, key, value, headers, created_at) VALUES ($1, $2, $3, $4, $5);

-- name: OldestOutbox :many
SELECT * FROM outbox ORDER BY id LIMIT $1;

-- name: DeleteOutbox :exec
DELETE FROM outbox WHERE id = ANY (@ids::bigint[]);

-- name: NotifyChannel :exec
SELECT pg_notify(@channel::text, '');

-- name: TrySessionLock :one
SELECT pg_try_advisory_lock(@class::integer, @object::integer);
