-- +goose NO TRANSACTION
-- +goose Up
-- Each index is dropped first, because a build that was interrupted leaves one that is invalid.

-- Each filter of a list, followed by the list's order.
DROP INDEX CONCURRENTLY IF EXISTS alerts_by_status;
CREATE INDEX CONCURRENTLY alerts_by_status ON alerts (status, id);
DROP INDEX CONCURRENTLY IF EXISTS alerts_by_ward;
CREATE INDEX CONCURRENTLY alerts_by_ward ON alerts (ward, id);
DROP INDEX CONCURRENTLY IF EXISTS alerts_by_ward_status;
CREATE INDEX CONCURRENTLY alerts_by_ward_status ON alerts (ward, status, id);
DROP INDEX CONCURRENTLY IF EXISTS alerts_by_stay_status;
CREATE INDEX CONCURRENTLY alerts_by_stay_status ON alerts (subject_id, status, id);
DROP INDEX CONCURRENTLY IF EXISTS alerts_by_stay_ward;
CREATE INDEX CONCURRENTLY alerts_by_stay_ward ON alerts (subject_id, ward, id);
DROP INDEX CONCURRENTLY IF EXISTS pages_by_status;
CREATE INDEX CONCURRENTLY pages_by_status ON pages (status, created_at, id);
DROP INDEX CONCURRENTLY IF EXISTS pages_by_ward;
CREATE INDEX CONCURRENTLY pages_by_ward ON pages (ward, created_at, id);
DROP INDEX CONCURRENTLY IF EXISTS pages_by_ward_status;
CREATE INDEX CONCURRENTLY pages_by_ward_status ON pages (ward, status, created_at, id);
DROP INDEX CONCURRENTLY IF EXISTS pages_by_stay_status;
CREATE INDEX CONCURRENTLY pages_by_stay_status ON pages (encounter_id, status, created_at, id);
DROP INDEX CONCURRENTLY IF EXISTS pages_by_stay_ward;
CREATE INDEX CONCURRENTLY pages_by_stay_ward ON pages (encounter_id, ward, created_at, id);
DROP INDEX CONCURRENTLY IF EXISTS encounters_by_status;
CREATE INDEX CONCURRENTLY encounters_by_status ON encounters (status, id);
DROP INDEX CONCURRENTLY IF EXISTS encounters_by_ward;
CREATE INDEX CONCURRENTLY encounters_by_ward ON encounters (ward, id);
DROP INDEX CONCURRENTLY IF EXISTS encounters_by_ward_status;
CREATE INDEX CONCURRENTLY encounters_by_ward_status ON encounters (ward, status, id);
DROP INDEX CONCURRENTLY IF EXISTS inbound_messages_by_sender;
CREATE INDEX CONCURRENTLY inbound_messages_by_sender ON inbound_messages (sender, id);
DROP INDEX CONCURRENTLY IF EXISTS inbound_messages_unsettled_by_sender;
CREATE INDEX CONCURRENTLY inbound_messages_unsettled_by_sender ON inbound_messages (sender, status, id) WHERE status <> 'applied';
DROP INDEX CONCURRENTLY IF EXISTS cases_by_kind;
CREATE INDEX CONCURRENTLY cases_by_kind ON cases (consumer_group, topic, cause_code, status, number);
DROP INDEX CONCURRENTLY IF EXISTS cases_by_encounter;
CREATE INDEX CONCURRENTLY cases_by_encounter ON cases (encounter_id, number) WHERE encounter_id IS NOT NULL;
DROP INDEX CONCURRENTLY IF EXISTS reports_by_time;
CREATE INDEX CONCURRENTLY reports_by_time ON reports (created_at, id);
DROP INDEX CONCURRENTLY IF EXISTS reports_by_facility;
CREATE INDEX CONCURRENTLY reports_by_facility ON reports (facility_id, created_at, id);
DROP INDEX CONCURRENTLY IF EXISTS acquisition_log_by_facility;
CREATE INDEX CONCURRENTLY acquisition_log_by_facility ON acquisition_log (facility_id, id);
DROP INDEX CONCURRENTLY IF EXISTS acquisition_log_by_status;
CREATE INDEX CONCURRENTLY acquisition_log_by_status ON acquisition_log (facility_id, status, id);
DROP INDEX CONCURRENTLY IF EXISTS acquisition_log_by_patient;
CREATE INDEX CONCURRENTLY acquisition_log_by_patient ON acquisition_log (facility_id, patient_id, id);
DROP INDEX CONCURRENTLY IF EXISTS report_audit_by_facility;
CREATE INDEX CONCURRENTLY report_audit_by_facility ON report_audit (facility_id, number);

-- Every set of readings has an audit entry. These order entries only by blocks of 2,048 ids, so that those of one block share a key,
-- which Postgres stores once.
DROP INDEX CONCURRENTLY IF EXISTS audit_entries_by_actor;
CREATE INDEX CONCURRENTLY audit_entries_by_actor ON audit_entries (actor, (id >> 11));
DROP INDEX CONCURRENTLY IF EXISTS audit_entries_by_encounter;
CREATE INDEX CONCURRENTLY audit_entries_by_encounter ON audit_entries (encounter_id, (id >> 11), actor) WHERE encounter_id IS NOT NULL;

-- The entries that a stay's timeline shows.
DROP INDEX CONCURRENTLY IF EXISTS audit_entries_timeline;
CREATE INDEX CONCURRENTLY audit_entries_timeline ON audit_entries (encounter_id, at)
WHERE encounter_id IS NOT NULL AND action NOT LIKE '%.read' AND action NOT IN ('observation.record', 'summary.publish')
  AND split_part(action, '.', 1) NOT IN ('alert', 'page', 'episode', 'case');

-- What overlaps a period or a moment.
DROP INDEX CONCURRENTLY IF EXISTS rota_overrides_by_period;
CREATE INDEX CONCURRENTLY rota_overrides_by_period ON rota_overrides USING gist (tstzrange(starts_at, ends_at));
DROP INDEX CONCURRENTLY IF EXISTS encounters_by_period;
CREATE INDEX CONCURRENTLY encounters_by_period ON encounters USING gist (tstzrange(least(admitted_at, discharged_at), discharged_at, '[]'))
WHERE status <> 'cancelled';

-- The beginnings of each word of a name, in lower case, from the shortest that is asked for up to 12 characters.
CREATE OR REPLACE FUNCTION word_starts(name text, shortest integer) RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT left(word, size)
             FROM unnest(string_to_array(lower(name), ' ')) word, generate_series(least(shortest, length(word)), least(12, length(word))) size
             WHERE word <> '');
DROP INDEX CONCURRENTLY IF EXISTS patients_by_name;
CREATE INDEX CONCURRENTLY patients_by_name ON patients USING gin (word_starts(name, 1)) WITH (fastupdate = off);
