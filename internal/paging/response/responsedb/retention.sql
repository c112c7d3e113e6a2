-- name: DeleteResponsesOfStay :exec
DELETE FROM responses WHERE encounter_id = $1;
