-- name: TryLockComposing :one
SELECT pg_try_advisory_xact_lock(hashtext('outbound messages'), 0);

-- Those in each span, and the last one before it that stands.
-- name: ToldResultsAround :many
SELECT found.*
FROM (SELECT unnest(@receivers::uuid[]) AS receiver_id, unnest(@encounters::uuid[]) AS encounter_id, unnest(@subjects::text[]) AS subject,
             unnest(@since::timestamptz[]) AS since, unnest(@until::timestamptz[]) AS until) span,
LATERAL (SELECT * FROM told_results t
         WHERE t.receiver_id = span.receiver_id AND t.encounter_id = span.encounter_id AND t.subject = span.subject AND t.at <= span.until
           AND t.at >= coalesce((SELECT b.at FROM told_results b
                                 WHERE b.receiver_id = span.receiver_id AND b.encounter_id = span.encounter_id AND b.subject = span.subject
                                   AND b.at < span.since AND b.digest <> 0 ORDER BY b.at DESC LIMIT 1), span.since)
         OFFSET 0) found;

-- name: StaysOfChanges :many
SELECT e.id, e.status, e.backfill, e.patient_id, p.mrn, p.authority
FROM encounters e, LATERAL (SELECT x.mrn, x.authority FROM patients x WHERE x.id = e.patient_id OFFSET 0) p WHERE e.id = ANY (@ids::uuid[]);

-- name: SentScoresAt :many
SELECT s.* FROM (SELECT unnest(@encounters::uuid[]) AS encounter_id, unnest(@times::timestamptz[]) AS at) wanted,
(SELECT unnest(@names::text[]) AS name) n,
LATERAL (SELECT * FROM explained_scores x WHERE x.encounter_id = wanted.encounter_id AND x.name = n.name AND x.at = wanted.at LIMIT 1) s;

-- name: SaveToldResult :exec
INSERT INTO told_results (receiver_id, encounter_id, subject, at, score_name, digest, gist, was_final) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (receiver_id, encounter_id, subject, at) DO UPDATE
SET score_name = excluded.score_name, digest = excluded.digest, gist = excluded.gist, was_final = excluded.was_final;

-- name: InsertOutboundMessage :exec
INSERT INTO outbound_messages (receiver_id, encounter_id, control_id, result, created_at) VALUES ($1, $2, $3, $4, $5);

-- The oldest message of each patient, if it is due. Stepping from stay to stay costs the same however many wait behind each.
-- One that keeps failing goes last, so that it holds up nobody else.
-- name: NextOutboundMessages :many
WITH RECURSIVE heads AS (
    (SELECT f.encounter_id, f.id FROM outbound_messages f WHERE f.receiver_id = @receiver_id::uuid ORDER BY f.encounter_id, f.id LIMIT 1)
    UNION ALL
    SELECT following.encounter_id, following.id FROM heads h, LATERAL (
        SELECT n.encounter_id, n.id FROM outbound_messages n
        WHERE n.receiver_id = @receiver_id::uuid AND n.encounter_id > h.encounter_id ORDER BY n.encounter_id, n.id LIMIT 1) following
)
SELECT * FROM outbound_messages m
WHERE m.id = ANY (ARRAY(SELECT min(s.id) FROM heads s GROUP BY (SELECT e.patient_id FROM encounters e WHERE e.id = s.encounter_id)))
  AND (m.retry_at IS NULL OR m.retry_at <= @now::timestamptz)
ORDER BY m.attempts, m.id LIMIT @row_limit;

-- name: DeleteOutboundMessage :exec
DELETE FROM outbound_messages WHERE id = $1;

-- name: SaveOutboundFailure :execrows
UPDATE outbound_messages SET attempts = $2, failing_since = $3, retry_at = $4, error = $5, case_id = $6 WHERE id = $1;

-- name: HurryOutboundMessage :one
UPDATE outbound_messages SET retry_at = NULL WHERE id = $1 RETURNING error;

-- name: DeleteDiscardedMessages :exec
DELETE FROM outbound_messages m
WHERE m.receiver_id = $1 AND m.case_id IS NOT NULL AND (SELECT k.status FROM cases k WHERE k.id = m.case_id) = 'discarded';

-- name: DeleteSomeMessages :many
DELETE FROM outbound_messages WHERE id = ANY (ARRAY(SELECT m.id FROM outbound_messages m WHERE m.receiver_id = @receiver_id LIMIT @row_limit))
RETURNING case_id;

-- name: DeleteSomeToldResults :execrows
DELETE FROM told_results WHERE ctid = ANY (ARRAY(SELECT t.ctid FROM told_results t WHERE t.receiver_id = @receiver_id LIMIT @row_limit));
