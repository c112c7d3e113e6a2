-- name: BoardWards :many
SELECT ward, count(*) AS patients FROM encounters WHERE status = 'active' AND NOT backfill GROUP BY ward ORDER BY ward;

-- name: BoardStays :many
SELECT sqlc.embed(e), sqlc.embed(p), s.settings, s.effective_at AS settings_from, r.due_at, coalesce(r.paused, false)::boolean AS paused
FROM encounters e
JOIN patients p ON p.id = e.patient_id
JOIN encounter_settings s ON s.encounter_id = e.id AND s.seq = (SELECT max(y.seq) FROM encounter_settings y WHERE y.encounter_id = e.id)
LEFT JOIN observation_rounds r ON r.encounter_id = e.id
WHERE e.id = ANY (@ids::uuid[]);

-- The stays whose change at the same place in seqs is a set of readings that was recorded since a time.
-- name: SetsRecordedSince :many
SELECT c.id::uuid FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@seqs::bigint[]) AS seq) c
WHERE EXISTS (SELECT FROM reading_sets o WHERE o.encounter_id = c.id AND o.seq = c.seq AND o.recorded_at >= @since);

-- Each stay has the name of its primary score at the same place in names.
-- name: BoardScores :many
SELECT sqlc.embed(latest),
       ARRAY(SELECT x.total FROM scores x WHERE x.encounter_id = e.id AND x.name = e.name AND x.total IS NOT NULL ORDER BY x.at DESC LIMIT 12)::integer[] AS newest_totals
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@names::text[]) AS name) e
JOIN explained_scores latest ON latest.encounter_id = e.id AND latest.name = e.name
    AND latest.at = (SELECT s.at FROM scores s WHERE s.encounter_id = e.id AND s.name = e.name ORDER BY s.at DESC LIMIT 1);

-- name: NewestReadings :many
SELECT o.id, o.encounter_id, o.measure, o.effective_at, o.number, o.code, o.comparator, o.source, o.flag, o.reported_value, o.reported_unit FROM (
    SELECT newest.*, row_number() OVER (
        PARTITION BY k.encounter_id, k.measure ORDER BY newest.effective_at DESC, newest.flag, newest.source = 'monitor', newest.seq DESC) AS place
    FROM stay_series k,
    LATERAL (SELECT * FROM observations x
             WHERE x.encounter_id = k.encounter_id AND x.layout = k.layout AND x.measure = k.measure AND x.status = 'current'
             ORDER BY x.effective_at DESC, x.flag, x.source = 'monitor', x.seq DESC LIMIT @each::integer) newest
    WHERE k.encounter_id = ANY (@encounter_ids::uuid[]) AND k.measure = ANY (@measures::text[])
) o WHERE o.place <= @each::integer ORDER BY o.place;

-- name: BoardAlerts :many
SELECT id, subject_id, rule, severity, status, version, pages, episode_id, snoozed_until, created_at,
       (explanation ->> 'summary')::text AS summary, coalesce(explanation ->> 'response', '')::text AS response,
       coalesce(explanation ->> 'policy_version', '0')::integer AS policy_version
FROM alerts WHERE subject_id = ANY (@subject_ids::uuid[]) AND ended_at IS NULL AND NOT historical ORDER BY id;

-- Alerts about no stay: a silent ward, a result for someone unknown, an unsigned summary, a fault in Vigil.
-- Of the reminders only the oldest are given, with their number; nothing else is ever left out.
-- name: BoardNotices :many
WITH notices AS (
    SELECT a.id, a.subject_id, a.rule, a.status, a.version, a.audience, a.explanation, a.rule = 'discharge_summary_unsigned' AS reminder
    FROM alerts a
    WHERE a.encounter_id IS NULL AND a.ended_at IS NULL AND NOT a.historical AND (@spellings::text[] IS NULL OR a.ward = '' OR a.ward = ANY (@spellings::text[]))
), counted AS (
    SELECT *, row_number() OVER (PARTITION BY reminder ORDER BY id) AS place, count(*) FILTER (WHERE reminder) OVER () AS reminders FROM notices
)
SELECT c.id, c.rule, c.status, c.version, c.audience, c.reminders,
       (c.explanation ->> 'summary')::text AS summary, coalesce(c.explanation ->> 'response', '')::text AS response,
       e.id AS unsigned_stay, coalesce(p.name, '')::text AS name, coalesce(p.mrn, '')::text AS mrn
FROM counted c
LEFT JOIN summary_reminders r ON r.subject_id = c.subject_id
LEFT JOIN encounters e ON e.id = r.encounter_id
LEFT JOIN patients p ON p.id = e.patient_id
WHERE NOT c.reminder OR c.place <= @most_reminders::bigint
ORDER BY c.rule <> 'ward_feed_silent', c.reminder, c.id;

