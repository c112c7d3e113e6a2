-- A stay from the past that nobody discharged ends at its last reading.
-- name: WardPatientDays :many
WITH spells AS (
    SELECT m.ward, greatest(m.at, @since::timestamptz) AS began,
           least(lead(m.at) OVER (PARTITION BY m.encounter_id ORDER BY m.at, m.seq), @until::timestamptz,
                 coalesce(e.discharged_at, CASE WHEN e.backfill THEN coalesce(e.last_reading_at, e.admitted_at) END)) AS ended
    FROM encounters e JOIN encounter_moves m ON m.encounter_id = e.id
    WHERE e.status <> 'cancelled' AND e.admitted_at < @until::timestamptz
      AND (e.discharged_at IS NULL OR e.discharged_at > @since::timestamptz))
SELECT ward, (extract(epoch FROM sum(ended - began)) / 86400)::float8 AS days FROM spells WHERE ended > began GROUP BY ward;

-- An alert that is raised again at a discharge, or when one is cancelled, counts once.
-- name: WardAlerts :many
SELECT a.ward, count(*) AS raised, count(*) FILTER (WHERE a.historical) AS historical
FROM alerts a JOIN encounters e ON e.id = a.encounter_id
WHERE a.continues IS NULL AND a.onset_at >= @since AND a.onset_at < @until AND e.status <> 'cancelled'
GROUP BY a.ward;

-- Raising an alert again is no new ask, and an answer to it answers what the earlier one left.
-- name: WardAnswers :many
SELECT ask.ward, count(answer.at) AS acknowledged, count(*) FILTER (WHERE answer.at IS NULL) AS unacknowledged,
       coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM answer.at - ask.at)), 0)::float8 AS median_seconds,
       coalesce(percentile_cont(0.9) WITHIN GROUP (ORDER BY extract(epoch FROM answer.at - ask.at)), 0)::float8 AS p90_seconds
FROM alert_history ask JOIN alerts a ON a.id = ask.alert_id JOIN encounters e ON e.id = ask.subject_id
CROSS JOIN LATERAL (SELECT coalesce(
    (SELECT x.at FROM alert_answers x WHERE x.ask_id = ask.id LIMIT 1),
    (SELECT min(h.at) FROM alerts later JOIN alert_history h ON h.alert_id = later.id
     WHERE later.subject_id = a.subject_id AND later.continues = coalesce(a.continues, a.id) AND later.id <> a.id
       AND h.id > ask.id AND h.seen_version > 0)) AS at OFFSET 0) answer
WHERE ask.asks AND (ask.kind <> 'raised' OR a.continues IS NULL)
  AND ask.onset_at >= @since AND ask.onset_at < @until AND e.status <> 'cancelled'
GROUP BY ask.ward;

-- A round that is overdue and still not taken counts as late, or a ward that took none would look perfect.
-- name: WardRounds :many
WITH rounds AS (
    SELECT c.encounter_id, c.ward, c.taken_at <= c.due_at AS on_time FROM completed_rounds c
    WHERE c.taken_at >= @since::timestamptz AND c.taken_at < @until::timestamptz
    UNION ALL
    SELECT o.encounter_id, s.ward, false FROM observation_rounds o JOIN encounters s ON s.id = o.encounter_id
    WHERE NOT o.paused AND o.due_at < @until::timestamptz)
SELECT r.ward, count(*) AS due, count(*) FILTER (WHERE r.on_time) AS on_time
FROM rounds r JOIN encounters e ON e.id = r.encounter_id
WHERE e.status <> 'cancelled'
GROUP BY r.ward;

-- A bundle has failed once it misses a deadline, whether or not it is ever finished.
-- name: WardBundles :many
SELECT b.ward, count(*) FILTER (WHERE b.status = 'compliant') AS compliant,
       count(*) FILTER (WHERE b.status = 'late' OR b.status IN ('open', 'discharged') AND EXISTS (
           SELECT FROM jsonb_array_elements(b.elements) AS element
           WHERE element ->> 'status' NOT IN ('done', 'contraindicated')
             AND (element ->> 'due_at')::timestamptz < coalesce(b.ended_at, @now::timestamptz))) AS missed
FROM sepsis_bundles b JOIN encounters e ON e.id = b.encounter_id
WHERE b.time_zero >= @since AND b.time_zero < @until AND e.status <> 'cancelled'
GROUP BY b.ward;
