-- name: InsertUser :execrows
INSERT INTO users (id, name, role, token_hash, created_at, limited_to, email) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING;

-- name: UserByToken :one
SELECT id, name, role, limited_to, email FROM users WHERE token_hash = $1 AND revoked_at IS NULL;

-- name: ListUsers :many
SELECT name, role, limited_to, created_at, revoked_at FROM users ORDER BY name, created_at;

-- name: RevokeUser :many
UPDATE users SET revoked_at = @at::timestamptz WHERE name = @name AND revoked_at IS NULL RETURNING id;
