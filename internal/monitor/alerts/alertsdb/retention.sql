-- name: DeleteAlertsOfSubjects :exec
WITH history AS (
    DELETE FROM alert_history WHERE alert_history.subject_id = ANY (@subject_ids::uuid[])
), raised AS (
    DELETE FROM alerts WHERE alerts.subject_id = ANY (@subject_ids::uuid[])
), requests AS (
    DELETE FROM page_requests WHERE episode_id = ANY (ARRAY(SELECT e.id FROM episodes e WHERE e.subject_id = ANY (@subject_ids::uuid[])))
)
DELETE FROM episodes WHERE episodes.subject_id = ANY (@subject_ids::uuid[]);
