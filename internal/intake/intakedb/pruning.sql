-- name: StaysToPrune :many
SELECT e.id FROM encounters e
WHERE e.status <> 'active' AND coalesce(e.discharged_at, e.admitted_at) < @before::timestamptz
  AND NOT EXISTS (SELECT FROM pruned_stays p WHERE p.encounter_id = e.id AND p.finished)
LIMIT @row_limit;

-- The lock keeps the stay from being removed meanwhile.
-- name: StartPruning :exec
INSERT INTO pruned_stays (encounter_id) SELECT e.id FROM encounters e WHERE e.id = $1 FOR KEY SHARE ON CONFLICT DO NOTHING;

-- name: FinishPruning :exec
UPDATE pruned_stays SET finished = true WHERE encounter_id = $1;

-- name: IsPruned :one
SELECT EXISTS (SELECT FROM pruned_stays WHERE encounter_id = $1);

-- name: DaysWithReadings :many
SELECT DISTINCT date_trunc('day', effective_at, 'UTC')::timestamptz FROM reading_sets
WHERE encounter_id = @encounter_id AND effective_at < @before::timestamptz;

-- A version goes only if SoleMonitorReadings can stand in for it: it says no more than that a reading came.
-- name: PruneVersions :exec
WITH sole AS (
    SELECT (array_agg(o.id))[1] AS id FROM observations o
    WHERE o.encounter_id = @encounter_id AND o.effective_at >= @since::timestamptz AND o.effective_at < @until::timestamptz
      AND o.source = 'monitor' AND o.replaces IS NULL AND o.measure <> ALL (@lab_measures::text[])
    GROUP BY o.effective_at, o.measure, o.recorded_by HAVING count(*) = 1 AND bool_and(o.status = 'current')
), sets AS (
    DELETE FROM result_sets s
    WHERE s.encounter_id = @encounter_id AND s.at >= @since::timestamptz AND s.at < @until::timestamptz
      AND s.format = 'hl7' AND s.stage <= @final::smallint AND s.merges = 0 AND s.issued_at IS NULL AND coalesce(s.collected_at, s.at) = s.at
      AND NOT EXISTS (SELECT FROM unnest(s.readings) reading WHERE reading NOT IN (SELECT sole.id FROM sole))
)
DELETE FROM result_versions v
WHERE v.encounter_id = @encounter_id AND v.at >= @since::timestamptz AND v.at < @until::timestamptz
  AND v.stage <= @final::smallint AND v.issued_at = '0001-01-01Z' AND v.collected_at IN (v.at, '0001-01-01Z')
  AND v.observation_id IN (SELECT sole.id FROM sole)
  -- Otherwise the first version that it outranks could come back.
  AND NOT EXISTS (SELECT FROM result_sets earlier WHERE earlier.encounter_id = v.encounter_id AND earlier.at = v.at);

-- name: SoleMonitorReadings :many
SELECT o.id FROM observations o
WHERE o.encounter_id = @encounter_id AND o.effective_at = @at AND o.measure = @measure AND o.recorded_by = @sender
  AND o.source = 'monitor' AND o.replaces IS NULL
LIMIT 2;
