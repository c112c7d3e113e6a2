-- name: ClaimIdempotencyKey :exec
INSERT INTO idempotency_keys (actor, key, request_hash, response, created_at) VALUES ($1, $2, $3, $4, $5);

-- name: IdempotentResponse :one
SELECT request_hash, response FROM idempotency_keys WHERE actor = $1 AND key = $2;
