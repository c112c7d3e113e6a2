-- name: DeleteCasesOfStay :exec
WITH edits AS (
    DELETE FROM case_corrections WHERE case_id = ANY (ARRAY(SELECT c.id FROM cases c WHERE c.encounter_id = @encounter_id::uuid))
)
DELETE FROM cases WHERE cases.encounter_id = @encounter_id::uuid;
