-- name: InsertEncounter :one
INSERT INTO encounters (id, patient_id, visit, status, ward, bed, backfill, admitted_at)
VALUES ($1, $2, $3, 'active', $4, $5, $6, $7) RETURNING *;

-- Go's zero time stands for null.
-- name: SaveEncounters :exec
UPDATE encounters e
SET status = given.status, ward = given.ward, bed = given.bed, disposition = given.disposition, comfort_care = given.comfort_care,
    seq = given.seq, unscored_alert = given.unscored_alert,
    discharged_at = nullif(given.discharged_at, '0001-01-01Z'), off_ward_until = nullif(given.off_ward_until, '0001-01-01Z'),
    last_reading_at = nullif(given.last_reading_at, '0001-01-01Z'), last_heard_at = nullif(given.last_heard_at, '0001-01-01Z'),
    last_monitor_at = nullif(given.last_monitor_at, '0001-01-01Z')
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@statuses::text[]) AS status, unnest(@wards::text[]) AS ward, unnest(@beds::text[]) AS bed,
             unnest(@dispositions::text[]) AS disposition, unnest(@comfort_care::boolean[]) AS comfort_care, unnest(@seqs::bigint[]) AS seq,
             unnest(@unscored_alerts::boolean[]) AS unscored_alert, unnest(@discharged_at::timestamptz[]) AS discharged_at,
             unnest(@off_ward_until::timestamptz[]) AS off_ward_until, unnest(@last_reading_at::timestamptz[]) AS last_reading_at,
             unnest(@last_heard_at::timestamptz[]) AS last_heard_at, unnest(@last_monitor_at::timestamptz[]) AS last_monitor_at) given
WHERE e.id = given.id;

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
