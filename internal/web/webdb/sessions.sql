-- name: InsertSession :exec
INSERT INTO sessions (token_hash, name, role, idle_until, ends_at) VALUES ($1, $2, $3, $4, $5);

-- name: LiveSession :one
SELECT name, role FROM sessions WHERE token_hash = @token_hash AND idle_until > @now::timestamptz;

-- name: ExtendSession :exec
UPDATE sessions SET idle_until = least(ends_at, greatest(idle_until, @idle_until::timestamptz)) WHERE token_hash = @token_hash;

-- Sessions that have timed out go with it.
-- name: DeleteSession :exec
DELETE FROM sessions WHERE token_hash = @token_hash OR idle_until <= @now::timestamptz;
