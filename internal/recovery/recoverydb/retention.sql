-- name: DeleteCasesOfStay :exec
WITH edits AS (
    DELETE FROM case_corrections WHERE case_id = ANY (ARRAY(SELECT c.id FROM cases c WHERE c.encounter_id = @encounter_id::uuid))
)
DELETE FROM cases WHERE cases.encounter_id = @encounter_id::uuid;

-- A case about a stay that is still there is another patient's, whatever it says.
-- name: CasesWithoutStay :many
SELECT c.id, c.number,
       (coalesce(c.key, '') || ' '::bytea || coalesce(c.value, '') || convert_to(concat_ws(' ', '', c.encounter_id, c.cause, c.reason), 'UTF8') || coalesce((
           SELECT string_agg(' '::bytea || coalesce(e.key, '') || ' '::bytea || coalesce(e.value, '') || convert_to(' ' || e.reason, 'UTF8'), '')
           FROM case_corrections e WHERE e.case_id = c.id), ''))::bytea AS text
FROM cases c WHERE c.number > @after AND NOT EXISTS (SELECT FROM encounters s WHERE s.id = c.encounter_id)
ORDER BY c.number LIMIT @row_limit;

-- name: DeleteCases :exec
WITH edits AS (
    DELETE FROM case_corrections WHERE case_id = ANY (@ids::uuid[])
)
DELETE FROM cases WHERE cases.id = ANY (@ids::uuid[]);
