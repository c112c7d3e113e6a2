-- name: EncountersByVisit :many
SELECT id FROM encounters WHERE visit = $1 AND visit <> '' AND status <> 'cancelled';

-- The name is sought at the start of any word. The index finds its words, and position checks that they are in order.
-- name: SearchPatients :many
SELECT id FROM patients
WHERE id > @after AND merged_into IS NULL
  AND (@name::text = '' OR word_starts(name, 1) @> word_starts(@name, 12) AND position(' ' || lower(@name) IN ' ' || lower(name)) > 0)
ORDER BY id LIMIT @row_limit;

-- name: SearchPatientsAmong :many
SELECT id FROM patients
WHERE id = ANY (@ids::uuid[]) AND id > @after AND merged_into IS NULL AND position(' ' || lower(@name::text) IN ' ' || lower(name)) > 0
ORDER BY id LIMIT @row_limit;

-- name: SearchEncounters :many
SELECT found.id FROM (SELECT DISTINCT unnest(@statuses::text[]) AS status) wanted,
LATERAL (SELECT e.id FROM encounters e WHERE (e.status, e.id) > (wanted.status, @after::uuid) AND e.status <= wanted.status
         ORDER BY e.status, e.id LIMIT @row_limit) found
ORDER BY found.id LIMIT @row_limit;

-- name: SearchEncountersAmong :many
SELECT id FROM (SELECT e.id, e.status FROM encounters e WHERE e.id = ANY (@ids::uuid[]) OFFSET 0) named
WHERE named.id > @after::uuid AND named.status = ANY (@statuses::text[]) ORDER BY id LIMIT @row_limit;

-- name: SearchFlags :many
SELECT found.id FROM (SELECT DISTINCT unnest(@encounters::uuid[]) AS id) stay,
LATERAL (SELECT a.id FROM alerts a WHERE a.subject_id = stay.id AND a.id > @after ORDER BY a.id LIMIT @row_limit) found
ORDER BY found.id LIMIT @row_limit;

-- A diastolic pressure is a part of its systolic's panel.
-- name: SearchObservations :many
SELECT rank::bigint AS rank, key::text AS key FROM (
    SELECT sqlc.arg(direction)::integer * (extract(epoch FROM o.effective_at) * 1000000)::bigint AS rank, o.id::text AS key FROM observations o
    WHERE o.encounter_id = ANY (@encounters::uuid[]) AND o.status = 'current' AND o.measure = ANY (@measures::text[])
      AND o.effective_at >= @since::timestamptz AND o.effective_at < @until::timestamptz
      AND (@ids::uuid[] IS NULL OR o.id = ANY (@ids::uuid[]))
      AND NOT (o.measure = 'diastolic_bp' AND EXISTS (
          SELECT FROM observations s
          WHERE s.encounter_id = o.encounter_id AND s.measure = 'systolic_bp' AND s.effective_at = o.effective_at AND s.status = 'current'))
    UNION ALL
    SELECT sqlc.arg(direction)::integer * (extract(epoch FROM c.at) * 1000000)::bigint,
           replace(c.encounter_id::text, '-', '') || '-' || c.name || '-' || (extract(epoch FROM c.at) * 1000000)::bigint FROM scores c
    WHERE c.encounter_id = ANY (@encounters::uuid[]) AND c.name = ANY (@scores::text[]) AND c.at >= @since::timestamptz AND c.at < @until::timestamptz
) found
WHERE (rank, key) > (@after_rank::bigint, @after_key::text) ORDER BY rank, key LIMIT @row_limit;

-- name: ScoreAt :one
SELECT * FROM explained_scores WHERE encounter_id = $1 AND name = $2 AND at = $3;
