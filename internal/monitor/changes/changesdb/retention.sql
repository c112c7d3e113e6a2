-- The table is a short queue, so it needs no index.
-- name: DeleteChangesOfStay :exec
DELETE FROM result_changes WHERE encounter_id = $1;
