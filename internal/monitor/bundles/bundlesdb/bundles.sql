-- name: SaveBundle :exec
INSERT INTO sepsis_bundles (id, encounter_id, ward, protocol, status, time_zero, elements, out_of_order, screen_id,
                            version, opened_at, opened_by, ended_at, ended_by, end_reason, bundle_group, definition, observation_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
ON CONFLICT (id) DO UPDATE
SET status = excluded.status, elements = excluded.elements, out_of_order = excluded.out_of_order,
    version = excluded.version, ended_at = excluded.ended_at, ended_by = excluded.ended_by, end_reason = excluded.end_reason;

-- name: GetBundle :one
SELECT * FROM sepsis_bundles WHERE id = $1;

-- name: ListBundles :many
SELECT * FROM sepsis_bundles
WHERE encounter_id = @encounter_id AND @only_group::text IN ('', bundle_group) AND id > @after ORDER BY id LIMIT @row_limit;

-- An open bundle is the latest of its group, even if the clock that made its id was behind.
-- name: LatestBundles :many
SELECT DISTINCT ON (encounter_id, bundle_group) * FROM sepsis_bundles WHERE encounter_id = ANY (@encounter_ids::uuid[])
ORDER BY encounter_id, bundle_group, ended_at IS NULL DESC, id DESC;

-- name: LiveAlerts :many
SELECT a.id, a.subject_id, a.severity, a.onset_at, a.created_at, p.birth_date
FROM alerts a JOIN encounters e ON e.id = a.subject_id JOIN patients p ON p.id = e.patient_id
WHERE a.subject_id = ANY (@encounter_ids::uuid[]) AND a.rule = @rule AND NOT a.historical AND a.ended_at IS NULL;

-- A monitor's values are bounded at both ends, since it gives thousands; the latest weight counts however old it is.
-- name: BundleReadings :many
SELECT o.* FROM stay_series k,
LATERAL (SELECT * FROM observations x
         WHERE x.encounter_id = k.encounter_id AND x.layout = k.layout AND x.measure = k.measure
           AND x.effective_at >= CASE WHEN k.measure = 'weight' THEN '-infinity' ELSE @since::timestamptz END
           AND (x.effective_at <= @until::timestamptz OR x.source <> 'monitor' OR k.measure = ANY (@unbounded::text[]))
           AND x.status = 'current' AND x.flag = '' OFFSET 0) o
WHERE k.encounter_id = @encounter_id AND k.measure = ANY (@measures::text[])
ORDER BY o.effective_at, o.seq;

-- name: OpenBundles :many
SELECT * FROM sepsis_bundles WHERE ended_at IS NULL;
