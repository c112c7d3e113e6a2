-- name: DeleteBundlesOfStay :exec
DELETE FROM sepsis_bundles WHERE encounter_id = $1;
