-- name: InsertAuditEntries :copyfrom
INSERT INTO audit_entries (at, actor, role, action, encounter_id, patient_id, detail, correlation_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: ListAuditEntries :many
SELECT a.* FROM audit_entries a
WHERE a.id < @before
  AND (sqlc.narg(encounter_id)::uuid IS NULL OR a.encounter_id = sqlc.narg(encounter_id))
  AND (sqlc.narg(patient_id)::uuid IS NULL OR a.patient_id = sqlc.narg(patient_id)
       OR a.encounter_id = ANY (ARRAY(SELECT e.id FROM encounters e WHERE e.patient_id = sqlc.narg(patient_id))))
  AND (@actor::text = '' OR a.actor = @actor)
ORDER BY a.id DESC LIMIT @row_limit;
