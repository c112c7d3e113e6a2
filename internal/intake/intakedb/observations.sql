-- name: InsertSets :copyfrom
INSERT INTO reading_sets (encounter_id, seq, effective_at, recorded_at, layout, id, replaces, backfill, recorded_by, measures, canonical,
                          sources, live, reported_values, reported_units, comparators, flags, ids, endings)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19);

-- Ended readings are included, so that a resent original cannot undo its amendment.
-- OFFSET 0 keeps the planner to one index probe for each time, whatever its statistics say.
-- name: ObservationsAt :many
SELECT o.* FROM (SELECT DISTINCT unnest(@times::timestamptz[]) AS at) wanted,
LATERAL (SELECT * FROM observations x WHERE x.encounter_id = @encounter_id AND x.effective_at = wanted.at OFFSET 0) o
WHERE (o.measure, o.effective_at) IN (SELECT unnest(@measures::text[]), unnest(@times::timestamptz[]));

-- For each measure, the latest scorable value up to a time, from any source and from a verified one.
-- name: NewestObservationTimes :many
SELECT wanted.measure::text AS measure, coalesce(max(found.newest), @since)::timestamptz AS newest,
       coalesce(max(found.newest_verified), @since)::timestamptz AS newest_verified
FROM (SELECT unnest(@measures::text[]) AS measure) wanted
LEFT JOIN (
    SELECT k.measure,
           (SELECT o.effective_at FROM observations o
            WHERE o.encounter_id = k.encounter_id AND o.layout = k.layout AND o.measure = k.measure
              AND o.effective_at BETWEEN @since::timestamptz AND @until::timestamptz
              AND o.status = 'current' AND o.flag = '' AND o.code NOT IN ('refused', 'not_measurable')
            ORDER BY o.effective_at DESC LIMIT 1) AS newest,
           (SELECT o.effective_at FROM observations o
            WHERE k.verified AND o.encounter_id = k.encounter_id AND o.layout = k.layout AND o.measure = k.measure
              AND o.effective_at BETWEEN @since::timestamptz AND @until::timestamptz
              AND o.status = 'current' AND o.flag = '' AND o.code NOT IN ('refused', 'not_measurable') AND o.source <> 'monitor'
            ORDER BY o.effective_at DESC LIMIT 1) AS newest_verified
    FROM stay_series k WHERE k.encounter_id = @encounter_id AND k.measure = ANY (@measures::text[]) OFFSET 0
) found ON found.measure = wanted.measure
GROUP BY wanted.measure;

-- name: EndReading :execrows
UPDATE reading_sets s
SET endings = ARRAY(
    SELECT CASE WHEN n = place.n_ended THEN jsonb_build_object(
        'status', @status::text, 'seq', @ended_seq::bigint, 'at', @ended_at::timestamptz, 'by', @ended_by::text, 'reason', @reason::text)
        ELSE s.endings[n] END
    FROM generate_series(1, cardinality(string_to_array(s.measures, ' '))) n,
         (SELECT coalesce(array_position(s.ids, @id::uuid), get_byte(uuid_send(@id::uuid), 14) * 256 + get_byte(uuid_send(@id::uuid), 15) + 1) AS n_ended) place
    ORDER BY n)
WHERE s.encounter_id = @encounter_id AND s.seq = @seq AND EXISTS (
    SELECT FROM observations o WHERE o.encounter_id = @encounter_id AND o.seq = @seq AND o.id = @id::uuid AND o.status = 'current');
