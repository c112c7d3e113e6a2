-- The keys must be sorted: that is the lock order.
-- name: LockSubjects :exec
SELECT pg_advisory_xact_lock(key) FROM unnest(@keys::bigint[]) AS key;

-- name: EncountersByID :many
SELECT * FROM encounters WHERE id = ANY (@ids::uuid[]);

-- name: StaysForTriage :many
SELECT sqlc.embed(e),
       (SELECT s.settings -> 'rules_off' FROM encounter_settings s WHERE s.encounter_id = e.id ORDER BY s.seq DESC LIMIT 1)::jsonb AS rules_off
FROM encounters e WHERE e.id = ANY (@ids::uuid[]);

-- name: CurrentAlerts :many
SELECT * FROM alerts WHERE (subject_id = ANY (@subject_ids::uuid[]) AND ended_at IS NULL) OR id = ANY (@also_ids::uuid[])
ORDER BY id;

-- name: AlertsOfSubject :many
SELECT * FROM alerts WHERE subject_id = $1 ORDER BY id;

-- name: SubjectsWithCurrentAlerts :many
SELECT DISTINCT subject_id FROM alerts WHERE subject_id = ANY (@subject_ids::uuid[]) AND ended_at IS NULL AND raiser = @raiser;

-- name: AlertsRestingOn :many
SELECT id, subject_id, rule, onset_at, recovered_at, ended_at FROM alerts
WHERE subject_id = ANY (@subject_ids::uuid[]) AND raiser = @raiser AND status <> 'retracted' AND evidence && @observation_ids::uuid[];

-- name: EpisodesByID :many
SELECT * FROM episodes WHERE id = ANY (@ids::uuid[]) ORDER BY id;

-- name: RecentPageRequests :many
SELECT recent.* FROM (SELECT unnest(@episode_ids::uuid[]) AS id) episode,
LATERAL (SELECT * FROM page_requests s WHERE s.episode_id = episode.id ORDER BY s.number DESC LIMIT 32) recent
ORDER BY recent.episode_id, recent.number;

-- name: SaveEpisodes :batchexec
INSERT INTO episodes (id, subject_id, encounter_id, ward, audience, severity, last_page_request, answered, answered_at,
                      answered_by, corrections, opened_at, closed_at, escalated_call, escalated_at, told_corrections)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
ON CONFLICT (id) DO UPDATE
SET severity = excluded.severity, last_page_request = excluded.last_page_request, answered = excluded.answered,
    answered_at = excluded.answered_at, answered_by = excluded.answered_by, corrections = excluded.corrections,
    closed_at = excluded.closed_at, escalated_call = excluded.escalated_call, escalated_at = excluded.escalated_at;

-- name: AddToldCorrections :exec
UPDATE episodes SET told_corrections = told_corrections + @told WHERE id = @id;

-- name: InsertPageRequests :batchexec
INSERT INTO page_requests (episode_id, number, reason, severity, alert_id, rule, set_at, set_seq, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: SaveAlerts :batchexec
INSERT INTO alerts (id, subject_id, encounter_id, ward, rule, raiser, severity, level, status, historical, pages,
                    episode_id, explanation, evidence, version, onset_at, better_since, better_peak, quiet_since,
                    recovered_at, created_at, acknowledged_at, acknowledged_by, snoozed_until, snooze_reason,
                    ended_at, ended_by, end_reason, audience, asked_version, page_request, joined_later, silenced,
                    ended_with, continues)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23,
        $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35)
ON CONFLICT (id) DO UPDATE
SET severity = excluded.severity, level = excluded.level, status = excluded.status, pages = excluded.pages,
    episode_id = excluded.episode_id, explanation = excluded.explanation, evidence = excluded.evidence,
    version = excluded.version, better_since = excluded.better_since, better_peak = excluded.better_peak,
    quiet_since = excluded.quiet_since, recovered_at = excluded.recovered_at,
    acknowledged_at = excluded.acknowledged_at, acknowledged_by = excluded.acknowledged_by,
    snoozed_until = excluded.snoozed_until, snooze_reason = excluded.snooze_reason, ended_at = excluded.ended_at,
    ended_by = excluded.ended_by, end_reason = excluded.end_reason, asked_version = excluded.asked_version,
    page_request = excluded.page_request, joined_later = excluded.joined_later, silenced = excluded.silenced,
    ended_with = excluded.ended_with;

