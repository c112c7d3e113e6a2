-- +goose Up
-- An alert asks for an answer at a version, and under a summons if it pages.
ALTER TABLE alerts
    ADD COLUMN audience      text NOT NULL DEFAULT 'ward',
    ADD COLUMN asked_version bigint NOT NULL DEFAULT 0,
    ADD COLUMN summons       integer NOT NULL DEFAULT 0,
    ADD COLUMN joined_later  boolean NOT NULL DEFAULT false,
    ADD COLUMN silenced      boolean NOT NULL DEFAULT false;

-- Each concern is an alert of its own.
DROP INDEX alerts_one_open;
CREATE UNIQUE INDEX alerts_one_open ON alerts (subject_id, rule, historical) WHERE ended_at IS NULL AND rule <> 'staff_concern';
CREATE INDEX alerts_current ON alerts (subject_id) WHERE ended_at IS NULL;

-- A person has asked that the call with this number go a step up.
ALTER TABLE episodes ADD COLUMN escalated_call integer NOT NULL DEFAULT 0, ADD COLUMN escalated_at timestamptz;

-- shown is the alerts, with their versions, that the page listed when it was first composed.
ALTER TABLE pages
    ADD COLUMN shown           jsonb NOT NULL DEFAULT '[]',
    ADD COLUMN acknowledged_at timestamptz,
    ADD COLUMN acknowledged_by text NOT NULL DEFAULT '';

-- One row for each change to an alert, with what the alert then said.
CREATE TABLE alert_history (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    alert_id      uuid NOT NULL,
    subject_id    uuid NOT NULL,
    version       bigint NOT NULL,
    at            timestamptz NOT NULL,
    -- The clinical time of the finding that made the change; otherwise the same as at.
    onset_at      timestamptz NOT NULL,
    kind          text NOT NULL,
    ward          text NOT NULL,
    severity      text NOT NULL,
    explanation   json NOT NULL,
    pages         boolean NOT NULL,
    asks          boolean NOT NULL,
    -- Of an answer, the version that the person was shown; otherwise 0.
    seen_version  bigint NOT NULL,
    actor         text NOT NULL,
    note          text NOT NULL,
    snoozed_until timestamptz
);
CREATE INDEX alert_history_alert ON alert_history (alert_id, id);
CREATE INDEX alert_history_subject ON alert_history (subject_id, id);
CREATE INDEX alert_history_asks ON alert_history (onset_at) WHERE asks;

-- +goose StatementBegin
CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd
CREATE TRIGGER alert_history_append_only BEFORE UPDATE OR DELETE ON alert_history FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();

-- An ask is answered by the first person who was shown it, or a later one.
CREATE VIEW alert_answers AS
SELECT ask.id AS ask_id, answer.at, answer.actor
FROM alert_history ask
CROSS JOIN LATERAL (SELECT h.at, h.actor FROM alert_history h
                    WHERE h.alert_id = ask.alert_id AND h.id > ask.id AND h.seen_version >= ask.version ORDER BY h.id LIMIT 1) answer
WHERE ask.asks;

-- The rest carries over the alerts that exist.

-- An episode that is escalating must have an unanswered alert to go on doing so.
UPDATE alerts SET status = 'open', version = version + 1 WHERE id IN (
    SELECT DISTINCT ON (e.id) a.id FROM episodes e JOIN alerts a ON a.episode_id = e.id AND a.pages
    WHERE e.closed_at IS NULL AND e.answered < e.last_summons
      AND NOT EXISTS (SELECT FROM alerts o WHERE o.subject_id = e.subject_id AND o.pages AND o.status = 'open')
    ORDER BY e.id, array_position(ARRAY['critical', 'urgent', 'warning'], a.severity), a.id);

UPDATE alerts a
SET asked_version = a.version,
    silenced = NOT a.pages AND NOT a.historical AND a.ended_at IS NULL
        AND EXISTS (SELECT FROM encounters e WHERE e.id = a.encounter_id AND e.comfort_care),
    audience = coalesce((SELECT e.audience FROM episodes e WHERE e.id = a.episode_id), CASE
        WHEN a.raiser = 'self-watch' OR a.rule = 'merge_disputed' THEN 'operator'
        WHEN a.raiser = 'inbox' THEN 'stray_result'
        ELSE 'ward' END),
    summons = coalesce(greatest(
        (SELECT max(s.number) FROM summonses s WHERE s.episode_id = a.episode_id
           AND (s.alert_id = a.id OR s.set_at IN (a.onset_at, (a.explanation ->> 'at')::timestamptz))),
        (SELECT least(e.answered + 1, e.last_summons) FROM episodes e WHERE e.id = a.episode_id AND a.status = 'open')), 0);

