-- name: StayEventsOfPatient :many
SELECT id, encounter_id, apart, event FROM stay_events WHERE patient_id = $1 ORDER BY id;

-- name: SaveStayEvent :exec
INSERT INTO stay_events (id, patient_id, encounter_id, apart, event) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (id) DO UPDATE SET encounter_id = excluded.encounter_id, apart = excluded.apart;

-- name: MoveStayEvents :exec
UPDATE stay_events SET patient_id = @survivor WHERE patient_id = @retired;

-- name: MovesOfStay :many
SELECT at, ward, bed FROM encounter_moves WHERE encounter_id = $1 ORDER BY seq;

-- name: TimesReopened :many
SELECT at FROM audit_entries WHERE encounter_id = @encounter_id::uuid AND action = 'encounter.discharge_cancelled';

-- name: WardsOfLiveStays :many
SELECT DISTINCT ward FROM encounters WHERE status = 'active' AND NOT backfill;

-- name: LiveStaysOnWard :many
SELECT id FROM encounters WHERE status = 'active' AND NOT backfill AND ward = $1;
