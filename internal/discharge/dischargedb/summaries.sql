-- name: InsertSummary :one
INSERT INTO discharge_summaries (encounter_id, version, status, content, notes, edited_by, chart_seq, bundle_changes, response_changes, created_at, changed_at, remind_at)
VALUES (@encounter_id, @version, 'draft', @content, @notes, @edited_by, @chart_seq, @bundle_changes, @response_changes, @now, @now, @remind_at) RETURNING *;

-- name: SaveSummary :exec
UPDATE discharge_summaries
SET status = $3, chart_seq = $4, bundle_changes = $5, changed_at = $6, remind_at = $7, signed_at = $8, signed_by = $9, response_changes = $10
WHERE encounter_id = $1 AND version = $2;

-- Version 0 asks for the latest.
-- name: GetSummary :one
SELECT * FROM discharge_summaries WHERE encounter_id = @encounter_id AND @version::integer IN (0, version) ORDER BY version DESC LIMIT 1;

-- name: UnpublishedSummaries :many
SELECT version, status FROM discharge_summaries WHERE encounter_id = $1 AND published_status <> status ORDER BY version;

-- name: MarkSummaryPublished :exec
UPDATE discharge_summaries SET published_status = $3 WHERE encounter_id = $1 AND version = $2;

-- OFFSET 0 has each draft look up its stay. A join could be planned to walk through all the older stays first.
-- name: ListDraftSummaries :many
SELECT s.encounter_id, s.version, s.created_at, e.ward, e.discharged_at, p.mrn, p.name
FROM discharge_summaries s,
LATERAL (SELECT x.patient_id, x.ward, x.discharged_at FROM encounters x WHERE x.id = s.encounter_id OFFSET 0) e,
LATERAL (SELECT y.mrn, y.name FROM patients y WHERE y.id = e.patient_id OFFSET 0) p
WHERE s.status = 'draft' AND s.encounter_id > @after
  AND (@ward::text = '' OR e.ward = @ward OR cardinality(@formerly::text[]) > 0 AND e.ward = ANY (@formerly))
  AND (@wards::text[] IS NULL OR e.ward = ANY (@wards) OR s.encounter_id = ANY (@also::uuid[]))
ORDER BY s.encounter_id LIMIT @row_limit;

-- The stays that have, or should have, a summary.
-- name: StaysWithSummaryWork :many
SELECT e.id, e.discharged_at FROM encounters e
WHERE e.id = ANY(@encounter_ids::uuid[])
  AND CASE WHEN e.status = 'discharged' THEN NOT e.backfill OR e.last_heard_at IS NOT NULL
           ELSE EXISTS (SELECT FROM discharge_summaries s WHERE s.encounter_id = e.id AND s.status IN ('draft', 'signed')) END;

-- Counts the changes in a span that are only what a monitor measured after the discharge.
-- name: CountSetsMonitoredAfter :one
SELECT count(*) FROM (
    SELECT seq FROM observations WHERE encounter_id = @encounter_id AND seq > @after_seq AND seq <= @through_seq
    GROUP BY seq HAVING bool_and(source = 'monitor' AND replaces IS NULL AND effective_at > @discharged_at::timestamptz)
) sets;

-- name: BundlesOfEncounter :many
SELECT * FROM sepsis_bundles WHERE encounter_id = $1 ORDER BY id;

-- name: CountResponseChanges :one
SELECT response_changes(@encounter_id::uuid)::bigint;

-- The steps that stand, and the notes that came with answers, in the order in which they happened.
-- name: ResponseOfStay :many
SELECT told.at, told.actor, told.step, told.choice, told.note FROM (
    SELECT r.at, r.actor, r.step, r.choice, r.note, r.id::text AS place FROM response_steps r WHERE r.encounter_id = @encounter_id AND NOT r.withdrawn
    UNION ALL
    SELECT n.at, n.actor, 'note', '', n.note, lpad(n.id::text, 20, '0') FROM answer_notes n WHERE n.subject_id = @encounter_id
) told ORDER BY told.at, told.place;

-- name: MovesOfEncounter :many
SELECT at, ward, bed FROM encounter_moves WHERE encounter_id = $1 ORDER BY seq;

-- Each time that an alert asked for an answer or, in history, was raised or got worse. An answer that is absent is at Go's zero time.
-- name: AsksOfStay :many
SELECT h.alert_id, h.kind, h.at, h.onset_at, h.severity, (h.explanation ->> 'summary')::text AS summary, h.pages, a.rule, a.historical, a.end_reason,
       coalesce(answer.at, '0001-01-01Z')::timestamptz AS answered_at, coalesce(answer.actor, '')::text AS answered_by,
       coalesce((SELECT c.explanation ->> 'summary' FROM alert_history c
                 WHERE c.alert_id = h.alert_id AND c.id > h.id AND c.kind = 'corrected'
                   AND NOT EXISTS (SELECT FROM alert_history w WHERE w.alert_id = h.alert_id AND w.kind = 'worsened' AND w.id > h.id AND w.id < c.id)
                 ORDER BY c.id DESC LIMIT 1), '')::text AS corrected_to
