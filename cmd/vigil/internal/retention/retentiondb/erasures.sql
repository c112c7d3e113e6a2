-- name: InsertErasure :one
INSERT INTO erasures (id, patient_id, requested_at, requested_by, reason, known_since, recheck_at, has_search, has_buckets, identity)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
RETURNING *;

-- name: GetErasure :one
SELECT * FROM erasures WHERE id = $1;

-- name: ErasureOfPatient :one
SELECT e.* FROM erasures e JOIN erased_ids i ON i.erasure_id = e.id WHERE i.id = @patient_id AND i.kind = 'patient';

-- name: ListErasures :many
SELECT * FROM erasures WHERE id < @before AND (sqlc.narg(patient_id)::uuid IS NULL OR patient_id = sqlc.narg(patient_id)) ORDER BY id DESC LIMIT @row_limit;

-- name: UnfinishedErasures :many
SELECT id FROM erasures WHERE finished_at IS NULL;

-- name: SaveIdentity :exec
UPDATE erasures SET identity = @identity WHERE id = @id AND finished_at IS NULL;

-- name: ReopenErasure :one
UPDATE erasures SET identity = @identity, finished_at = NULL WHERE id = @id RETURNING *;

-- name: NoteKnownSince :exec
UPDATE erasures SET known_since = least(known_since, @since::timestamptz) WHERE id = @id;

-- name: NoteErasureProblem :exec
UPDATE erasures SET problem = @problem WHERE id = @id AND problem <> @problem;

-- erased_ids does the work of expired_stays from now on, except for a stay whose documents are left to retention.
-- name: FinishErasure :execrows
WITH forgotten AS (
    DELETE FROM erased_ids WHERE erased_ids.erasure_id = @id AND erased_ids.kind <> ALL (@kept::text[])
), stays AS (
    DELETE FROM expired_stays x USING erased_ids i JOIN erasures e ON e.id = i.erasure_id
    WHERE e.id = @id AND x.encounter_id = i.id AND (x.next_step = 'done' OR x.next_step = 'documents' AND e.has_search)
)
UPDATE erasures SET identity = NULL, finished_at = @at::timestamptz WHERE erasures.id = @id AND finished_at IS NULL;

-- name: NoteErasedIDs :exec
INSERT INTO erased_ids (id, erasure_id, kind) SELECT unnest(@ids::uuid[]), @erasure_id, @kind ON CONFLICT DO NOTHING;

-- name: NoteIDsOfSubjects :exec
INSERT INTO erased_ids (id, erasure_id, kind)
SELECT found.id, @erasure_id, found.kind FROM (
    SELECT a.subject_id AS id, 'subject' AS kind FROM alerts a WHERE a.subject_id = ANY (@subjects::uuid[])
    UNION SELECT a.id, CASE WHEN a.encounter_id IS NULL THEN 'notice' ELSE 'other' END FROM alerts a WHERE a.subject_id = ANY (@subjects::uuid[])
    UNION SELECT e.id, 'episode' FROM episodes e WHERE e.subject_id = ANY (@subjects::uuid[])
    UNION SELECT p.id, 'other' FROM pages p JOIN episodes e ON e.id = p.episode_id WHERE e.subject_id = ANY (@subjects::uuid[])
    UNION SELECT b.id, 'bundle' FROM sepsis_bundles b WHERE b.encounter_id = ANY (@subjects::uuid[])
    UNION SELECT unnest(x.reminders), 'notice' FROM expired_stays x WHERE x.encounter_id = ANY (@subjects::uuid[])
) found
ON CONFLICT DO NOTHING;

-- name: ErasedIDs :many
SELECT id, kind FROM erased_ids WHERE erasure_id = $1;

-- name: StaysOfPatients :many
SELECT id FROM encounters WHERE patient_id = ANY (@patients::uuid[]) ORDER BY id;

-- name: FormerNames :many
SELECT name FROM former_names WHERE patient_id = ANY (@patients::uuid[]);

-- name: RemovedStaysOfPatients :many
SELECT encounter_id FROM expired_stays WHERE patient_id = ANY (@patients::uuid[]);

-- name: IsStillPaging :one
SELECT EXISTS (
    SELECT FROM episodes e WHERE e.subject_id = ANY (@subjects::uuid[])
      AND (e.closed_at IS NULL AND e.audience <> 'operator' AND (e.encounter_id IS NOT NULL OR e.audience = 'stray_result')
           OR EXISTS (SELECT FROM pages p WHERE p.episode_id = e.id AND p.status = 'pending')));

-- name: UnreviewedEmergencies :many
SELECT id FROM access_grants WHERE encounter_id = @encounter_id AND grounds = 'emergency' AND reviewed_at IS NULL ORDER BY id;

-- name: SubjectsWithAlerts :many
SELECT DISTINCT subject_id FROM alerts WHERE subject_id = ANY (@subjects::uuid[]);
