-- Entries of one moment go in the order of cause and effect: what a person did, what an alert did, who was paged.
-- Each change of settings stores one version and one audit entry. settings_version pairs them, and counts from the admission's 0.
-- name: StayTimeline :many
WITH entries AS (
    SELECT d.at, ('1' || lpad(d.id::text, 20, '0'))::text AS place, 'action'::text AS source, d.action AS kind, NULL::uuid AS alert_id, d.actor,
           ''::text AS grade, ''::text AS what, d.detail AS note, NULL::timestamptz AS snoozed_until, 0 AS step,
           ((SELECT count(*) FROM encounter_settings v WHERE v.encounter_id = @encounter_id::uuid)
               - row_number() OVER (PARTITION BY d.action ORDER BY d.id DESC))::integer AS settings_version
    FROM audit_entries d
    WHERE d.encounter_id = @encounter_id::uuid AND d.action NOT LIKE '%.read' AND d.action <> 'observation.record'
      AND split_part(d.action, '.', 1) NOT IN ('alert', 'page', 'episode', 'case') AND d.action <> 'summary.publish'
    UNION ALL
    SELECT CASE WHEN a.historical THEN h.onset_at ELSE h.at END, '2' || lpad(h.id::text, 20, '0'), CASE WHEN a.historical THEN 'history' ELSE 'alert' END,
           h.kind, h.alert_id, h.actor, h.severity, h.explanation ->> 'summary', h.note, h.snoozed_until, 0, 0
    FROM alert_history h JOIN alerts a ON a.id = h.alert_id
    WHERE h.subject_id = @encounter_id AND NOT (a.historical AND h.kind IN ('eased', 'resolved'))
    UNION ALL
    SELECT g.created_at, '3' || lpad(g.call::text, 10, '0') || replace(g.id::text, '-', ''), 'page', g.kind, s.alert_id, '', g.status, g.recipient, g.person, NULL, g.step, 0
    FROM pages g LEFT JOIN page_requests s ON s.episode_id = g.episode_id AND s.number = g.page_request WHERE g.encounter_id = @encounter_id
)
SELECT * FROM entries WHERE (at, place) > (@after_time::timestamptz, @after_place::text)
ORDER BY CASE WHEN @newest_first::boolean THEN at END DESC, CASE WHEN @newest_first THEN place END DESC, at, place
LIMIT @row_limit;
