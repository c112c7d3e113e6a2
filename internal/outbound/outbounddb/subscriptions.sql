-- name: LiveUserByToken :one
SELECT id FROM users WHERE token_hash = $1 AND revoked_at IS NULL;

-- name: Subscriptions :many
SELECT sqlc.embed(r), u.name AS owner, (u.revoked_at IS NOT NULL)::boolean AS is_revoked,
       coalesce((SELECT m.error FROM outbound_messages m WHERE m.receiver_id = r.id AND m.case_id IS NOT NULL LIMIT 1), '')::text AS rejection
FROM receivers r JOIN users u ON u.id = r.user_id WHERE r.status <> 'deleted' ORDER BY r.id;

-- name: SaveSubscription :exec
INSERT INTO receivers (id, kind, status, wants_alerts, wants_scores, wants_patients, user_id, criteria, reason, endpoint, payload, sealed_headers, ends_at,
                       wants_rules, wants_severities)
VALUES ($1, 'fhir', $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
ON CONFLICT (id) DO UPDATE
SET status = excluded.status, wants_alerts = excluded.wants_alerts, wants_scores = excluded.wants_scores, wants_patients = excluded.wants_patients,
    wants_rules = excluded.wants_rules, wants_severities = excluded.wants_severities,
    user_id = excluded.user_id, criteria = excluded.criteria, reason = excluded.reason, endpoint = excluded.endpoint, payload = excluded.payload,
    sealed_headers = excluded.sealed_headers, ends_at = excluded.ends_at, version = receivers.version + 1,
    error = CASE WHEN receivers.status = 'active' THEN receivers.error ELSE '' END;

-- name: MarkSubscriptionDeleted :exec
UPDATE receivers SET status = 'deleted', sealed_headers = NULL WHERE id = $1;

-- name: LockSubscriptions :exec
SELECT pg_advisory_xact_lock(hashtext('subscriptions'), 0);