FROM alerts a JOIN alert_history h ON h.alert_id = a.id
LEFT JOIN LATERAL (SELECT x.at, x.actor FROM alert_answers x WHERE x.ask_id = h.id LIMIT 1) answer ON true
WHERE a.subject_id = @encounter_id AND a.status <> 'retracted' AND a.onset_at <= @until AND (h.asks OR h.kind IN ('raised', 'worsened'))
ORDER BY h.onset_at, h.id;

-- name: LastReadingsOfStay :many
SELECT DISTINCT ON (measure) * FROM observations
WHERE encounter_id = @encounter_id AND status = 'current' AND flag <> 'implausible' AND code NOT IN ('refused', 'not_measurable')
  AND (source <> 'monitor' OR effective_at <= @discharged_at::timestamptz)
ORDER BY measure, effective_at DESC, seq DESC, id;

-- GCS alone is worse when it is lower. Of equal scores, the first counts.
-- name: PeakScores :many
SELECT * FROM explained_scores peak WHERE peak.encounter_id = @encounter_id AND (peak.name, peak.at) IN (
    SELECT DISTINCT ON (s.name) s.name, s.at FROM scores s WHERE s.encounter_id = @encounter_id AND s.at <= @until AND s.total IS NOT NULL
    ORDER BY s.name, CASE s.name WHEN 'gcs' THEN s.total ELSE -s.total END, s.at);

-- name: LastScores :many
SELECT * FROM explained_scores last WHERE last.encounter_id = @encounter_id AND (last.name, last.at) IN (
    SELECT s.name, max(s.at) FROM scores s WHERE s.encounter_id = @encounter_id AND s.at <= @until GROUP BY s.name);

-- Keeps the highest score of each slice of the stay, so that thinning loses no peak.
-- name: ScoreCourse :many
SELECT DISTINCT ON (slice) at, total::integer AS total, complete FROM (
    SELECT at, total, complete,
           floor(extract(epoch FROM at - min(at) OVER ()) * sqlc.arg(slices)::integer / (extract(epoch FROM max(at) OVER () - min(at) OVER ()) + 0.001)) AS slice
    FROM scores WHERE encounter_id = @encounter_id AND name = @name AND at <= @until AND total IS NOT NULL
) sliced
ORDER BY slice, total DESC, at;

-- name: NoteReminder :exec
INSERT INTO summary_reminders (subject_id, encounter_id) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: DraftsToRemindOf :many
SELECT encounter_id FROM discharge_summaries WHERE status = 'draft' AND remind_at <= $1 ORDER BY remind_at;

-- Drafts, and the stays that may have moved on since their summary. Of the stays that have ended, it looks only at those that
-- ended, or were entered, lately. OFFSET 0 has each look up its own rows.
-- name: UnsettledSummaries :many
WITH watched AS (
    SELECT d.encounter_id AS id FROM discharge_summaries d WHERE d.status = 'draft'
    UNION SELECT u.encounter_id FROM discharge_summaries u WHERE u.published_status <> u.status
    UNION SELECT a.id FROM encounters a WHERE a.status = 'active'
    UNION SELECT r.id FROM encounters r WHERE r.status <> 'active' AND coalesce(r.discharged_at, r.admitted_at) > @since::timestamptz
    UNION SELECT n.id FROM encounters n WHERE n.status = 'discharged' AND n.id > @first_id::uuid AND (NOT n.backfill OR n.last_heard_at IS NOT NULL)
), standing AS (
    SELECT e.id, coalesce(s.status, '')::text AS status,
           EXISTS (SELECT FROM discharge_summaries p WHERE p.encounter_id = e.id AND p.published_status <> p.status OFFSET 0) AS unpublished,
           (CASE WHEN s.status IN ('draft', 'signed')
                 THEN e.status <> 'discharged' OR e.seq > s.chart_seq OR (s.status = 'draft' AND s.remind_at <= now())
                      OR s.bundle_changes <> (SELECT coalesce(sum(b.version), 0) FROM sepsis_bundles b WHERE b.encounter_id = e.id)
                      OR s.response_changes <> response_changes(e.id)
                 ELSE e.status = 'discharged' AND (NOT e.backfill OR e.last_heard_at IS NOT NULL) END)::boolean AS changed
    FROM watched w
    CROSS JOIN LATERAL (SELECT x.id, x.status, x.seq, x.backfill, x.last_heard_at FROM encounters x WHERE x.id = w.id OFFSET 0) e
    LEFT JOIN LATERAL (SELECT y.status, y.chart_seq, y.bundle_changes, y.response_changes, y.remind_at FROM discharge_summaries y
                       WHERE y.encounter_id = e.id ORDER BY y.version DESC LIMIT 1) s ON true
)
SELECT id, unpublished, changed FROM standing WHERE status = 'draft' OR unpublished OR changed;
