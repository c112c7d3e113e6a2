-- name: EncountersByVisit :many
SELECT id FROM encounters WHERE visit = $1 AND visit <> '' AND status <> 'cancelled';

-- In these searches a null list leaves that parameter out, and an empty one matches nothing.
-- name: SearchPatients :many
SELECT id FROM patients
WHERE id > @after AND merged_into IS NULL AND (@ids::uuid[] IS NULL OR id = ANY (@ids::uuid[]))
  AND (@name::text = '' OR position(' ' || lower(@name) IN ' ' || lower(name)) > 0)
ORDER BY id LIMIT @row_limit;

-- name: SearchEncounters :many
SELECT id FROM encounters
WHERE id > @after AND (@ids::uuid[] IS NULL OR id = ANY (@ids::uuid[])) AND (@patients::uuid[] IS NULL OR patient_id = ANY (@patients::uuid[]))
  AND (@statuses::text[] IS NULL OR status = ANY (@statuses::text[]))
ORDER BY id LIMIT @row_limit;

-- name: SearchFlags :many
SELECT id FROM alerts WHERE id > @after AND subject_id = ANY (@encounters::uuid[]) ORDER BY id LIMIT @row_limit;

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
SELECT detail FROM scores WHERE encounter_id = $1 AND name = $2 AND at = $3;