-- name: InsertAlertHistory :copyfrom
INSERT INTO alert_history (alert_id, subject_id, version, at, onset_at, kind, ward, severity, explanation, pages, asks,
                           seen_version, actor, note, snoozed_until, historical)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16);

-- The clock is read while the table is locked, which postgres.SettledUntil relies on.
-- name: NoteAlertUpdates :exec
INSERT INTO alert_updates (alert_id, updated_at) SELECT id, clock_timestamp() FROM unnest(@ids::uuid[]) AS id
ON CONFLICT (alert_id) DO UPDATE SET updated_at = excluded.updated_at;

-- name: LastAlertChange :one
SELECT kind, actor, note, seen_version FROM alert_history WHERE alert_id = $1 ORDER BY id DESC LIMIT 1;

-- name: HasNote :one
SELECT EXISTS (SELECT FROM alert_history
               WHERE subject_id = @subject_id AND at >= @since AND note <> '' AND actor <> '' AND actor = @actor AND note = @note);

-- name: AlertOfPage :one
SELECT s.alert_id FROM pages p JOIN page_requests s ON s.episode_id = p.episode_id AND s.number = p.page_request WHERE p.id = $1;

-- name: SameConcern :one
SELECT a.id FROM alerts a JOIN alert_history h ON h.alert_id = a.id AND h.kind = 'raised'
WHERE a.subject_id = @subject_id AND a.rule = 'staff_concern' AND h.actor = @actor AND h.explanation ->> 'summary' = @summary::text
  AND (a.status = 'open' OR a.created_at > @since)
ORDER BY a.id DESC LIMIT 1;

-- name: GetAlert :one
SELECT * FROM alerts WHERE id = $1;

-- name: GetEpisode :one
SELECT * FROM episodes WHERE id = $1;

-- name: ListAlerts :many
SELECT * FROM alerts a
WHERE a.id > @after AND (sqlc.narg(encounter_id)::uuid IS NULL OR a.subject_id = sqlc.narg(encounter_id))
  AND (@status::text = '' OR a.status = @status)
  AND (@ward::text = '' OR a.ward = @ward OR cardinality(@formerly::text[]) > 0 AND a.ward = ANY (@formerly))
  AND (@wards::text[] IS NULL OR a.subject_id = ANY (@also::uuid[]) OR a.encounter_id IS NULL AND (a.ward = '' AND a.ended_at IS NULL OR a.ward = ANY (@wards))
       OR EXISTS (SELECT FROM encounters e WHERE e.id = a.encounter_id AND e.ward = ANY (@wards)))
ORDER BY a.id LIMIT @row_limit;

-- Of each rule, and of each concern, only the last alert counts. The sweep finds overdue observations again by itself.
-- name: LastAlertsEndedWithStay :many
SELECT last.id FROM (
    SELECT DISTINCT ON (a.rule, CASE a.rule WHEN 'staff_concern' THEN a.explanation ->> 'summary' END) a.id, a.ended_with FROM alerts a
    WHERE a.subject_id = @subject_id AND NOT a.historical AND a.raiser <> 'rounds'
    ORDER BY a.rule, CASE a.rule WHEN 'staff_concern' THEN a.explanation ->> 'summary' END, a.created_at DESC, a.id DESC) last
WHERE last.ended_with <> '';

-- name: PagesSinceAnswered :many
SELECT * FROM pages WHERE episode_id = @episode_id AND page_request > @answered AND kind = 'alarm' AND status <> 'withdrawn';
