-- name: InsertEncounter :one
INSERT INTO encounters (id, patient_id, visit, status, ward, bed, backfill, admitted_at)
VALUES ($1, $2, $3, 'active', $4, $5, $6, $7) RETURNING *;

-- Go's zero time stands for null. There is no join, which a plan made for an empty table would turn inside out.
-- name: SaveEncounters :exec
UPDATE encounters e
SET status = (sqlc.arg(statuses)::text[])[array_position(@ids::uuid[], e.id)],
    ward = (sqlc.arg(wards)::text[])[array_position(@ids::uuid[], e.id)],
    bed = (sqlc.arg(beds)::text[])[array_position(@ids::uuid[], e.id)],
    disposition = (sqlc.arg(dispositions)::text[])[array_position(@ids::uuid[], e.id)],
    comfort_care = (sqlc.arg(comfort_care)::boolean[])[array_position(@ids::uuid[], e.id)],
    seq = (sqlc.arg(seqs)::bigint[])[array_position(@ids::uuid[], e.id)],
    unscored_alert = (sqlc.arg(unscored_alerts)::boolean[])[array_position(@ids::uuid[], e.id)],
    discharged_at = nullif((sqlc.arg(discharged_at)::timestamptz[])[array_position(@ids::uuid[], e.id)], '0001-01-01Z'),
    off_ward_until = nullif((sqlc.arg(off_ward_until)::timestamptz[])[array_position(@ids::uuid[], e.id)], '0001-01-01Z'),
    last_reading_at = nullif((sqlc.arg(last_reading_at)::timestamptz[])[array_position(@ids::uuid[], e.id)], '0001-01-01Z'),
    last_heard_at = nullif((sqlc.arg(last_heard_at)::timestamptz[])[array_position(@ids::uuid[], e.id)], '0001-01-01Z'),
    last_monitor_at = nullif((sqlc.arg(last_monitor_at)::timestamptz[])[array_position(@ids::uuid[], e.id)], '0001-01-01Z')
WHERE e.id = ANY (@ids::uuid[]);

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

-- name: CorrectEncounter :exec
UPDATE encounters SET visit = $2, admitted_at = $3 WHERE id = $1;

-- name: SettingsThatExpire :many
SELECT s.* FROM encounters e, LATERAL (SELECT * FROM encounter_settings x WHERE x.encounter_id = e.id ORDER BY x.seq DESC LIMIT 1) s
WHERE e.status = 'active' AND NOT e.backfill AND s.settings ?| ARRAY['rules_off', 'thresholds'];

-- name: StaysOffWardPast :many
SELECT id FROM encounters WHERE off_ward_until <= @now::timestamptz AND status = 'active';

-- name: MoveEncounter :exec
UPDATE encounters SET patient_id = $2 WHERE id = $1;
