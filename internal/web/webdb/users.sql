-- name: InsertUser :execrows
INSERT INTO users (id, name, role, token_hash, created_at, limited_to) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING;

-- name: UserByToken :one
SELECT name, role, limited_to FROM users WHERE token_hash = $1 AND revoked_at IS NULL;

-- name: ListUsers :many
SELECT name, role, limited_to, created_at, revoked_at FROM users ORDER BY name, created_at;

-- name: RevokeUser :execrows
UPDATE users SET revoked_at = @at::timestamptz WHERE name = @name AND revoked_at IS NULL;
