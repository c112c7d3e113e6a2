-- name: InsertEncounter :one
INSERT INTO encounters (id, patient_id, visit, status, ward, bed, backfill, admitted_at)
VALUES ($1, $2, $3, 'active', $4, $5, $6, $7) RETURNING *;

-- name: SaveEncounter :exec
UPDATE encounters
SET status = $2, ward = $3, bed = $4, discharged_at = $5, disposition = $6, comfort_care = $7, seq = $8,
    last_reading_at = $9, last_heard_at = $10, last_monitor_at = $11, unscored_alert = $12, off_ward_until = $13
WHERE id = $1;

-- name: InsertMove :exec
INSERT INTO encounter_moves (encounter_id, seq, at, ward, bed) VALUES ($1, $2, $3, $4, $5);

-- name: InsertSettings :exec
INSERT INTO encounter_settings (encounter_id, seq, effective_at, settings, set_by, ordered_by, reason)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: InsertRevision :exec
INSERT INTO chart_revisions (encounter_id, seq, revised_from, ended_observation) VALUES ($1, $2, $3, $4);

-- name: StayHasOrdersOrEpisode :one
SELECT (EXISTS (SELECT FROM episodes WHERE subject_id = @id::uuid AND closed_at IS NULL)
     OR EXISTS (SELECT FROM sepsis_bundles b WHERE b.encounter_id = @id::uuid AND b.status = 'open')
     OR (SELECT count(*) > 1 FROM encounter_settings s WHERE s.encounter_id = @id::uuid))::boolean;

-- name: EndBackfill :exec
UPDATE encounters SET backfill = false WHERE id = $1;

-- name: RenumberEncounter :exec
UPDATE encounters SET visit = $2 WHERE id = $1;

-- name: StaysOffWardPast :many
SELECT id FROM encounters WHERE off_ward_until <= @now::timestamptz AND status = 'active';

-- name: MoveEncounter :exec
UPDATE encounters SET patient_id = $2 WHERE id = $1;
