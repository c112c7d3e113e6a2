-- name: SaveRecordSystem :exec
INSERT INTO receivers (id, kind, status, wants_alerts) VALUES ($1, 'hl7', $2, true)
ON CONFLICT (id) DO UPDATE SET status = excluded.status;

-- name: SurveyReceivers :many
SELECT r.id, r.kind, r.status, (r.failing_since IS NOT NULL)::boolean AS is_failing,
       EXISTS (SELECT FROM live_receivers l WHERE l.id = r.id) AS is_live,
       coalesce((SELECT m.created_at FROM outbound_messages m WHERE m.receiver_id = r.id ORDER BY m.id LIMIT 1), '0001-01-01Z')::timestamptz AS waiting_since,
       EXISTS (SELECT FROM told_results t WHERE t.receiver_id = r.id) AS has_been_told
FROM receivers r;

-- A patient who is wanted still is after being merged into another. The lock keeps a receiver from being cleared meanwhile.
-- name: ReceiversWants :many
SELECT r.id, r.kind, r.wants_alerts, r.wants_scores, (r.wants_scores IS NULL)::boolean AS wants_any_score,
       r.wants_rules, r.wants_severities, (r.wants_patients IS NULL)::boolean AS wants_everyone,
       ARRAY(SELECT coalesce(p.merged_into, p.id) FROM patients p WHERE p.id = ANY (r.wants_patients))::uuid[] AS patients
FROM receivers r WHERE r.status = 'active' FOR KEY SHARE OF r;

-- name: LeaseReceiver :one
UPDATE receivers r SET leased_by = @holder::uuid, leased_until = now() + sqlc.arg(seconds)::float8 * interval '1 s'
WHERE r.id = @id AND (r.leased_by IS NULL OR r.leased_by = @holder::uuid OR r.leased_until < now())
  AND EXISTS (SELECT FROM live_receivers l WHERE l.id = r.id)
RETURNING *;

-- name: ReleaseReceiver :exec
UPDATE receivers SET leased_by = NULL, leased_until = NULL WHERE id = @id AND leased_by = @holder::uuid;

-- name: SaveReceiverHealth :exec
UPDATE receivers SET failing_since = $2, case_id = $3, error = $4 WHERE id = $1;

-- name: GetReceiver :one
SELECT * FROM receivers WHERE id = $1;

-- name: LockReceiver :one
SELECT * FROM receivers WHERE id = $1 FOR UPDATE;

-- name: SwitchOffLapsedReceiver :execrows
UPDATE receivers r
SET status = 'off', version = version + 1,
    error = CASE WHEN r.ends_at <= now() THEN 'its end has passed' ELSE 'the token that made it has been revoked' END
WHERE r.id = $1 AND r.status = 'active' AND NOT EXISTS (SELECT FROM live_receivers l WHERE l.id = r.id);

-- name: DeleteReceiver :exec
DELETE FROM receivers WHERE id = $1;