-- +goose StatementBegin
DO $$
BEGIN
CREATE TEMPORARY TABLE deeds ON COMMIT DROP AS
SELECT at, actor, action, encounter_id, detail, substr(detail, 44) AS reason,
       substring(detail FROM '^(?:alert|page) ([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})')::uuid AS target
FROM audit_entries WHERE action IN ('alert.acknowledge', 'alert.snooze', 'alert.concern', 'page.acknowledge', 'page.decline');
CREATE INDEX ON deeds (target);
CREATE INDEX ON deeds (at);
ANALYZE deeds;

-- An alert asked when it was raised, when it summoned someone or joined a summons, and if it was left open after an answer.
CREATE TEMPORARY TABLE asks ON COMMIT DROP AS
WITH summoned AS (
    SELECT a.id AS alert_id, s.created_at AS at, s.set_at AS onset_at, s.reason, CASE WHEN s.alert_id = a.id THEN s.severity END AS severity
    FROM alerts a JOIN episodes e ON e.subject_id = a.subject_id JOIN summonses s ON s.episode_id = e.id
    WHERE s.alert_id = a.id OR e.id = a.episode_id AND s.set_at = (a.explanation ->> 'at')::timestamptz AND s.set_at > a.onset_at
), known AS (
    SELECT a.id AS alert_id, a.created_at AS at, a.onset_at, 'raised' AS kind,
           (SELECT max(s.severity) FROM episodes e JOIN summonses s ON s.episode_id = e.id
            WHERE e.id = a.episode_id AND s.alert_id = a.id AND s.set_at = a.onset_at AND s.created_at = a.created_at) AS severity,
           a.episode_id IS NOT NULL AND EXISTS (
               SELECT FROM summonses s WHERE s.episode_id = a.episode_id AND (s.set_at = a.onset_at OR s.created_at = a.created_at)) AS pages
    FROM alerts a
    UNION ALL
    SELECT s.alert_id, s.at, s.onset_at, CASE s.reason WHEN 'worse' THEN 'worsened' ELSE 'persisted' END, s.severity, true
    FROM summoned s JOIN alerts a ON a.id = s.alert_id WHERE s.at > a.created_at
), every AS (
    SELECT * FROM known
    UNION ALL
    SELECT a.id, again.at, again.at, 'persisted', NULL, a.pages
    FROM alerts a CROSS JOIN LATERAL (SELECT coalesce(
        (SELECT min(s.created_at) FROM summonses s WHERE s.episode_id = a.episode_id AND s.created_at > a.acknowledged_at),
        greatest(a.acknowledged_at + interval '1 microsecond', (a.explanation ->> 'at')::timestamptz)) AS at) again
    WHERE a.status = 'open' AND a.acknowledged_at IS NOT NULL
      AND NOT EXISTS (SELECT FROM known k WHERE k.alert_id = a.id AND k.at > a.acknowledged_at)
)
SELECT every.*, row_number() OVER in_order AS version, lead(every.at, 1, 'infinity') OVER in_order AS until,
       every.onset_at >= (a.explanation ->> 'at')::timestamptz
           AND coalesce(every.severity, a.severity) = a.severity AS says_the_same
FROM every JOIN alerts a ON a.id = every.alert_id
WINDOW in_order AS (PARTITION BY every.alert_id ORDER BY every.at, every.onset_at);
CREATE INDEX ON asks (alert_id);
ANALYZE asks;

