-- These read only the period's rows. Each looks up its stay in a subquery, where a join could be planned to read every stay.
-- "renamed" has today's name for each that a ward used to have.

-- A stay from the past that nobody discharged ends at its last reading.
-- name: WardPatientDays :many
WITH stays AS (
    SELECT e.id, coalesce(e.discharged_at, CASE WHEN e.backfill THEN coalesce(e.last_reading_at, e.admitted_at) END) AS ended
    FROM encounters e
    WHERE e.status <> 'cancelled'
      AND tstzrange(least(e.admitted_at, e.discharged_at), e.discharged_at, '[]') && tstzrange(@since::timestamptz, @until::timestamptz)
), spells AS (
    SELECT spell.ward, greatest(spell.at, @since) AS began, least(spell.left_at, s.ended, @until) AS ended
    FROM stays s, LATERAL (SELECT m.ward, m.at, lead(m.at) OVER (ORDER BY m.at, m.seq) AS left_at FROM encounter_moves m WHERE m.encounter_id = s.id) spell
    WHERE s.ended IS NULL OR s.ended > @since)
SELECT coalesce(@renamed::jsonb ->> spells.ward, spells.ward)::text AS ward, (extract(epoch FROM sum(ended - began)) / 86400)::float8 AS days
FROM spells WHERE ended > began GROUP BY 1;

-- An alert that is raised again at a discharge, or when one is cancelled, counts once.
-- name: WardAlerts :many
SELECT coalesce(@renamed::jsonb ->> a.ward, a.ward)::text AS ward,
       count(*) AS raised, count(*) FILTER (WHERE a.historical) AS historical
FROM alerts a
WHERE a.continues IS NULL AND a.onset_at >= @since AND a.onset_at < @until
  AND (SELECT e.status FROM encounters e WHERE e.id = a.encounter_id) <> 'cancelled'
GROUP BY 1;

-- Raising an alert again is no new ask, and an answer to it answers what the earlier one left.
-- name: WardAnswers :many
SELECT coalesce(@renamed::jsonb ->> ask.ward, ask.ward)::text AS ward,
       count(answer.at) AS acknowledged, count(*) FILTER (WHERE answer.at IS NULL) AS unacknowledged,
       coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM answer.at - ask.at)), 0)::float8 AS median_seconds,
       coalesce(percentile_cont(0.9) WITHIN GROUP (ORDER BY extract(epoch FROM answer.at - ask.at)), 0)::float8 AS p90_seconds
FROM alert_history ask
CROSS JOIN LATERAL (SELECT own.id, own.continues FROM alerts own WHERE own.id = ask.alert_id OFFSET 0) a
CROSS JOIN LATERAL (SELECT coalesce(
    (SELECT x.at FROM alert_answers x WHERE x.ask_id = ask.id LIMIT 1),
    (SELECT min(h.at) FROM alerts later JOIN alert_history h ON h.alert_id = later.id
     WHERE later.continues = coalesce(a.continues, a.id) AND later.id <> a.id
       AND h.id > ask.id AND h.seen_version > 0)) AS at OFFSET 0) answer
WHERE ask.asks AND (ask.kind <> 'raised' OR a.continues IS NULL)
  AND ask.onset_at >= @since AND ask.onset_at < @until AND (SELECT e.status FROM encounters e WHERE e.id = ask.subject_id) <> 'cancelled'
GROUP BY 1;

-- Reminders and other repeats are no new call. An arrival long after the episode has closed was for something else.
-- name: WardArrivals :many
WITH called AS (
    SELECT s.created_at, coalesce(
               (SELECT c.ward FROM calls c WHERE c.episode_id = s.episode_id AND c.page_request >= s.number ORDER BY c.number LIMIT 1), n.ward) AS ward,
           (SELECT min(r.at) FROM response_steps r
            WHERE r.encounter_id = n.encounter_id AND r.recorded_at >= s.created_at AND r.step = 'at_bedside' AND NOT r.withdrawn
              AND r.at >= s.created_at AND r.at <= coalesce(n.closed_at + interval '1 hour', 'infinity')) AS arrived_at
    FROM page_requests s
    CROSS JOIN LATERAL (SELECT x.encounter_id, x.ward, x.audience, x.closed_at FROM episodes x WHERE x.id = s.episode_id OFFSET 0) n
    WHERE s.created_at >= @since AND s.created_at < @until AND s.reason IN ('new', 'worse', 'recurred') AND n.audience = 'ward'
      AND (SELECT e.status FROM encounters e WHERE e.id = n.encounter_id) <> 'cancelled'
    OFFSET 0)
SELECT coalesce(@renamed::jsonb ->> called.ward, called.ward)::text AS ward,
       count(called.arrived_at) AS arrived, count(*) FILTER (WHERE called.arrived_at IS NULL) AS not_recorded,
       coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM called.arrived_at - called.created_at)), 0)::float8 AS median_seconds,
       coalesce(percentile_cont(0.9) WITHIN GROUP (ORDER BY extract(epoch FROM called.arrived_at - called.created_at)), 0)::float8 AS p90_seconds
FROM called GROUP BY 1;

-- A round that is overdue and still not taken counts as late, or a ward that took none would look perfect.
-- name: WardRounds :many
WITH rounds AS (
    SELECT c.encounter_id, c.ward, count(*) AS due, count(*) FILTER (WHERE c.taken_at <= c.due_at) AS on_time FROM completed_rounds c
    WHERE c.taken_at >= @since::timestamptz AND c.taken_at < @until::timestamptz
    GROUP BY c.encounter_id, c.ward
    UNION ALL
    SELECT o.encounter_id, (SELECT s.ward FROM encounters s WHERE s.id = o.encounter_id), 1, 0 FROM observation_rounds o
    WHERE NOT o.paused AND o.due_at < @until::timestamptz
    OFFSET 0)
SELECT coalesce(@renamed::jsonb ->> r.ward, r.ward)::text AS ward,
       sum(r.due)::bigint AS due, sum(r.on_time)::bigint AS on_time
FROM rounds r
WHERE (SELECT e.status FROM encounters e WHERE e.id = r.encounter_id) <> 'cancelled'
GROUP BY 1;

-- A sepsis bundle has failed once it misses a deadline, whether or not it is ever finished.
-- name: WardBundles :many
SELECT coalesce(@renamed::jsonb ->> b.ward, b.ward)::text AS ward,
       count(*) FILTER (WHERE b.status = 'compliant') AS compliant,
       count(*) FILTER (WHERE b.status = 'late' OR b.status IN ('open', 'discharged') AND EXISTS (
           SELECT FROM jsonb_array_elements(b.elements) AS element
           WHERE element ->> 'status' NOT IN ('done', 'contraindicated')
             AND (element ->> 'due_at')::timestamptz < coalesce(b.ended_at, @now::timestamptz))) AS missed
FROM sepsis_bundles b
WHERE b.bundle_group = 'sepsis' AND b.time_zero >= @since AND b.time_zero < @until AND (SELECT e.status FROM encounters e WHERE e.id = b.encounter_id) <> 'cancelled'
GROUP BY 1;
