-- +goose Up
-- What a session came from. Each is empty where it does not apply.
ALTER TABLE sessions
    ADD COLUMN user_token_hash  bytea,
    ADD COLUMN provider_subject text NOT NULL DEFAULT '',
    ADD COLUMN provider_session text NOT NULL DEFAULT '',
    ADD COLUMN id_token         text NOT NULL DEFAULT '';

-- An older wall's name says who made it, and it was made 30 days before its end.
UPDATE sessions s SET user_token_hash = (
    SELECT u.token_hash FROM users u
    WHERE s.name = 'wall display set up by ' || u.name
      AND coalesce(u.revoked_at, 'infinity') > s.ends_at - interval '720 hours 1 second'
      AND u.created_at <= s.ends_at - interval '720 hours'
    ORDER BY u.created_at DESC LIMIT 1)
WHERE s.role = 'display';