-- Only an alert's last words were kept, and a concern's in the audit trail. Words that are lost are said to be.
CREATE TEMPORARY TABLE said ON COMMIT DROP AS
SELECT k.alert_id, k.at, k.onset_at, k.kind, k.pages, k.version, k.until, coalesce(concern.actor, '') AS actor,
       coalesce(k.severity, CASE WHEN k.says_the_same THEN a.severity END, '') AS severity,
       CASE WHEN k.says_the_same THEN a.explanation ELSE json_build_object('at', k.onset_at, 'readings', '[]'::json, 'summary', coalesce(
           'Staff concern: ' || concern.detail,
           replace(replace(a.rule, 'news2', 'NEWS2'), '_', ' ') || ' alert, whose words at the time were not kept' || CASE
               WHEN EXISTS (SELECT FROM asks l WHERE l.alert_id = a.id AND l.says_the_same) THEN ''
               ELSE '. It later read: ' || (a.explanation ->> 'summary') END)) END AS explanation
FROM asks k JOIN alerts a ON a.id = k.alert_id
LEFT JOIN LATERAL (SELECT * FROM deeds d WHERE a.rule = 'staff_concern' AND d.action = 'alert.concern'
                   AND d.at = k.at AND d.encounter_id = a.encounter_id LIMIT 1) concern ON true;
CREATE INDEX ON said (alert_id);
ANALYZE said;

INSERT INTO alert_history (alert_id, subject_id, version, at, onset_at, kind, ward, severity, explanation, pages, asks, seen_version, actor, note, snoozed_until)
SELECT a.id, a.subject_id, k.version, change.at, change.onset_at, change.kind, a.ward,
       CASE WHEN change.place = 5 THEN a.severity ELSE k.severity END,
       CASE WHEN change.place = 5 THEN a.explanation ELSE k.explanation END,
       k.pages AND change.place < 5, change.place = 1 AND NOT a.historical, CASE WHEN change.place = 2 THEN k.version ELSE 0 END,
       change.actor, change.note, change.snoozed_until
FROM said k JOIN alerts a ON a.id = k.alert_id
CROSS JOIN LATERAL (
    SELECT 1 AS place, k.at, k.onset_at, k.kind, k.actor, '' AS note, NULL::timestamptz AS snoozed_until
    UNION ALL
    (SELECT 2, answer.at, answer.at, 'acknowledged', answer.actor, '', NULL FROM (
        SELECT a.acknowledged_at AS at, a.acknowledged_by AS actor
        UNION ALL
        SELECT a.first_acknowledged_at, coalesce((
            SELECT min(d.actor) FROM deeds d WHERE d.at = a.first_acknowledged_at AND d.encounter_id IS NOT DISTINCT FROM a.encounter_id), '')
        UNION ALL
        SELECT d.at, d.actor FROM deeds d WHERE d.target = a.id AND d.at <= a.acknowledged_at
        UNION ALL
        SELECT d.at, d.actor FROM pages p JOIN deeds d ON d.target = p.id AND d.action = 'page.acknowledge'
        WHERE p.episode_id = a.episode_id AND p.created_at >= k.at AND d.at <= a.acknowledged_at
     ) answer WHERE answer.at >= k.at AND answer.at < k.until ORDER BY answer.at, answer.actor = '' LIMIT 1)
    UNION ALL
    SELECT 3, d.at, d.at, 'snoozed', d.actor, d.reason,
           CASE WHEN NOT EXISTS (SELECT FROM deeds l WHERE l.target = a.id AND l.action = d.action AND l.at > d.at) THEN a.snoozed_until END
    FROM deeds d WHERE d.target = a.id AND d.action = 'alert.snooze' AND d.at >= k.at AND d.at < k.until
    UNION ALL
    SELECT 4, p.declined_at, p.declined_at, 'page_declined', p.declined_by,
           coalesce((SELECT min(substr(d.detail, 43)) FROM deeds d WHERE d.target = p.id AND d.at = p.declined_at), ''), NULL
    FROM pages p JOIN summonses s ON s.episode_id = p.episode_id AND s.number = p.summons
    WHERE p.episode_id = a.episode_id AND s.alert_id = a.id AND p.declined_at >= k.at AND p.declined_at < k.until
    UNION ALL
    SELECT 5, a.ended_at, a.ended_at, CASE a.status WHEN 'retracted' THEN 'retracted' ELSE 'resolved' END, a.ended_by, a.end_reason, NULL
    WHERE a.ended_at IS NOT NULL AND k.until = 'infinity'
) change
ORDER BY a.id, k.version, change.at, change.place;
END $$;
-- +goose StatementEnd

ALTER TABLE alerts DROP COLUMN first_acknowledged_at;
