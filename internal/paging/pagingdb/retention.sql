-- name: DeleteCallsOfSubjects :exec
WITH ended AS (
    SELECT e.id FROM episodes e WHERE e.subject_id = ANY (@subject_ids::uuid[])
), sent AS (
    DELETE FROM pages WHERE episode_id = ANY (ARRAY(SELECT id FROM ended)) RETURNING id
), deliveries AS (
    DELETE FROM page_deliveries WHERE page_id = ANY (ARRAY(SELECT id FROM sent))
), codes AS (
    DELETE FROM text_codes WHERE page_id = ANY (ARRAY(SELECT id FROM sent))
), notices AS (
    DELETE FROM correction_notices WHERE episode_id = ANY (ARRAY(SELECT id FROM ended))
), gaps AS (
    DELETE FROM rota_gaps WHERE episode_id = ANY (ARRAY(SELECT id FROM ended))
)
DELETE FROM calls WHERE episode_id = ANY (ARRAY(SELECT id FROM ended));
