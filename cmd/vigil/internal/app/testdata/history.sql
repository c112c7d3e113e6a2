-- A synthetic hospital's past: an admission an hour for vigil.hours, and one stay, vigil.long_stay, that has lasted all that time.
-- Every choice is a hash of the row's age, so a longer history differs only by what came before.
-- A few values occur only at its start or its end, where a walk along the primary key finds them last.

-- The relay has sent everything.
TRUNCATE outbox;

CREATE FUNCTION pg_temp.chance(seed text) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN (hashtext(seed) & 1048575) / 1048576.0;

-- The first choices are the commonest.
CREATE FUNCTION pg_temp.pick(seed text, choices text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN split_part(choices, ' ', 1 + floor(pg_temp.chance(seed) ^ 2.5 * cardinality(string_to_array(choices, ' ')))::integer);

CREATE FUNCTION pg_temp.id(at timestamptz, seed text) RETURNS uuid LANGUAGE sql STABLE
RETURN (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7' || left(md5(seed), 19))::uuid;

CREATE TEMPORARY TABLE hours AS
SELECT n, at, n <= 40 AS recent, n > current_setting('vigil.hours')::integer - 40 AS early,
       pg_temp.id(at, 'stay' || n) AS stay, pg_temp.id(at, 'patient' || n) AS patient,
       CASE WHEN n <= 40 AND n % 2 = 0 THEN 'NEW' ELSE pg_temp.pick('ward' || n, 'AMU 4B 7A ICU 2C 9D 5E 1F') END AS ward
FROM generate_series(current_setting('vigil.hours')::integer, 1, -1) n, LATERAL (SELECT now() - n * interval '1 hour') t (at);

INSERT INTO patients (id, mrn, authority, name, created_at)
SELECT patient, 'SYNTHETIC-' || n, '',
       'Synthetic ' || CASE WHEN n IN (3, 5) THEN 'Quillfeather' ELSE initcap(translate(left(md5('name' || n), 7), '0123456789', 'ghiklmnort')) END
                    || ' ' || pg_temp.pick('family' || n, 'Alder Birch Cedar Elm Hazel Larch Maple Oak Pine Rowan'), at
FROM hours;

INSERT INTO encounters (id, patient_id, visit, status, ward, bed, backfill, admitted_at, discharged_at)
SELECT stay, patient, 'VISIT-' || n, CASE WHEN recent THEN 'active' WHEN pg_temp.chance('void' || n) < 0.02 THEN 'cancelled' ELSE 'discharged' END,
       ward, n % 30, false, at, CASE WHEN NOT recent THEN at + pg_temp.chance('length' || n) * interval '40 hours' END
FROM hours;
INSERT INTO encounter_moves SELECT stay, 0, at, ward, n % 30 FROM hours;
INSERT INTO encounter_settings
SELECT stay, 0, at, (SELECT settings FROM encounter_settings LIMIT 1), 'ana', '', '' FROM hours;
INSERT INTO completed_rounds
SELECT stay, at + k * interval '10 minutes', at + pg_temp.chance('round' || n || k) * interval '2 hours', ward FROM hours, generate_series(1, 4) k;

INSERT INTO discharge_summaries (encounter_id, version, status, content, chart_seq, bundle_changes, created_at, changed_at, remind_at)
SELECT stay, 1, CASE WHEN n <= 80 THEN 'draft' ELSE 'signed' END, '{}', 0, 0, at, at, at FROM hours WHERE NOT recent;
UPDATE discharge_summaries SET published_status = status;

-- Each hour has an episode on the new stay, and one on the long stay.
CREATE TEMPORARY TABLE troubles AS
SELECT h.n, h.at, h.recent, s.stay, s.ward, s.seed, pg_temp.id(h.at, s.seed) AS id
FROM hours h, LATERAL (VALUES (h.stay, h.ward, 'new' || n), (current_setting('vigil.long_stay')::uuid, 'ICU', 'long' || n)) s (stay, ward, seed);

INSERT INTO episodes (id, subject_id, encounter_id, ward, audience, severity, last_page_request, answered, answered_by, corrections, opened_at, closed_at)
SELECT id, stay, stay, ward, 'ward', 'urgent', 1, 1, 'ana', CASE WHEN n % 5 = 0 THEN '{1}' ELSE '{}' END::bigint[], at, at FROM troubles;
INSERT INTO correction_notices SELECT id, 1, at, true FROM troubles WHERE n % 5 = 0;
UPDATE episodes SET told_corrections = 1 WHERE corrections <> '{}';
INSERT INTO page_requests SELECT id, 1, 'raised', 'urgent', id, 'news2', at, 1, at FROM troubles;
INSERT INTO calls (episode_id, number, cause, page_request, ward, severity, step, final, by_backstop, made_at, answer_by)
SELECT id, 1, 'summons', 1, ward, 'urgent', 1, false, false, at, at FROM troubles;
INSERT INTO responses (id, encounter_id, step, choice, note, actor, at, recorded_at, answered)
SELECT id, stay, 'at_bedside', '', '', 'ana', at, at, true FROM troubles;
INSERT INTO rota_gaps (episode_id, call, role, ward, at) SELECT id, 1, 'registrar', ward, at FROM troubles WHERE n % 4 = 0;

INSERT INTO alerts (id, subject_id, encounter_id, ward, rule, raiser, severity, level, status, historical, pages, episode_id, explanation, evidence,
                    version, onset_at, better_peak, created_at, acknowledged_by, snooze_reason, ended_at, ended_by, end_reason)
SELECT id, stay, stay, ward, 'news2', 'news2', 'urgent', 1, status, status = 'historical', true, id, '{"summary": "NEWS2 is 6", "readings": []}', '{}',
       2, at, '', at, '', '', CASE WHEN status <> 'open' THEN at END, '', ''
FROM troubles, LATERAL (SELECT CASE
    WHEN recent AND seed LIKE 'new%' THEN 'open'
    WHEN ward = 'AMU' AND n % 2 = 0 THEN 'historical'
    WHEN pg_temp.chance('retract' || seed) < 0.05 THEN 'retracted'
    ELSE 'resolved' END) s (status);
INSERT INTO alert_updates SELECT id, at FROM troubles;

INSERT INTO alert_history (alert_id, subject_id, version, at, onset_at, kind, ward, severity, explanation, pages, asks, seen_version, actor, note, historical)
SELECT id, stay, 1, t.at + c.k * interval '3 minutes', t.at, c.kind, t.ward, 'urgent', a.explanation, true, c.k = 0, c.k % 2, '', '', a.historical
FROM troubles t JOIN alerts a USING (id), (VALUES (0, 'raised'), (1, 'acknowledged'), (2, 'resolved')) c (k, kind)
WHERE c.k <> 1 OR pg_temp.chance('answer' || seed) < 0.8
ORDER BY t.at, c.k;

INSERT INTO pages (id, episode_id, encounter_id, kind, call, page_request, step, ward, recipient, person, email, phone, status, created_at, backstop_at)
SELECT id, id, stay, 'alarm', 1, 1, 1, ward, 'registrar', 'Synthetic Registrar', '', '',
       CASE WHEN recent AND n % 3 = 0 THEN 'failed' WHEN ward = 'AMU' THEN 'shadow' ELSE pg_temp.pick('page' || seed, 'delivered delivered withdrawn') END, at, at
FROM troubles;
INSERT INTO page_deliveries (page_id, channel, at, error) SELECT id, 'webhook', at, '' FROM troubles;

INSERT INTO sepsis_bundles (id, encounter_id, ward, protocol, status, time_zero, elements, out_of_order, version, opened_at, opened_by, ended_at, ended_by, end_reason, bundle_group, definition)
SELECT id, stay, ward, 'hour-1', pg_temp.pick('bundle' || seed, 'compliant late'), at, '[]', false, 1, at, 'ana', at, '', '', 'sepsis',
       '{"label": "Hour-1", "group": "sepsis", "look_back": "3h", "watch": "6h"}'
FROM troubles WHERE n % 5 = 0 AND (seed LIKE 'new%' OR n <= 20);

INSERT INTO audit_entries (at, actor, role, action, encounter_id, detail, correlation_id)
SELECT t.at + k * interval '1 minute', deed.actor, 'nurse', deed.action, t.stay, '', ''
FROM troubles t JOIN hours h USING (n), generate_series(1, 4) k, LATERAL (
    SELECT CASE WHEN k > 1 THEN CASE WHEN h.early THEN 'old-gateway' ELSE 'gateway' END
                WHEN h.early THEN 'leaver'
                ELSE pg_temp.pick('actor' || seed, 'ana ben cai dee eli fay') END,
           CASE WHEN k > 1 THEN 'observation.record'
                ELSE pg_temp.pick('action' || seed, 'encounter.read page.send bundle.record observation.amend') END) deed (actor, action)
ORDER BY 1;
INSERT INTO audit_entries (at, actor, role, action, patient_id, detail, correlation_id)
SELECT at, 'ana', 'nurse', 'patient.register', patient, '', '' FROM hours;

INSERT INTO inbound_messages (id, format, sender, role, control_id, event, fingerprint, raw, received_at, status)
SELECT id, 'hl7', sender, 'device', seed, 'ORU^R01', seed::bytea, 'MSH|', t.at,
       CASE WHEN n IN (3, 5) THEN 'held' WHEN sender = 'LAB' AND n % 3 = 0 THEN 'refused' ELSE 'applied' END
FROM troubles t JOIN hours h USING (n),
LATERAL (SELECT CASE WHEN h.early THEN 'RETIRED' ELSE pg_temp.pick('sender' || seed, 'MONITORS LAB ADT') END) s (sender);

INSERT INTO held_results (id, message_id, position, encounter_id, result_key, cause, reason, code, label, value, unit, flag, stated_time,
                          critical, superseded, stage, issued_at, held_at)
SELECT id, id, 1, stay, seed::bytea, CASE WHEN n <= 5 THEN 'unmapped' ELSE 'flagged' END, '', '', 'Synthetic test', '1', '', '', '', false, false, 0, at, at
FROM troubles;

INSERT INTO cases (id, consumer_group, topic, record_partition, record_offset, record_time, value, headers, encounter_id, cause_code, cause,
                   status, attempts, parked_at, closed_at)
SELECT id, consumer_group, CASE consumer_group WHEN 'es-indexer' THEN 'alert.generated' ELSE 'observation.recorded' END, 0, n, at, '{}', '{}',
       CASE WHEN seed LIKE 'new%' THEN stay END, CASE consumer_group WHEN 'es-indexer' THEN 'refused' ELSE pg_temp.pick('cause' || seed, 'timeout undecodable') END, '',
       CASE WHEN recent THEN 'waiting' ELSE pg_temp.pick('case' || seed, 'resolved discarded') END, 1, at, CASE WHEN NOT recent THEN at END
FROM troubles, LATERAL (SELECT pg_temp.pick('group' || seed, 'es-indexer data-lake-writer notification-publisher')) g (consumer_group);

INSERT INTO rota_overrides (id, role, ward, starts_at, ends_at)
SELECT stay, 'registrar', ward, at + interval '1 day', at + interval '2 days' FROM hours;

INSERT INTO facilities (id, settings, created_at)
SELECT id, json_build_object('id', id), now() FROM unnest(ARRAY['main', 'annex', 'closed']) id;
INSERT INTO reports
SELECT stay, CASE WHEN early THEN 'closed' ELSE pg_temp.pick('facility' || n, 'main annex') END, 'Daily', '{cdc-ase-2018}', at, at, NULL, false, true, '',
       'submitted', 'reports/', at, at
FROM hours;
INSERT INTO report_entries (report_id, patient_id, measure) SELECT stay, patient, 'cdc-ase-2018' FROM hours;
INSERT INTO report_work SELECT h.stay, r.facility_id, r.id, 'p' || h.n, '', '', 'Initial', 'done', h.at FROM hours h JOIN reports r ON r.id = h.stay;
INSERT INTO acquisition_log (work_id, facility_id, report_id, patient_id, correlation_id, phase, query, status, execution_date)
SELECT id, facility_id, report_id, patient_id, '', phase, '{}', CASE WHEN due_at > now() - interval '9 hours' THEN 'Failed' ELSE 'Completed' END, due_at
FROM report_work, generate_series(1, 2) ORDER BY due_at;
INSERT INTO report_audit (event_id, facility_id, event) SELECT id, facility_id, '{}' FROM report_work ORDER BY due_at;
INSERT INTO policies VALUES (1, now(), 'vigil', 'defaults', '', '{}');
