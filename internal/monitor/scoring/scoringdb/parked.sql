-- So that waiting for another's lock is told apart from work that hangs.
-- name: LimitLockWaits :exec
SELECT set_config('lock_timeout', '1s', true);

-- name: LockCursor :one
SELECT c.applied_seq, c.generation, c.recheck_at, (SELECT e.seq FROM encounters e WHERE e.id = c.encounter_id) AS last_seq
FROM scorer_cursors c WHERE c.encounter_id = $1 AND c.scorer = $2 FOR UPDATE;

-- name: StepCursor :execrows
UPDATE scorer_cursors
SET previous_seq = applied_seq, applied_seq = @seq, rescoring_lease = CASE WHEN rescoring_seq > @seq THEN rescoring_lease END
WHERE encounter_id = @encounter_id AND scorer = @scorer AND applied_seq + 1 = @seq;

-- name: NextGeneration :exec
UPDATE scorer_cursors SET generation = generation + 1 WHERE encounter_id = $1 AND scorer = $2;

-- name: ParkChange :exec
INSERT INTO parked_changes (encounter_id, scorer, seq, parked_at, retry_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT DO NOTHING;

-- name: UnparkChange :execrows
DELETE FROM parked_changes WHERE encounter_id = $1 AND scorer = $2 AND seq = $3;

-- name: HasParkedChanges :one
SELECT EXISTS (SELECT FROM parked_changes WHERE encounter_id = $1);

-- Each wait is as long as all those before it, up to an hour. A change whose case was discarded is left alone.
-- name: ClaimParkedChange :one
UPDATE parked_changes c SET retry_at = sqlc.arg(now)::timestamptz + least(sqlc.arg(now)::timestamptz - c.parked_at, interval '1 hour')
WHERE (c.encounter_id, c.scorer, c.seq) = (
    SELECT p.encounter_id, p.scorer, p.seq FROM parked_changes p
    WHERE p.scorer = @scorer AND p.retry_at <= @now::timestamptz
      AND EXISTS (SELECT FROM cases k WHERE k.encounter_id = p.encounter_id AND k.consumer_group = p.scorer AND k.closed_at IS NULL)
    ORDER BY p.retry_at LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING c.encounter_id, c.seq;
