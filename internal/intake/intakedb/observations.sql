-- name: InsertObservations :copyfrom
INSERT INTO observations (id, encounter_id, seq, measure, effective_at, number, code, comparator, reported_value,
                          reported_unit, source, flag, backfill, live, recorded_at, recorded_by, replaces)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17);

-- Ended readings are included, so that a resent original cannot undo its amendment.
-- name: ObservationsAt :many
SELECT o.* FROM (SELECT unnest(@measures::text[]) AS measure, unnest(@times::timestamptz[]) AS at) wanted
JOIN observations o ON o.encounter_id = @encounter_id AND o.measure = wanted.measure AND o.effective_at = wanted.at;

-- For each measure, the latest scorable value up to a time, from any source and from a verified one.
-- name: NewestObservationTimes :many
SELECT wanted.measure::text AS measure,
       coalesce((SELECT max(o.effective_at) FROM observations o
                 WHERE o.encounter_id = @encounter_id AND o.measure = wanted.measure
                   AND o.effective_at BETWEEN @since::timestamptz AND @until::timestamptz
                   AND o.status = 'current' AND o.flag = '' AND o.code NOT IN ('refused', 'not_measurable')), @since)::timestamptz AS newest,
       coalesce((SELECT max(o.effective_at) FROM observations o
                 WHERE o.encounter_id = @encounter_id AND o.measure = wanted.measure
                   AND o.effective_at BETWEEN @since::timestamptz AND @until::timestamptz
                   AND o.status = 'current' AND o.flag = '' AND o.code NOT IN ('refused', 'not_measurable')
                   AND o.source <> 'monitor'), @since)::timestamptz AS newest_verified
FROM (SELECT unnest(@measures::text[]) AS measure) wanted;

-- name: EndObservation :one
UPDATE observations SET status = $2, ended_seq = $3, ended_at = $4, ended_by = $5, end_reason = $6
WHERE id = $1 AND status = 'current' RETURNING *;
