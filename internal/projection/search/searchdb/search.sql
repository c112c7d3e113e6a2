-- Every change to a patient raises the sequence number of a stay, so their sum orders the patient's versions.
-- A record that was merged away leads to the survivor's stay.
-- name: PatientsToIndex :many
SELECT DISTINCT ON (p.id) sqlc.embed(p), sqlc.embed(e), (sum(e.seq) OVER (PARTITION BY p.id))::bigint AS version
FROM patients p JOIN encounters e ON e.patient_id = coalesce(p.merged_into, p.id)
WHERE (p.id = ANY (@patient_ids::uuid[]) OR p.merged_into = ANY (@patient_ids::uuid[]))
ORDER BY p.id, e.status = 'active' AND NOT e.backfill DESC, e.status = 'cancelled', e.admitted_at DESC, e.id;

-- The ward and the version are those of the reading's latest event.
-- name: ReadingsToIndex :many
SELECT sqlc.embed(o), coalesce(o.ended_seq, o.seq)::bigint AS version,
       coalesce((SELECT m.ward FROM encounter_moves m WHERE m.encounter_id = o.encounter_id AND m.seq <= coalesce(o.ended_seq, o.seq)
                 ORDER BY m.seq DESC LIMIT 1), '')::text AS ward
FROM observations o WHERE o.id > @after ORDER BY o.id LIMIT @row_limit;

-- name: ComaScoresToIndex :many
SELECT s.encounter_id, s.detail, c.applied_seq,
       coalesce((SELECT m.ward FROM encounter_moves m WHERE m.encounter_id = s.encounter_id
                 ORDER BY m.at <= s.at DESC, CASE WHEN m.at <= s.at THEN -m.seq ELSE m.seq END LIMIT 1), '')::text AS ward
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@since::timestamptz[]) AS since, unnest(@until::timestamptz[]) AS until) span
JOIN scores s ON s.encounter_id = span.id AND s.name = 'gcs' AND s.at BETWEEN span.since AND span.until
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
SELECT ((SELECT count(*) FROM encounters) + (SELECT count(*) FROM observations)
      + (SELECT count(*) FROM alerts) + (SELECT count(*) FROM sepsis_bundles))::bigint;
