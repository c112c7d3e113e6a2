-- Every change to a patient raises the sequence number of a stay, so their sum orders the patient's versions.
-- A stay that has been removed still counts, and its removal as one change more.
-- A record that was merged away leads to the survivor's stay.
-- name: PatientsToIndex :many
SELECT DISTINCT ON (p.id) sqlc.embed(p), sqlc.embed(e),
       (sum(e.seq) OVER (PARTITION BY p.id) + (
           SELECT coalesce(sum(x.seq + 1), 0) FROM expired_stays x
           WHERE x.patient_id = ANY (e.patient_id || ARRAY(SELECT alias.id FROM patients alias WHERE alias.merged_into = e.patient_id))))::bigint AS version
FROM patients p JOIN encounters e ON e.patient_id = coalesce(p.merged_into, p.id)
WHERE (p.id = ANY (@patient_ids::uuid[]) OR p.merged_into = ANY (@patient_ids::uuid[]))
ORDER BY p.id, e.status = 'active' AND NOT e.backfill DESC, e.status = 'cancelled', e.admitted_at DESC, e.id;

-- The ward is that of the reading's latest event.
-- name: ReadingsToIndex :many
SELECT sqlc.embed(o),
       coalesce((SELECT m.ward FROM encounter_moves m WHERE m.encounter_id = o.encounter_id AND m.seq <= coalesce(o.ended_seq, o.seq)
                 ORDER BY m.seq DESC LIMIT 1), '')::text AS ward
FROM observations o
WHERE (o.encounter_id, o.seq) > (@after_encounter::uuid, @after_seq::bigint) AND o.encounter_id BETWEEN @after_encounter AND @last_encounter::uuid
ORDER BY o.encounter_id, o.seq LIMIT @row_limit;

-- name: SetsOfReadings :many
SELECT sqlc.embed(o),
       coalesce((SELECT m.ward FROM encounter_moves m WHERE m.encounter_id = o.encounter_id AND m.seq <= coalesce(o.ended_seq, o.seq)
                 ORDER BY m.seq DESC LIMIT 1), '')::text AS ward
FROM (SELECT DISTINCT one.encounter_id, one.seq
      FROM (SELECT unnest(@encounter_ids::uuid[]) AS encounter_id, unnest(@times::timestamptz[]) AS at, unnest(@ids::uuid[]) AS id) wanted
      JOIN observations one ON one.encounter_id = wanted.encounter_id AND one.effective_at = wanted.at AND one.id = wanted.id) sets
JOIN observations o ON o.encounter_id = sets.encounter_id AND o.seq = sets.seq
ORDER BY o.encounter_id, o.seq;

-- name: ReportedValues :many
SELECT o.id, o.reported_value, o.reported_unit
FROM (SELECT unnest(@encounter_ids::uuid[]) AS encounter_id, unnest(@times::timestamptz[]) AS at, unnest(@ids::uuid[]) AS id) wanted,
LATERAL (SELECT * FROM observations x WHERE x.encounter_id = wanted.encounter_id AND x.effective_at = wanted.at AND x.id = wanted.id LIMIT 1) o;

-- name: ComaScoresToIndex :many
SELECT sqlc.embed(s), c.applied_seq,
       coalesce((SELECT m.ward FROM encounter_moves m WHERE m.encounter_id = s.encounter_id
                 ORDER BY m.at <= s.at DESC, CASE WHEN m.at <= s.at THEN -m.seq ELSE m.seq END LIMIT 1), '')::text AS ward
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@since::timestamptz[]) AS since, unnest(@until::timestamptz[]) AS until) span
JOIN explained_scores s ON s.encounter_id = span.id AND s.name = 'gcs' AND s.at BETWEEN span.since AND span.until
JOIN scorer_cursors c ON c.encounter_id = s.encounter_id AND c.scorer = @scorer;

-- name: StaysToIndex :many
SELECT id, patient_id FROM encounters WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: AlertsToIndex :many
SELECT * FROM alerts WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: WhatAlertsSaid :many
SELECT DISTINCT alert_id, severity, (explanation ->> 'summary')::text AS summary FROM alert_history WHERE alert_id = ANY (@ids::uuid[]);

-- name: BundlesToIndex :many
SELECT * FROM sepsis_bundles WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: CountRowsToIndex :one
SELECT ((SELECT count(*) FROM encounters) + (SELECT count(*) FROM alerts) + (SELECT count(*) FROM sepsis_bundles))::bigint;

-- name: IsLockHeld :one
SELECT EXISTS (SELECT FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_database d ON d.oid = l.database
               WHERE d.datname = current_database() AND l.locktype = 'advisory' AND l.objsubid = 2
                 AND l.classid::bigint = @class::integer AND l.objid::bigint = @object::integer);

-- Those in hospital come first, and then the newest.
-- name: StaysOnWards :many
SELECT id FROM encounters WHERE ward = ANY (@wards::text[]) ORDER BY status <> 'active' OR backfill, id DESC LIMIT @row_limit;
