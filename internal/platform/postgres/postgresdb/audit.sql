-- name: InsertAuditEntries :copyfrom
INSERT INTO audit_entries (at, actor, role, action, encounter_id, patient_id, detail, correlation_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: ListAuditEntries :many
SELECT * FROM audit_entries WHERE id < @before ORDER BY id DESC LIMIT @row_limit;

-- Here and below, the index orders entries only by blocks of ids, so the last block is read to its end.
-- name: AuditEntriesOfActor :many
SELECT * FROM audit_entries WHERE id = ANY (ARRAY(
    SELECT found.id FROM (
        SELECT a.id FROM audit_entries a WHERE a.actor = @actor AND a.id >> 11 <= @before::bigint >> 11 AND a.id < @before
        ORDER BY a.id >> 11 DESC FETCH FIRST (@row_limit) ROWS WITH TIES
    ) found ORDER BY found.id DESC LIMIT @row_limit))
ORDER BY id DESC;

-- The entries of some stays, and those that are filed under a patient.
-- name: AuditEntriesOfPatient :many
SELECT * FROM audit_entries WHERE id = ANY (ARRAY(
    SELECT found.id FROM unnest(@stays::uuid[]) AS stay, LATERAL (
        SELECT a.id FROM audit_entries a
        WHERE a.encounter_id = stay AND a.id >> 11 <= @before::bigint >> 11 AND a.id < @before AND (@actor::text = '' OR a.actor = @actor)
        ORDER BY a.id >> 11 DESC FETCH FIRST (@row_limit) ROWS WITH TIES
    ) found
    UNION
    (SELECT p.id FROM audit_entries p
     WHERE p.patient_id = sqlc.narg(patient_id)::uuid AND p.id < @before AND (@actor = '' OR p.actor = @actor)
       AND (sqlc.narg(encounter_id)::uuid IS NULL OR p.encounter_id = sqlc.narg(encounter_id))
     ORDER BY p.id DESC LIMIT @row_limit)
    ORDER BY 1 DESC LIMIT @row_limit))
ORDER BY id DESC;
