-- name: LockEncounter :one
SELECT * FROM encounters WHERE id = $1 FOR NO KEY UPDATE;

-- name: EncountersOfPatient :many
SELECT * FROM encounters WHERE patient_id = $1 ORDER BY id;

-- name: GetEncounter :one
SELECT sqlc.embed(e), sqlc.embed(p) FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE e.id = $1;

-- name: ListEncounters :many
SELECT sqlc.embed(e), sqlc.embed(p) FROM encounters e JOIN patients p ON p.id = e.patient_id
WHERE e.id > @after AND (@mrn::text = '' OR p.mrn = @mrn) AND (@ward::text = '' OR e.ward = @ward)
  AND (@status::text = '' OR e.status = @status)
ORDER BY e.id LIMIT @row_limit;

-- name: SettingsHistory :many
SELECT * FROM encounter_settings WHERE encounter_id = $1 ORDER BY seq;

-- name: CurrentSettings :one
SELECT * FROM encounter_settings WHERE encounter_id = $1 ORDER BY seq DESC LIMIT 1;

-- name: GetObservation :one
SELECT * FROM observations WHERE id = $1;

-- name: ListObservations :many
SELECT * FROM observations
WHERE encounter_id = @encounter_id AND (effective_at, id) > (@after_time::timestamptz, @after_id::uuid)
  AND (@measure::text = '' OR measure = @measure) AND (@with_ended::boolean OR status = 'current')
ORDER BY effective_at, id LIMIT @row_limit;

-- name: SuccessorOf :one
SELECT * FROM observations WHERE replaces = @id::uuid;

-- name: GetPatient :one
SELECT * FROM patients WHERE id = $1;

-- name: ListPatients :many
SELECT * FROM patients WHERE id > @after AND (@mrn::text = '' OR mrn = @mrn) ORDER BY id LIMIT @row_limit;

-- name: PatientsByMRN :many
SELECT * FROM patients WHERE mrn = $1 ORDER BY id;
