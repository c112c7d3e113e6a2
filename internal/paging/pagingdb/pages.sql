-- name: InsertPage :exec
INSERT INTO pages (id, episode_id, encounter_id, kind, call, page_request, step, ward, recipient, person, email, phone, status, created_at, backstop_at,
                   person_id, also_as, person_channels)
VALUES (@id, @episode_id, @encounter_id, @kind, @call, @page_request, @step, @ward, @recipient, @person, @email, @phone, @status, @created_at, @backstop_at,
        @person_id, coalesce(@also_as::text[], '{}'), coalesce((SELECT h.channels FROM people h WHERE h.id = @person_id), '{}'));

-- name: LockPage :one
SELECT * FROM pages WHERE id = $1 FOR NO KEY UPDATE;

-- name: PageSubject :one
SELECT e.subject_id FROM pages p JOIN episodes e ON e.id = p.episode_id WHERE p.id = $1;

-- name: UnsentPages :many
SELECT p.id, p.kind, p.call, p.step, p.recipient, c.cause, s.reason
FROM pages p JOIN calls c ON c.episode_id = p.episode_id AND c.number = p.call
JOIN page_requests s ON s.episode_id = c.episode_id AND s.number = c.page_request
WHERE p.episode_id = $1 AND p.status = 'pending' AND p.attempted_at IS NULL ORDER BY p.kind, p.call, p.recipient, p.id;

-- Those that no pager has taken in time, and those whose pager has stopped. Those that the caller has in hand must not fill the batch.
-- name: LatePages :many
(SELECT p.id FROM pages p
 WHERE p.status = 'pending' AND p.backstop_at <= @now AND NOT EXISTS (SELECT FROM page_leases l WHERE l.page_id = p.id)
   AND p.id <> ALL (coalesce(@in_hand::uuid[], '{}'))
 ORDER BY p.backstop_at LIMIT @row_limit)
UNION ALL
(SELECT l.page_id FROM page_leases l WHERE l.expires_at <= now() AND l.page_id <> ALL (coalesce(@in_hand::uuid[], '{}'))
 ORDER BY l.expires_at LIMIT @row_limit);

-- Leases go by the database's clock, since those of two pagers may differ by more than a lease.
-- name: PageLease :one
SELECT holder, (expires_at > clock_timestamp())::boolean AS live FROM page_leases WHERE page_id = $1;

-- name: LeasePage :exec
INSERT INTO page_leases (page_id, holder, expires_at) VALUES (@page_id, @holder, clock_timestamp() + make_interval(secs => @seconds))
ON CONFLICT (page_id) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at;

-- name: RenewPageLease :execrows
UPDATE page_leases SET expires_at = clock_timestamp() + make_interval(secs => @seconds) WHERE page_id = @page_id AND holder = @holder;

-- name: ReleasePage :exec
DELETE FROM page_leases WHERE page_id = @page_id AND (holder = @holder OR expires_at <= clock_timestamp());

-- name: MarkPageAttempted :exec
UPDATE pages SET attempted_at = @at::timestamptz WHERE id = @id AND attempted_at IS NULL;

-- Those of the later pages to the same person or, if there are none because the role has passed on, to the same role.
-- name: LaterPageStatuses :many
WITH later AS (
    SELECT x.id, (x.person, x.email, x.phone) = (p.person, p.email, p.phone) AND coalesce(x.person_id = p.person_id, true) AS is_theirs
    FROM pages p JOIN pages x ON x.episode_id = p.episode_id AND x.call > p.call AND x.kind = 'alarm'
    WHERE p.id = $1 AND (x.recipient = p.recipient OR p.recipient = ANY (x.also_as))
)
SELECT DISTINCT g.status FROM pages g
WHERE g.id = ANY (ARRAY(SELECT later.id FROM later WHERE later.is_theirs OR NOT EXISTS (SELECT FROM later own WHERE own.is_theirs)));

-- name: DeliveriesOf :many
SELECT * FROM page_deliveries WHERE page_id = ANY (@page_ids::uuid[]) ORDER BY id;

-- name: GetPage :one
SELECT * FROM pages WHERE id = $1;

