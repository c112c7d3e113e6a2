-- Entries of one moment go in the order of cause and effect: what a person did, what an alert did, who was paged, how they responded.
-- other_time is the end of a snooze, or when a response happened.
-- Each source gives a page of its own, from an index that orders it by time alone.
-- name: StayTimeline :many
WITH actions AS (
    SELECT d.at, ('1' || lpad(d.id::text, 20, '0'))::text AS place, 'action'::text AS source, d.action AS kind, NULL::uuid AS alert_id, d.actor,
           ''::text AS grade, ''::text AS what, d.detail AS note, NULL::timestamptz AS other_time, 0 AS step, d.id AS audit_id
    FROM timeline_actions d WHERE d.encounter_id = @encounter_id::uuid AND d.action <> 'treatment.record'
), changes AS (
    SELECT CASE WHEN h.historical THEN h.onset_at ELSE h.at END AS at, '2' || lpad(h.id::text, 20, '0') AS place,
           CASE WHEN h.historical THEN 'history' ELSE 'alert' END AS source, h.kind, h.alert_id, h.actor,
           h.severity, h.explanation ->> 'summary' AS what, h.note, h.snoozed_until, 0 AS step, 0 AS audit_id
    FROM alert_history h
    WHERE h.subject_id = @encounter_id AND NOT (h.historical AND h.kind IN ('eased', 'resolved'))
), paged AS (
    SELECT g.created_at AS at, '3' || lpad(g.call::text, 10, '0') || replace(g.id::text, '-', '') AS place, 'page' AS source, g.kind,
           (SELECT s.alert_id FROM page_requests s WHERE s.episode_id = g.episode_id AND s.number = g.page_request) AS alert_id, '' AS actor,
           g.status, g.recipient, g.person, NULL::timestamptz AS other_time, g.step, 0 AS audit_id
    FROM pages g WHERE g.encounter_id = @encounter_id
), responded AS (
    SELECT r.recorded_at AS at, '4' || replace(r.id::text, '-', '') AS place,
           CASE WHEN r.withdraws IS NULL THEN 'response' ELSE 'withdrawal' END AS source, r.step AS kind, NULL::uuid AS alert_id, r.actor,
           coalesce((SELECT 'withdrawn' FROM responses w WHERE w.withdraws = r.id), '') AS grade, r.choice, r.note, r.at AS other_time, 0 AS step, 0 AS audit_id
    FROM responses r WHERE r.encounter_id = @encounter_id
), entries AS (
    (SELECT * FROM actions a WHERE a.at >= @after_time::timestamptz AND (a.at, a.place) > (@after_time, @after_place::text)
     ORDER BY CASE WHEN @newest_first::boolean THEN a.at END DESC, a.at FETCH FIRST (@row_limit) ROWS WITH TIES)
    UNION ALL
    (SELECT * FROM changes c WHERE c.at >= @after_time AND (c.at, c.place) > (@after_time, @after_place)
     ORDER BY CASE WHEN @newest_first THEN c.at END DESC, c.at FETCH FIRST (@row_limit) ROWS WITH TIES)
    UNION ALL
    (SELECT * FROM paged p WHERE p.at >= @after_time AND (p.at, p.place) > (@after_time, @after_place)
     ORDER BY CASE WHEN @newest_first THEN p.at END DESC, p.at FETCH FIRST (@row_limit) ROWS WITH TIES)
    UNION ALL
    (SELECT * FROM responded s WHERE s.at >= @after_time AND (s.at, s.place) > (@after_time, @after_place)
     ORDER BY CASE WHEN @newest_first THEN s.at END DESC, s.at FETCH FIRST (@row_limit) ROWS WITH TIES)
)
SELECT * FROM entries
ORDER BY CASE WHEN @newest_first THEN at END DESC, CASE WHEN @newest_first THEN place END DESC, at, place
LIMIT @row_limit;

-- The last few things of each stay that the next shift should hear of, in the columns of StayTimeline.
-- A hand-over lists the alerts that have not ended, so their raising would only say the same again.
-- name: StayNews :many
SELECT stay.id::uuid AS encounter_id, news.* FROM unnest(@encounter_ids::uuid[]) AS stay (id),
LATERAL (
    SELECT d.at, ('1' || lpad(d.id::text, 20, '0'))::text AS place, 'action'::text AS source, d.action AS kind, NULL::uuid AS alert_id, d.actor,
           ''::text AS grade, ''::text AS what, d.detail AS note, NULL::timestamptz AS other_time, d.id AS audit_id
    FROM timeline_actions d WHERE d.encounter_id = stay.id AND d.at >= @since::timestamptz AND d.action = ANY (@actions::text[])
    UNION ALL
    SELECT h.at, '2' || lpad(h.id::text, 20, '0'), 'alert', h.kind, h.alert_id, h.actor, h.severity, h.explanation ->> 'summary', h.note, h.snoozed_until, 0
    FROM alert_history h
    WHERE h.subject_id = stay.id AND CASE WHEN h.historical THEN h.onset_at ELSE h.at END >= @since::timestamptz
      AND NOT (h.historical AND h.kind IN ('eased', 'resolved')) AND NOT h.historical
      AND (h.kind = ANY (@changes::text[]) AND (h.pages OR h.severity <> 'warning') OR h.note <> '' AND h.actor <> '' AND NOT h.asks)
      AND (h.kind <> 'raised' OR (SELECT a.ended_at FROM alerts a WHERE a.id = h.alert_id) IS NOT NULL)
    ORDER BY 1 DESC, 2 DESC LIMIT @each::integer) news
ORDER BY news.at, news.place;

-- name: SettingsChanges :many
SELECT id FROM timeline_actions WHERE encounter_id = @encounter_id::uuid AND action = 'encounter.settings_changed' ORDER BY id DESC;