-- The live stays of some wards, some other stays, and if asked every stay with an open episode, discharged or not.
-- A stamp changes with any write to what a board shows of the stay, since that gives the row a new xmin.
-- Readings and settings rewrite the encounter, and scores the cursors.
-- name: BoardStamps :many
WITH watched AS (
    SELECT l.id FROM encounters l WHERE l.status = 'active' AND NOT l.backfill AND l.ward = ANY (@wards::text[])
    UNION SELECT n.subject_id FROM episodes n WHERE n.closed_at IS NULL AND @with_episodes::boolean
    UNION SELECT unnest(@stays::uuid[])
)
SELECT e.id, e.ward, (e.status = 'active' AND NOT e.backfill)::boolean AS live, (o.id IS NOT NULL)::boolean AS has_episode,
       ARRAY(SELECT DISTINCT unnest(ARRAY['email ' || g.email, coalesce(
                 (SELECT 'person ' || coalesce(h.merged_into, h.id) FROM people h WHERE h.id = g.person_id), 'name ' || g.person)])
             FROM pages g WHERE g.episode_id = o.id AND @with_episodes::boolean)::text[] AS paged,
       hashtextextended(concat_ws(' ', e.xmin, o.xmin,
           (SELECT p.xmin FROM patients p WHERE p.id = e.patient_id),
           (SELECT r.xmin FROM observation_rounds r WHERE r.encounter_id = e.id),
           ARRAY(SELECT s.id FROM responses s WHERE s.encounter_id = e.id ORDER BY s.recorded_at DESC, s.id DESC LIMIT 3),
           ARRAY(SELECT c.xmin FROM scorer_cursors c WHERE c.encounter_id = e.id),
           ARRAY(SELECT a.xmin FROM alerts a WHERE a.subject_id = e.id AND a.ended_at IS NULL),
           ARRAY(SELECT g.xmin FROM pages g WHERE g.episode_id = o.id),
           ARRAY(SELECT b.xmin FROM sepsis_bundles b WHERE b.encounter_id = e.id),
           ARRAY(SELECT k.xmin FROM cases k WHERE k.encounter_id = e.id AND k.closed_at IS NULL),
           ARRAY(SELECT d.xmin FROM discharge_summaries d WHERE d.encounter_id = e.id AND e.status <> 'active')), 0)::bigint AS stamp
FROM encounters e
LEFT JOIN episodes o ON o.subject_id = e.id AND o.closed_at IS NULL
WHERE e.id = ANY (ARRAY(SELECT w.id FROM watched w));

-- name: NoticesStamp :one
SELECT hashtextextended(ARRAY(SELECT a.xmin FROM alerts a WHERE a.encounter_id IS NULL AND a.ended_at IS NULL)::text, 0)::bigint;

-- Every verified reading that is plotted, and the last of the others in each slot. It steps back through a monitor's sets a slot
-- at a time, and reads none in between. Comparing rows holds that to the index by layout, whatever the statistics say.
-- name: ChartReadings :many
WITH RECURSIVE layouts AS (
    SELECT k.layout, bool_or(k.verified AND k.measure = ANY (@plotted::text[])) AS verified FROM stay_series k
    WHERE k.encounter_id = @encounter_id AND k.measure = ANY (@measures::text[]) GROUP BY k.layout
), last_in_slot AS (
    SELECT l.layout, NULL::bigint AS seq, 'infinity'::timestamptz AS slot_start FROM layouts l WHERE NOT l.verified
    UNION ALL
    SELECT later.layout, earlier.seq, date_bin(@slot::interval, earlier.effective_at, 'epoch')
    FROM last_in_slot later,
    LATERAL (SELECT s.seq, s.effective_at FROM reading_sets s
             WHERE s.encounter_id = @encounter_id AND s.layout >= later.layout AND (s.layout, s.effective_at) < (later.layout, later.slot_start)
             ORDER BY s.layout DESC, s.effective_at DESC LIMIT 1) earlier
    WHERE earlier.effective_at >= @since::timestamptz
), charted AS (
    SELECT m.seq FROM last_in_slot m
    UNION ALL
    SELECT unnest(ARRAY(SELECT s.seq FROM reading_sets s
                        WHERE s.encounter_id = @encounter_id AND s.layout <= l.layout AND (s.layout, s.effective_at) >= (l.layout, @since::timestamptz)))
    FROM layouts l WHERE l.verified
)
SELECT * FROM (
    SELECT DISTINCT ON (o.measure, CASE WHEN o.source <> 'monitor' THEN o.id END, date_bin(@slot::interval, o.effective_at, 'epoch'))
           o.id, o.encounter_id, o.measure, o.effective_at, o.number, o.code, o.comparator, o.source, o.flag, o.reported_value, o.reported_unit
    FROM charted c, LATERAL (SELECT * FROM observations x WHERE x.encounter_id = @encounter_id AND x.seq = c.seq OFFSET 0) o
    WHERE o.measure = ANY (@measures::text[]) AND o.status = 'current' AND o.flag = ''
    ORDER BY o.measure, CASE WHEN o.source <> 'monitor' THEN o.id END, date_bin(@slot::interval, o.effective_at, 'epoch'), o.effective_at DESC
) thinned ORDER BY effective_at;

-- name: ChartScores :many
SELECT max(at)::timestamptz AS at, max(total)::integer AS total, bool_and(complete)::boolean AS complete
FROM scores WHERE encounter_id = @encounter_id AND name = @name AND at >= @since AND total IS NOT NULL
GROUP BY date_bin(@slot::interval, at, 'epoch') ORDER BY 1;

-- name: NewestRecorded :many
SELECT o.* FROM observations o
WHERE o.encounter_id = @encounter_id AND o.seq IN (
    SELECT s.seq FROM reading_sets s WHERE s.encounter_id = @encounter_id AND s.seq < @before_seq ORDER BY s.seq DESC LIMIT @sets)
ORDER BY o.seq DESC, o.id;
