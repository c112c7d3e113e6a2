-- name: LockEncounter :one
SELECT * FROM encounters WHERE id = $1 FOR NO KEY UPDATE;

-- name: LockFreeEncounters :many
SELECT * FROM encounters WHERE id = ANY (@ids::uuid[]) FOR NO KEY UPDATE SKIP LOCKED;

-- name: EncountersOfPatient :many
SELECT * FROM encounters WHERE patient_id = $1 ORDER BY id;

-- name: GetEncounter :one
SELECT sqlc.embed(e), sqlc.embed(p) FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE e.id = $1;

-- name: ListEncounters :many
SELECT sqlc.embed(e), sqlc.embed(p) FROM encounters e JOIN patients p ON p.id = e.patient_id
WHERE e.id > @after AND (@mrn::text = '' OR p.mrn = @mrn)
  AND (@ward::text = '' OR e.ward = @ward OR cardinality(@formerly::text[]) > 0 AND e.ward = ANY (@formerly))
  AND (@status::text = '' OR e.status = @status)
  AND (@wards::text[] IS NULL OR e.ward = ANY (@wards) OR e.id = ANY (@also::uuid[]))
ORDER BY e.id LIMIT @row_limit;

-- name: SettingsHistory :many
SELECT * FROM encounter_settings WHERE encounter_id = $1 ORDER BY seq;

-- name: CurrentSettings :one
SELECT * FROM encounter_settings WHERE encounter_id = $1 ORDER BY seq DESC LIMIT 1;

-- name: GetObservation :one
SELECT o.* FROM reading_sets s,
LATERAL (SELECT * FROM observations x WHERE x.encounter_id = s.encounter_id AND x.seq = s.seq AND x.id = @id::uuid LIMIT 1) o
WHERE s.id = (left(sqlc.arg(id)::uuid::text, -4) || '0000')::uuid OR s.ids @> ARRAY[@id::uuid];

-- name: ListObservations :many
SELECT * FROM observations
WHERE encounter_id = @encounter_id AND effective_at >= @after_time::timestamptz AND (effective_at, id) > (@after_time::timestamptz, @after_id::uuid)
  AND (@with_ended::boolean OR status = 'current')
ORDER BY effective_at, id LIMIT @row_limit;

-- The planner expects few readings of a set to be current, and would sort the whole stay if it could see the limit.
-- name: ListSeries :many
SELECT o.* FROM stay_series k,
LATERAL (SELECT * FROM observations x
         WHERE x.encounter_id = k.encounter_id AND x.layout = k.layout AND x.measure = k.measure
           AND x.effective_at >= @after_time::timestamptz AND (x.effective_at, x.id) > (@after_time::timestamptz, @after_id::uuid)
           AND (@with_ended::boolean OR x.status = 'current')
         ORDER BY x.effective_at FETCH FIRST (SELECT @row_limit::bigint) ROWS WITH TIES) o
WHERE k.encounter_id = @encounter_id AND k.measure = @measure
ORDER BY o.effective_at, o.id LIMIT @row_limit;

-- An amendment is a set of its own, under the number of the change that ended the original.
-- name: SuccessorOf :one
SELECT * FROM observations WHERE encounter_id = @encounter_id AND seq = @ended_seq;

-- name: GetPatient :one
SELECT * FROM patients WHERE id = $1;

-- name: ListPatients :many
SELECT * FROM patients WHERE patients.id > @after AND (@mrn::text = '' OR mrn = @mrn)
  AND (@wards::text[] IS NULL OR EXISTS (SELECT FROM encounters e WHERE e.patient_id = patients.id AND (e.ward = ANY (@wards) OR e.id = ANY (@also::uuid[]))))
ORDER BY patients.id LIMIT @row_limit;

-- name: PatientsByMRN :many
SELECT * FROM patients WHERE mrn = $1 ORDER BY id;
