-- name: UnfinishedEpisodes :many
SELECT e.id FROM episodes e WHERE e.closed_at IS NULL UNION SELECT c.id FROM corrected_episodes c;

-- name: UnfinishedEpisodesAmong :many
SELECT e.id, EXISTS (SELECT FROM calls c WHERE c.episode_id = e.id OFFSET 0) AS called FROM episodes e
WHERE e.id = ANY (@ids::uuid[]) AND (e.closed_at IS NULL OR EXISTS (SELECT FROM corrected_episodes c WHERE c.id = e.id));

-- The open episodes of these stays, and of their patients' other stays.
-- name: OpenEpisodesOfPatients :many
SELECT e.id, given.id AS given_id, EXISTS (SELECT FROM calls c WHERE c.episode_id = e.id OFFSET 0) AS called
FROM encounters given JOIN encounters stay ON stay.patient_id = given.patient_id JOIN episodes e ON e.subject_id = stay.id
WHERE given.id = ANY (@encounter_ids::uuid[]) AND e.closed_at IS NULL;

-- name: PresentStay :one
SELECT present_id FROM present_stays WHERE encounter_id = $1;

-- A time that is absent is Go's zero time.
-- name: EpisodeFacts :many
SELECT sqlc.embed(e), coalesce(stay.ward, e.ward)::text AS ward,
       (CASE WHEN stay.status = 'active' THEN stay.bed ELSE '' END)::text AS bed,
       coalesce(stay.status <> 'active', false)::boolean AS discharged,
       coalesce(stay.id <> e.encounter_id, false)::boolean AS readmitted,
       coalesce((SELECT m.at FROM encounter_moves m WHERE m.encounter_id = stay.id ORDER BY m.seq DESC LIMIT 1),
                '0001-01-01Z')::timestamptz AS moved_at,
       coalesce((SELECT s.created_at FROM page_requests s WHERE s.episode_id = e.id AND s.number = 1 + greatest(e.answered,
                    (SELECT c.page_request FROM calls c WHERE c.episode_id = e.id ORDER BY c.number DESC LIMIT 1))),
                '0001-01-01Z')::timestamptz AS requested_at,
       EXISTS (SELECT FROM observation_rounds r WHERE r.encounter_id = e.encounter_id AND NOT r.paused
               AND (r.last_round_at IS NULL OR r.last_round_at < e.answered_at)) AS awaits_round,
       coalesce((SELECT min(coalesce(a.snoozed_until, '0001-01-01Z')) FROM alerts a
                 WHERE a.subject_id = e.subject_id AND a.ended_at IS NULL AND a.pages), '0001-01-01Z')::timestamptz AS snoozed_until,
       EXISTS (SELECT FROM corrected_episodes x WHERE x.id = e.id) AS corrected,
       coalesce((SELECT min(a.page_request) FROM alerts a WHERE a.subject_id = e.subject_id AND a.ended_at IS NULL AND a.pages
                 AND a.rule = 'staff_concern' AND a.status = 'open'), 0)::integer AS concern_page_request
FROM episodes e
LEFT JOIN encounters stay ON stay.id = (SELECT p.present_id FROM present_stays p WHERE p.encounter_id = e.encounter_id)
WHERE e.id = ANY (@ids::uuid[]) ORDER BY e.id;

-- name: LastCalls :many
SELECT c.* FROM episodes e
JOIN calls c ON c.episode_id = e.id AND c.number = (SELECT max(x.number) FROM calls x WHERE x.episode_id = e.id)
WHERE e.id = ANY (@ids::uuid[]);

-- name: InsertCall :exec
INSERT INTO calls (episode_id, number, cause, page_request, ward, severity, step, final, by_backstop, made_at, answer_by, bed, discharged)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13);

-- name: RolesReached :many
SELECT DISTINCT unnest(also_as || recipient)::text FROM pages
WHERE episode_id = @episode_id AND page_request > @answered AND ward = @ward AND kind = 'alarm'
  AND status <> 'withdrawn' AND (status = 'shadow') = @shadow::boolean;

-- A page that is being sent may already have arrived.
-- name: LastPageToEachRecipient :many
SELECT DISTINCT ON (recipient, person, person_id, email, phone) * FROM pages
WHERE episode_id = $1 AND kind = 'alarm' AND (status IN ('delivered', 'shadow') OR status = 'pending' AND attempted_at IS NOT NULL)
ORDER BY recipient, person, person_id, email, phone, status = 'shadow', call DESC;

-- The pages of each role's latest call, and any earlier ones of the present step that were declined or failed.
-- name: UnansweredPages :many
SELECT p.* FROM episodes e JOIN pages p ON p.episode_id = e.id
WHERE e.id = ANY (@ids::uuid[]) AND e.closed_at IS NULL AND p.page_request > e.answered AND p.kind = 'alarm' AND p.status <> 'withdrawn'
  AND (p.call = (SELECT max(x.call) FROM pages x
                 WHERE x.episode_id = e.id AND (x.recipient = p.recipient OR p.recipient = ANY (x.also_as)) AND x.kind = 'alarm')
       OR (p.declined_at IS NOT NULL OR p.status = 'failed')
          AND p.step = (SELECT c.step FROM calls c WHERE c.episode_id = e.id ORDER BY c.number DESC LIMIT 1))
ORDER BY p.call, p.recipient, p.person, p.id;

-- name: NoticeCorrections :exec
INSERT INTO correction_notices (episode_id, seq, noticed_at) SELECT e.id, unnest(e.corrections), @now FROM episodes e WHERE e.id = @id
ON CONFLICT DO NOTHING;

-- name: TakeSettledCorrections :many
UPDATE correction_notices n SET told = true FROM episodes e
WHERE n.episode_id = @id AND e.id = n.episode_id AND NOT n.told AND n.noticed_at <= @noticed_by
  AND (n.noticed_at <= @overdue OR NOT EXISTS (
    SELECT FROM scorer_cursors c WHERE c.encounter_id = e.encounter_id AND c.applied_seq < n.seq))
RETURNING n.seq;

-- name: StaysWithPagesPendingSince :many
SELECT DISTINCT encounter_id::uuid FROM pages WHERE status = 'pending' AND backstop_at < @before::timestamptz AND encounter_id IS NOT NULL;
