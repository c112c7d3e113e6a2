-- name: LockToDecide :exec
SELECT pg_advisory_xact_lock(hashtext('case decisions'), 0);

-- name: HoldOffDecisions :exec
SELECT pg_advisory_xact_lock_shared(hashtext('case decisions'), 0);

-- name: LastCaseNumber :one
SELECT coalesce(max(number), 0)::bigint FROM cases;

-- name: SelectOpenCases :many
SELECT id, number FROM cases k
WHERE k.number > @after AND k.number <= @through AND k.closed_at IS NULL AND k.decision_id IS DISTINCT FROM @decision_id::uuid
  AND (@consumer_group::text = '' OR k.consumer_group = @consumer_group) AND (@topic::text = '' OR k.topic = @topic)
  AND (@cause_code::text = '' OR k.cause_code = @cause_code) AND (@status::text IN ('', 'open') OR k.status = @status)
  AND (sqlc.narg(encounter_id)::uuid IS NULL OR k.encounter_id = sqlc.narg(encounter_id))
ORDER BY k.number LIMIT @row_limit;

-- name: OtherCasesOfRecords :many
SELECT other.id, other.cause_code, named.cause_code AS named_cause_code
FROM cases named JOIN cases other ON other.record_id = named.record_id AND other.id <> named.id
WHERE named.id = ANY (@ids::uuid[]) AND other.closed_at IS NULL;

-- name: DecideCases :many
UPDATE cases SET status = @new_status, retry_at = @retry_at, closed_at = @closed_at, retry_failed = retry_failed AND @new_status = 'discarded',
                 correction_id = CASE WHEN NOT @original::boolean THEN coalesce(sqlc.narg(correction_id)::uuid, correction_id) END,
                 decision_id = @decision_id::uuid, decided_by = @decided_by, reason = @reason, decided_at = @now::timestamptz, decided_for_record = @for_record,
                 decided_with_another = id <> ALL (@named::uuid[]), version = version + 1, operator_version = operator_version + 1
WHERE id = ANY (@ids::uuid[]) AND closed_at IS NULL
RETURNING id, consumer_group, topic, cause_code, cause, retries, encounter_id, correction_id;

-- The latest decision comes first.
-- name: EarlierDecisions :many
SELECT parked.id, parked.cause_code, decided.cause_code AS decided_cause_code, decided.decision_id::uuid AS decision_id,
       decided.status, decided.decided_by, decided.reason
FROM cases parked JOIN cases decided ON decided.record_id = parked.record_id AND decided.decided_for_record
WHERE parked.id = ANY (@ids::uuid[]) ORDER BY decided.decided_at DESC;

-- name: InsertCaseDecision :exec
INSERT INTO case_decisions (decision_id, consumer_group, topic, cause_code, verdict, decided_by, decided_at, cases, corrected, shared)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- The latest come first.
-- name: DecisionsOfKind :many
SELECT max(number)::bigint AS number, verdict, decided_by, min(decided_at)::timestamptz AS decided_at,
       sum(cases)::integer AS cases, sum(corrected)::integer AS corrected, bool_or(shared) AS shared
FROM case_decisions d
WHERE d.consumer_group = $1 AND d.topic = $2 AND d.cause_code = $3 AND d.decided_at >= @since AND d.number > @after
GROUP BY decision_id, verdict, decided_by ORDER BY 1 DESC LIMIT @row_limit;