-- name: MarkPageDelivered :execrows
UPDATE pages SET status = 'delivered', delivered_at = @at::timestamptz WHERE id = @id AND delivered_at IS NULL;

-- name: MarkPageFailed :execrows
UPDATE pages SET status = 'failed', failed_at = @at::timestamptz WHERE id = @id AND status = 'pending';

-- name: WithdrawPage :exec
UPDATE pages SET status = 'withdrawn' WHERE id = $1 AND status IN ('pending', 'failed');

-- name: DeclinePage :execrows
UPDATE pages SET declined_at = @at::timestamptz, declined_by = @declined_by WHERE id = @id AND declined_at IS NULL;

-- name: AcknowledgePage :execrows
UPDATE pages SET acknowledged_at = @at::timestamptz, acknowledged_by = @acknowledged_by WHERE id = @id AND acknowledged_at IS NULL;

-- Of a page that is sent more than once, the recipient may have read only the first.
-- name: RecordPageShown :exec
UPDATE pages SET shown = @shown WHERE id = @id AND shown = '[]';

-- name: InsertDelivery :exec
INSERT INTO page_deliveries (page_id, channel, at, error) VALUES ($1, $2, $3, $4);

-- name: PageReasons :one
SELECT c.cause, c.severity, s.reason,
       coalesce((SELECT b.severity FROM calls b WHERE b.episode_id = c.episode_id AND b.number = c.number - 1), c.severity)::text AS severity_before
FROM calls c JOIN page_requests s ON s.episode_id = c.episode_id AND s.number = c.page_request
WHERE c.episode_id = $1 AND c.number = $2;

-- name: PagingAlerts :many
SELECT * FROM alerts WHERE subject_id = $1 AND ended_at IS NULL AND pages ORDER BY id;

-- name: RetractedAlerts :many
SELECT * FROM alerts WHERE subject_id = $1 AND episode_id = $2 AND status = 'retracted' ORDER BY id;

-- name: VitalsForPage :many
SELECT DISTINCT ON (array_position(@measures::text[], o.measure)) o.* FROM stay_series k,
LATERAL (SELECT * FROM observations x
         WHERE x.encounter_id = k.encounter_id AND x.layout = k.layout AND x.measure = k.measure
           AND x.effective_at >= @since AND x.status = 'current' AND x.flag = ''
         ORDER BY x.effective_at DESC, x.seq DESC LIMIT 1) o
WHERE k.encounter_id = @encounter_id AND k.measure = ANY (@measures::text[])
ORDER BY array_position(@measures::text[], o.measure), o.effective_at DESC, o.seq DESC;

-- name: ScoresBefore :many
SELECT s.at, s.total, s.complete FROM scores s
WHERE s.encounter_id = @encounter_id AND s.name = @name AND s.at IN (
    SELECT (SELECT max(x.at) FROM scores x WHERE x.encounter_id = @encounter_id AND x.name = @name AND x.at < moment)
    FROM unnest(@moments::timestamptz[]) AS moment)
ORDER BY s.at;

-- name: ListPages :many
SELECT * FROM pages p
WHERE (p.created_at, p.id) > (@after_time::timestamptz, @after_id::uuid)
  AND (sqlc.narg(encounter_id)::uuid IS NULL OR p.encounter_id = sqlc.narg(encounter_id))
  AND (sqlc.narg(episode_id)::uuid IS NULL OR p.episode_id = sqlc.narg(episode_id))
  AND (@ward::text = '' OR p.ward = @ward OR cardinality(@formerly::text[]) > 0 AND p.ward = ANY (@formerly))
  AND (@status::text = '' OR p.status = @status)
  AND (@wards::text[] IS NULL OR p.encounter_id IS NULL AND p.ward = ANY (@wards)
       OR EXISTS (SELECT FROM episodes n WHERE n.id = p.episode_id
                  AND (n.subject_id = ANY (@also::uuid[]) OR p.encounter_id IS NULL AND p.ward = '' AND n.closed_at IS NULL))
       OR EXISTS (SELECT FROM encounters e WHERE e.id = p.encounter_id AND e.ward = ANY (@wards)))
ORDER BY p.created_at, p.id LIMIT @row_limit;
