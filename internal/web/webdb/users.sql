-- name: InsertUser :execrows
INSERT INTO users (id, name, role, token_hash, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: UserByToken :one
SELECT name, role FROM users WHERE token_hash = $1 AND revoked_at IS NULL;

-- name: ListUsers :many
SELECT name, role, created_at, revoked_at FROM users ORDER BY name, created_at;

-- name: RevokeUser :execrows
UPDATE users SET revoked_at = @at::timestamptz WHERE name = @name AND revoked_at IS NULL;
