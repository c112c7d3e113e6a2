-- The no-op update returns, and locks, a patient who already exists.
-- name: EnsurePatient :one
INSERT INTO patients (id, mrn, authority, name, birth_date, created_at) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (mrn, authority) DO UPDATE SET name = patients.name
RETURNING *;

-- name: UpdatePatient :exec
WITH former AS (
    INSERT INTO former_names (patient_id, name)
    SELECT p.id, p.name FROM patients p WHERE p.id = $1 AND p.name NOT IN ('', $2)
    EXCEPT SELECT known.patient_id, known.name FROM former_names known WHERE known.patient_id = $1
)
UPDATE patients SET name = $2, birth_date = $3 WHERE patients.id = $1;

-- name: LockPatient :one
SELECT * FROM patients WHERE id = $1 FOR NO KEY UPDATE;

-- Aliases of the retired record go with it, so that none is ever more than one step from its patient.
-- name: MergePatient :exec
UPDATE patients SET merged_into = @survivor::uuid WHERE id = @retired OR merged_into = @retired;

-- Each time only moves forward.
-- name: AdvanceDetailTimes :one
INSERT INTO patient_detail_times AS known (patient_id, name_at, birth_date_at) VALUES ($1, $2, $3)
ON CONFLICT (patient_id) DO UPDATE
SET name_at = greatest(known.name_at, excluded.name_at), birth_date_at = greatest(known.birth_date_at, excluded.birth_date_at)
RETURNING name_at, birth_date_at;
