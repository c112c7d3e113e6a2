-- name: ScheduleRound :exec
INSERT INTO observation_rounds (encounter_id, interval_seconds, due_at) VALUES ($1, $2, $3)
ON CONFLICT (encounter_id) DO NOTHING;

-- name: UnscheduleRounds :exec
DELETE FROM observation_rounds WHERE encounter_id = $1;

-- name: RoundsOf :many
SELECT * FROM observation_rounds WHERE encounter_id = ANY (@encounter_ids::uuid[]) ORDER BY encounter_id;

-- name: SaveRounds :batchexec
UPDATE observation_rounds SET last_round_at = $2, interval_seconds = $3, due_at = $4 WHERE encounter_id = $1;

-- Someone back on the ward is not overdue for the time that they were away.
-- name: PauseRounds :exec
UPDATE observation_rounds SET paused = @paused, due_at = greatest(due_at, @not_due_before::timestamptz)
WHERE encounter_id = @encounter_id;
