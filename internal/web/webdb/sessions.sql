-- name: InsertSession :exec
INSERT INTO sessions (token_hash, name, role, idle_until, ends_at, user_token_hash, provider_subject, provider_session, id_token, limited_to,
                      identity, username, email)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13);

-- name: LiveSession :one
SELECT s.name, s.role, s.limited_to, s.identity, s.username, s.email FROM sessions s
WHERE s.token_hash = @token_hash AND s.idle_until > @now::timestamptz
  AND NOT EXISTS (SELECT FROM users u WHERE u.token_hash = s.user_token_hash AND u.revoked_at IS NOT NULL);

-- A row that is locked is left as it is, or one person's requests could take every connection that checks credentials.
-- name: ExtendSession :exec
UPDATE sessions SET idle_until = least(ends_at, greatest(idle_until, @idle_until::timestamptz))
WHERE token_hash = (SELECT s.token_hash FROM sessions s WHERE s.token_hash = @token_hash FOR NO KEY UPDATE SKIP LOCKED);

-- name: DeleteSession :one
DELETE FROM sessions WHERE token_hash = $1 RETURNING name, role, provider_subject, provider_session, id_token;

-- name: DeletePersonalSession :one
DELETE FROM sessions WHERE token_hash = $1 AND role <> 'display' RETURNING name, role;

-- A session that has gone idle is kept to its end, since signing out at the provider needs its ID token.
-- name: DeleteExpiredSessions :exec
DELETE FROM sessions WHERE ends_at <= @now::timestamptz;

-- name: DeleteSessionsNamed :execrows
DELETE FROM sessions WHERE name = ANY (@names::text[]);

-- A provider names one of its sessions, or a person, or both.
-- name: DeleteProviderSessions :many
DELETE FROM sessions
WHERE CASE WHEN @session::text <> '' AND provider_session <> '' THEN provider_session = @session::text
           ELSE @subject::text <> '' AND provider_subject = @subject::text END
RETURNING name;
