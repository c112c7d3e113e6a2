-- name: InsertGrant :exec
INSERT INTO access_grants (id, encounter_id, person, role, grounds, reason, opened_at, ends_at, identity) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: ListEmergencies :many
SELECT sqlc.embed(g), e.patient_id, e.ward, p.mrn, p.name
FROM access_grants g JOIN encounters e ON e.id = g.encounter_id JOIN patients p ON p.id = e.patient_id
WHERE g.grounds = 'emergency' AND g.id < @before::uuid AND (sqlc.narg(id)::uuid IS NULL OR g.id = sqlc.narg(id))
  AND (@reviewed::text = '' OR @reviewed = 'true' AND g.reviewed_at IS NOT NULL OR @reviewed = 'false' AND g.reviewed_at IS NULL)
  AND (@in_use_by::text = '' OR g.identity = @identity::text AND (g.identity <> '' OR g.person = @in_use_by) AND g.ends_at > @now::timestamptz)
ORDER BY g.id DESC LIMIT @row_limit;

-- name: ReviewEmergency :execrows
UPDATE access_grants SET reviewed_at = @at::timestamptz, reviewed_by = @reviewer, review_note = @note
WHERE id = @id AND grounds = 'emergency' AND reviewed_at IS NULL;

-- A record number finds its patient's latest stay. A name or a bed finds only those who are in hospital.
-- name: FindCandidates :many
WITH found AS (
    SELECT latest.id FROM patients p, LATERAL (
        SELECT e.id FROM encounters e WHERE e.patient_id = coalesce(p.merged_into, p.id) AND e.status <> 'cancelled'
        ORDER BY (e.status = 'active' AND NOT e.backfill) DESC, e.admitted_at DESC LIMIT 1) latest
    WHERE p.mrn IN (@text::text, upper(@text::text))
    UNION
    SELECT e.id FROM encounters e, LATERAL (SELECT x.name FROM patients x WHERE x.id = e.patient_id OFFSET 0) p
    WHERE e.status = 'active' AND NOT e.backfill
      AND (cardinality(@words::text[]) > 0 AND NOT EXISTS (SELECT FROM unnest(@words::text[]) word WHERE position(lower(word) IN lower(p.name)) = 0)
           OR e.ward = ANY (@spellings::text[]) AND lower(e.bed) = lower(@bed::text))
)
SELECT e.id AS encounter_id, e.status, e.ward, e.bed, p.mrn, p.name, p.birth_date
FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE e.id = ANY (ARRAY(SELECT found.id FROM found))
ORDER BY upper(p.mrn) <> upper(@text::text), p.name, e.id LIMIT @row_limit;
