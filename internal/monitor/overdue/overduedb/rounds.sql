-- name: ScheduleRound :exec
INSERT INTO observation_rounds (encounter_id, interval_seconds, due_at) VALUES ($1, $2, $3)
ON CONFLICT (encounter_id) DO NOTHING;

-- name: UnscheduleRounds :exec
DELETE FROM observation_rounds WHERE encounter_id = $1;

-- name: RoundsOf :many
SELECT * FROM observation_rounds WHERE encounter_id = ANY (@encounter_ids::uuid[]) ORDER BY encounter_id;

-- name: RoundsWithWards :many
SELECT sqlc.embed(r), (SELECT e.ward FROM encounters e WHERE e.id = r.encounter_id)::text AS ward
FROM observation_rounds r WHERE r.encounter_id = ANY (@encounter_ids::uuid[]) ORDER BY r.encounter_id;

-- Go's zero time stands for null. There is no join, which a plan made for an empty table would turn inside out.
-- name: SaveRounds :exec
UPDATE observation_rounds r
SET last_round_at = nullif((sqlc.arg(last_round_at)::timestamptz[])[array_position(@encounter_ids::uuid[], r.encounter_id)], '0001-01-01Z'),
    interval_seconds = (sqlc.arg(interval_seconds)::integer[])[array_position(@encounter_ids::uuid[], r.encounter_id)],
    due_at = (sqlc.arg(due_at)::timestamptz[])[array_position(@encounter_ids::uuid[], r.encounter_id)]
WHERE r.encounter_id = ANY (@encounter_ids::uuid[]);

-- Someone back on the ward is not overdue for the time that they were away.
-- name: PauseRounds :exec
UPDATE observation_rounds SET paused = @paused, due_at = greatest(due_at, @not_due_before::timestamptz)
WHERE encounter_id = @encounter_id;

-- name: RecordRounds :exec
INSERT INTO completed_rounds (encounter_id, taken_at, due_at, ward)
SELECT given.id, given.taken_at, given.due_at, (SELECT e.ward FROM encounters e WHERE e.id = given.id)
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@taken_at::timestamptz[]) AS taken_at, unnest(@due_at::timestamptz[]) AS due_at) given
ON CONFLICT DO NOTHING;

-- A recent round that is stored but not yet scored counts, so that lag never passes for silence.
-- name: OverdueRounds :many
SELECT r.encounter_id, r.due_at, e.ward, a.created_at AS noticed_at, coalesce(a.severity <> 'warning', false)::boolean AS escalated
FROM observation_rounds r
JOIN encounters e ON e.id = r.encounter_id
LEFT JOIN alerts a ON a.subject_id = r.encounter_id AND a.raiser = 'rounds' AND a.ended_at IS NULL
WHERE NOT r.paused AND r.due_at < @now::timestamptz AND NOT EXISTS (
    SELECT FROM observations o
    WHERE o.encounter_id = r.encounter_id AND o.live AND o.source <> 'monitor' AND o.measure = ANY (@measures::text[])
      AND o.seq > coalesce((SELECT c.applied_seq FROM scorer_cursors c WHERE c.encounter_id = r.encounter_id AND c.scorer = @scorer), 0)
      AND o.effective_at + r.interval_seconds * interval '1 second' > @now::timestamptz)
ORDER BY r.encounter_id;

-- name: RoundsAlerts :many
SELECT a.subject_id, a.rule, a.ward, coalesce(NOT r.paused AND r.due_at < @now::timestamptz, false)::boolean AS overdue
FROM alerts a LEFT JOIN observation_rounds r ON r.encounter_id = a.subject_id
WHERE a.raiser = 'rounds' AND a.ended_at IS NULL;

-- name: HadAlertSince :one
SELECT EXISTS (SELECT FROM alerts WHERE subject_id = @subject_id AND (ended_at IS NULL OR ended_at > @since::timestamptz));

-- name: WardFeeds :many
SELECT e.ward, count(*) AS patients, max(coalesce(e.last_heard_at, '1900-01-01Z'))::timestamptz AS last_heard_at,
       max(coalesce(e.last_monitor_at, '1900-01-01Z'))::timestamptz AS last_monitor_at
FROM encounters e JOIN observation_rounds r ON r.encounter_id = e.id
WHERE NOT r.paused
GROUP BY e.ward;

-- Patients whose monitors were heard at the end, and also a while before: a spot check is no stream.
-- name: CountStreamsAtEnd :one
SELECT count(*) FROM encounters e
WHERE e.status = 'active' AND e.ward = @ward AND e.last_monitor_at >= @heard_since::timestamptz AND EXISTS (
    SELECT FROM observations o
    WHERE o.encounter_id = e.id AND o.measure IN ('heart_rate', 'spo2') AND o.source = 'monitor'
      AND o.effective_at BETWEEN @earlier_from::timestamptz AND @earlier_until::timestamptz AND o.effective_at < e.last_reading_at - @apart::interval);
