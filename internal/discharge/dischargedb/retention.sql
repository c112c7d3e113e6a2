-- name: DeleteSummariesOfStay :exec
WITH reminders AS (
    DELETE FROM summary_reminders WHERE summary_reminders.encounter_id = @encounter_id
)
DELETE FROM discharge_summaries WHERE discharge_summaries.encounter_id = @encounter_id;
