-- name: DeleteOutboxByKeys :exec
DELETE FROM outbox WHERE key = ANY (@keys::bytea[]);

-- name: LastAuditID :one
SELECT coalesce(max(id), 0)::bigint FROM audit_entries;

-- An entry is the patient's if it is filed under them, or is filed under nobody and cites something of theirs.
-- name: EraseOwnAuditText :exec
UPDATE audit_entries a SET detail = ''
WHERE a.id > @after AND a.id <= @through AND a.detail <> '' AND a.action <> 'patient.erase' AND EXISTS (
    SELECT FROM erased_ids erased WHERE erased.erasure_id = @erasure_id AND erased.id = coalesce(
        a.encounter_id, a.patient_id, substring(a.detail FROM '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}')::uuid));

-- The entries that are left out name staff, one of whom may share the patient's name, or are about a patient who does.
-- name: EraseWordsFromAudit :exec
UPDATE audit_entries a SET detail = regexp_replace(a.detail, @words::text, '[erased]', 'gi')
WHERE a.id > @after AND a.id <= @through AND a.detail <> '' AND a.detail ~* @words::text
  AND a.action <> 'page.send' AND split_part(a.action, '.', 1) NOT IN ('rota', 'user', 'session')
  AND NOT EXISTS (
    SELECT FROM patients p WHERE p.id = coalesce((SELECT e.patient_id FROM encounters e WHERE e.id = a.encounter_id), a.patient_id)
      AND (p.name ~* @words::text OR p.mrn ~* @words::text));
