-- name: EncountersByVisit :many
SELECT id FROM encounters WHERE visit = $1 AND visit <> '' AND status <> 'cancelled';

-- The name is sought at the start of any word. The index finds its words, and position checks that they are in order.
-- name: SearchPatients :many
SELECT patients.id FROM patients
WHERE patients.id > @after AND merged_into IS NULL
  AND (@name::text = '' OR word_starts(name, 1) @> word_starts(@name, 12) AND position(' ' || lower(@name) IN ' ' || lower(name)) > 0)
  AND (@wards::text[] IS NULL OR EXISTS (SELECT FROM encounters e WHERE e.patient_id = patients.id AND (e.ward = ANY (@wards) OR e.id = ANY (@also::uuid[]))))
ORDER BY patients.id LIMIT @row_limit;

-- name: SearchPatientsAmong :many
SELECT id FROM patients
WHERE id = ANY (@ids::uuid[]) AND id > @after AND merged_into IS NULL AND position(' ' || lower(@name::text) IN ' ' || lower(name)) > 0
ORDER BY id LIMIT @row_limit;

-- name: SearchEncounters :many
SELECT found.id FROM (SELECT DISTINCT unnest(@statuses::text[]) AS status) wanted,
LATERAL (SELECT e.id FROM encounters e WHERE (e.status, e.id) > (wanted.status, @after::uuid) AND e.status <= wanted.status
           AND (@wards::text[] IS NULL OR e.ward = ANY (@wards) OR e.id = ANY (@also::uuid[]))
         ORDER BY e.status, e.id LIMIT @row_limit) found
ORDER BY found.id LIMIT @row_limit;

-- name: SearchEncountersAmong :many
SELECT id FROM (SELECT e.id, e.status FROM encounters e WHERE e.id = ANY (@ids::uuid[]) OFFSET 0) named
WHERE named.id > @after::uuid AND named.status = ANY (@statuses::text[]) ORDER BY id LIMIT @row_limit;

-- Each layout of readings, and each score, gives a page of its own, from an index that orders it by time alone.
-- The planner expects few readings of a set to be current, and would sort the whole stay if it could see the limit.
-- The span must begin, or end, at the cursor's time. A diastolic pressure is a part of its systolic's panel.
-- name: SearchObservations :many
SELECT at::timestamptz AS at, key::text AS key FROM (
    SELECT reading.effective_at AS at, reading.id::text AS key
    FROM (SELECT DISTINCT s.encounter_id, s.layout FROM stay_series s
          WHERE s.encounter_id = ANY (@encounters::uuid[]) AND s.measure = ANY (@measures::text[])) k,
    LATERAL (
        SELECT o.effective_at, o.id FROM observations o
        WHERE o.encounter_id = k.encounter_id AND o.layout = k.layout AND o.measure = ANY (@measures::text[]) AND o.status = 'current'
          AND o.effective_at >= @since::timestamptz AND o.effective_at < @until::timestamptz
          AND (o.effective_at <> @after_time::timestamptz OR o.id::text COLLATE "C" > @after_key::text)
          AND (o.measure <> 'diastolic_bp' OR NOT EXISTS (
              SELECT FROM observations p
              WHERE p.encounter_id = o.encounter_id AND p.effective_at = o.effective_at AND p.measure = 'systolic_bp' AND p.status = 'current' OFFSET 0))
        ORDER BY CASE WHEN @newest_first::boolean THEN o.effective_at END DESC, o.effective_at FETCH FIRST (SELECT @row_limit::integer) ROWS WITH TIES) reading
    UNION ALL
    SELECT score.at, score.key
    FROM (SELECT DISTINCT unnest(@encounters::uuid[]) AS id) stay, (SELECT DISTINCT unnest(@scores::text[]) AS name) wanted,
    LATERAL (
        SELECT keyed.at, keyed.key FROM (
            SELECT c.at, replace(stay.id::text, '-', '') || '-' || c.name || '-' || (extract(epoch FROM c.at) * 1000000)::bigint AS key
            FROM scores c WHERE c.encounter_id = stay.id AND c.name = wanted.name AND c.at >= @since AND c.at < @until) keyed
        WHERE keyed.at <> @after_time OR keyed.key COLLATE "C" > @after_key
        ORDER BY CASE WHEN @newest_first THEN keyed.at END DESC, keyed.at LIMIT @row_limit::integer) score
) found
ORDER BY CASE WHEN @newest_first THEN at END DESC, at, key COLLATE "C" LIMIT @row_limit::integer;

-- A reading's id is its set's, but for the last two bytes, unless the set lists its ids.
-- name: GetObservations :many
SELECT o.* FROM unnest(@ids::uuid[]) AS wanted,
LATERAL (SELECT s.encounter_id, s.seq FROM reading_sets s WHERE s.id = (left(wanted::text, -4) || '0000')::uuid OR s.ids @> ARRAY[wanted] OFFSET 0) found,
LATERAL (SELECT * FROM observations x WHERE x.encounter_id = found.encounter_id AND x.seq = found.seq AND x.id = wanted LIMIT 1) o;

-- name: PressuresAt :many
SELECT o.* FROM (SELECT DISTINCT unnest(@encounters::uuid[]) AS encounter_id, unnest(@times::timestamptz[]) AS at) wanted,
LATERAL (SELECT * FROM observations x
         WHERE x.encounter_id = wanted.encounter_id AND x.effective_at = wanted.at AND x.measure IN ('systolic_bp', 'diastolic_bp') AND x.status = 'current'
         OFFSET 0) o
ORDER BY o.seq;

-- name: IdentifiersOf :many
SELECT resource_id, system, value FROM fhir_identifiers WHERE resource_id = ANY (@ids::uuid[]) ORDER BY system, value;
