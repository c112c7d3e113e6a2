-- name: SearchFlags :many
SELECT found.id FROM (SELECT DISTINCT unnest(@encounters::uuid[]) AS id) stay, LATERAL (
SELECT a.id FROM alerts a
WHERE a.subject_id = stay.id AND a.id > @after AND a.encounter_id IS NOT NULL
  AND (@rules::text[] IS NULL OR a.rule = ANY (@rules::text[])) AND a.severity = ANY (@severities::text[])
  AND CASE WHEN a.status = 'retracted' OR (SELECT e.status FROM encounters e WHERE e.id = a.encounter_id) = 'cancelled' THEN 'entered-in-error'
           WHEN a.ended_at IS NOT NULL OR a.historical THEN 'inactive' ELSE 'active' END
      = ANY (@statuses::text[])
ORDER BY a.id LIMIT @row_limit) found
ORDER BY found.id LIMIT @row_limit;

-- The span must begin, or end, at the cursor's time. The last two conditions let a search of few alerts start from those.
-- name: FlagsUpdated :many
SELECT u.alert_id AS id, u.updated_at FROM alert_updates u, LATERAL (
SELECT a.id FROM alerts a
WHERE a.id = u.alert_id AND a.encounter_id IS NOT NULL
  AND (@rules::text[] IS NULL OR a.rule = ANY (@rules::text[])) AND a.severity = ANY (@severities::text[])
  AND CASE WHEN a.status = 'retracted' OR (SELECT e.status FROM encounters e WHERE e.id = a.encounter_id) = 'cancelled' THEN 'entered-in-error'
           WHEN a.ended_at IS NOT NULL OR a.historical THEN 'inactive' ELSE 'active' END
      = ANY (@statuses::text[]) OFFSET 0) wanted
WHERE u.updated_at >= @since::timestamptz AND u.updated_at < @until::timestamptz AND (u.updated_at <> @after_time::timestamptz OR u.alert_id > @after::uuid)
  AND (@encounters::uuid[] IS NULL OR u.alert_id = ANY (ARRAY(SELECT own.id FROM alerts own WHERE own.subject_id = ANY (@encounters::uuid[]))))
  AND (@statuses::text[] <> '{active}' OR u.alert_id = ANY (ARRAY(SELECT live.id FROM alerts live WHERE live.ended_at IS NULL)))
ORDER BY CASE WHEN @newest_first::boolean THEN u.updated_at END DESC, u.updated_at, u.alert_id LIMIT (SELECT @row_limit::integer);

-- name: AlertsByID :many
SELECT sqlc.embed(a), (SELECT u.updated_at FROM alert_updates u WHERE u.alert_id = a.id)::timestamptz AS updated_at
FROM alerts a WHERE a.id = ANY (@ids::uuid[]);
