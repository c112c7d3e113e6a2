-- +goose Up
-- audit_entries_by_encounter and audit_entries_timeline do the work of these.
DROP INDEX audit_entries_encounter, audit_entries_deeds;

-- What people did to a stay. The condition is that of audit_entries_timeline.
CREATE VIEW timeline_actions AS
SELECT id, at, actor, action, encounter_id, detail FROM audit_entries
WHERE encounter_id IS NOT NULL AND action NOT LIKE '%.read' AND action NOT IN ('observation.record', 'summary.publish')
  AND split_part(action, '.', 1) NOT IN ('alert', 'page', 'episode', 'case');

-- A timeline puts the changes of a historical alert at their clinical time. Its index can only use the row's own columns.
ALTER TABLE alert_history ADD COLUMN historical boolean NOT NULL DEFAULT false;
ALTER TABLE alert_history DISABLE TRIGGER alert_history_append_only;
UPDATE alert_history h SET historical = true FROM alerts a WHERE a.id = h.alert_id AND a.historical;
ALTER TABLE alert_history ENABLE TRIGGER alert_history_append_only;
CREATE INDEX alert_history_timeline ON alert_history (subject_id, (CASE WHEN historical THEN onset_at ELSE at END))
WHERE NOT (historical AND kind IN ('eased', 'resolved'));

CREATE INDEX alerts_continuing ON alerts (continues) WHERE continues IS NOT NULL;
CREATE INDEX held_results_unread ON held_results (held_at) WHERE NOT superseded AND cause IN ('unmapped', 'unreadable');
CREATE INDEX held_results_listed ON held_results (encounter_id, id) WHERE NOT superseded AND cause <> 'flagged';

-- The backstop looks every few seconds for corrections that are untold, and must not count the notices of all that ever were.
ALTER TABLE episodes ADD COLUMN told_corrections integer NOT NULL DEFAULT 0;
UPDATE episodes e SET told_corrections = (SELECT count(*) FROM correction_notices n WHERE n.episode_id = e.id AND n.told) WHERE e.corrections <> '{}';
DROP VIEW corrected_episodes;
CREATE VIEW corrected_episodes AS SELECT id FROM episodes WHERE cardinality(corrections) > told_corrections;
DROP INDEX episodes_corrected;
CREATE INDEX episodes_corrected ON episodes (id) WHERE cardinality(corrections) > told_corrections;
