-- name: DeleteRoundsOfStay :exec
WITH completed AS (
    DELETE FROM completed_rounds WHERE completed_rounds.encounter_id = @encounter_id
)
DELETE FROM observation_rounds WHERE observation_rounds.encounter_id = @encounter_id;
