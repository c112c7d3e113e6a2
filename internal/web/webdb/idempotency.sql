-- name: ClaimIdempotencyKeys :copyfrom
INSERT INTO idempotency_keys (actor, key, request_hash, response, compressed, created_at) VALUES ($1, $2, $3, $4, $5, $6);

-- name: IdempotentResponse :one
SELECT request_hash, response, compressed FROM idempotency_keys WHERE actor = $1 AND key = $2;

-- name: ExpireIdempotencyKeys :execrows
DELETE FROM idempotency_keys WHERE (actor, key) IN (
    SELECT k.actor, k.key FROM idempotency_keys k WHERE k.created_at < @before LIMIT @row_limit FOR UPDATE SKIP LOCKED);

-- name: StoredAnswers :many
SELECT actor, key, response, compressed FROM idempotency_keys WHERE (actor, key) > (@after_actor::text, @after_key::text) ORDER BY actor, key LIMIT @row_limit;

-- name: EmptyAnswer :exec
UPDATE idempotency_keys SET response = '', compressed = false WHERE actor = $1 AND key = $2;

-- name: DeleteIdempotencyKey :exec
DELETE FROM idempotency_keys WHERE actor = $1 AND key = $2;
