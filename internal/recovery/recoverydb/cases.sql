-- name: InsertCases :many
INSERT INTO cases (id, consumer_group, topic, record_partition, record_offset, record_time, key, value, headers,
                   encounter_id, cause_code, cause, status, attempts, parked_at, retry_at)
SELECT id, @consumer_group, topic, record_partition, record_offset, record_time, key, value, headers::json,
       nullif(encounter_id, '00000000-0000-0000-0000-000000000000'), cause_code, cause, status, attempts, @now::timestamptz,
       CASE WHEN status = 'retrying' THEN @retry_at::timestamptz END
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@topics::text[]) AS topic, unnest(@partitions::integer[]) AS record_partition,
             unnest(@offsets::bigint[]) AS record_offset, unnest(@times::timestamptz[]) AS record_time,
             unnest(@keys::bytea[]) AS key, unnest(@record_values::bytea[]) AS value, unnest(@headers::text[]) AS headers,
             unnest(@encounter_ids::uuid[]) AS encounter_id, unnest(@cause_codes::text[]) AS cause_code,
             unnest(@causes::text[]) AS cause, unnest(@statuses::text[]) AS status, unnest(@attempts::integer[]) AS attempts) parked
WHERE NOT EXISTS (SELECT FROM erased_ids erased WHERE erased.id = parked.encounter_id)
ON CONFLICT (id) DO NOTHING
RETURNING id;

-- name: GetCase :one
SELECT * FROM cases WHERE id = $1;

-- Cases are of few kinds. Stepping from kind to kind through one index serves any mix of filters, however little it matches.
-- name: ListCases :many
WITH RECURSIVE kinds AS (
    (SELECT f.consumer_group, f.topic, f.cause_code, f.status FROM cases f ORDER BY 1, 2, 3, 4 LIMIT 1)
    UNION ALL
    SELECT following.consumer_group, following.topic, following.cause_code, following.status FROM kinds k, LATERAL (
        SELECT n.consumer_group, n.topic, n.cause_code, n.status FROM cases n
        WHERE (n.consumer_group, n.topic, n.cause_code, n.status) > (k.consumer_group, k.topic, k.cause_code, k.status)
        ORDER BY 1, 2, 3, 4 LIMIT 1) following
), wanted AS (
    SELECT * FROM kinds k
    WHERE (@consumer_group::text = '' OR k.consumer_group = @consumer_group) AND (@topic::text = '' OR k.topic = @topic)
      AND (@cause_code::text = '' OR k.cause_code = @cause_code)
      AND (@status::text = '' OR k.status = @status OR @status = 'open' AND k.status IN ('retrying', 'waiting'))
)
SELECT id, number, record_id, consumer_group, topic, record_partition, record_offset, encounter_id, cause_code, cause, status,
       attempts, retries, retry_failed, parked_at, retried_at, retry_at, closed_at, decided_by, reason, correction_id, operator_version
FROM cases WHERE number = ANY (ARRAY(
    SELECT found.number FROM wanted w, LATERAL (
        SELECT c.number FROM cases c
        WHERE (c.consumer_group, c.topic, c.cause_code, c.status) = (w.consumer_group, w.topic, w.cause_code, w.status) AND c.number > @after
          AND (sqlc.narg(encounter_id)::uuid IS NULL OR c.encounter_id = sqlc.narg(encounter_id))
        ORDER BY c.number LIMIT @row_limit) found
    ORDER BY found.number LIMIT @row_limit))
ORDER BY number;

-- name: CasesOfRecords :many
SELECT id, number, record_id, consumer_group, topic, record_partition, record_offset, encounter_id, cause_code, cause, status,
       attempts, retries, retry_failed, parked_at, retried_at, retry_at, closed_at, decided_by, reason, correction_id, operator_version
FROM cases WHERE record_id = ANY (@record_ids::uuid[]) ORDER BY number;

-- name: CountOpenCases :many
SELECT consumer_group, topic, cause_code, status, count(*) AS cases, count(*) FILTER (WHERE retry_failed) AS retry_failed,
       min(parked_at)::timestamptz AS oldest
FROM cases WHERE closed_at IS NULL GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4;

-- name: CountOpenRecords :many
SELECT topic, cause_code, count(DISTINCT record_id) AS records, count(DISTINCT record_id) FILTER (WHERE retry_failed) AS retry_failed,
       array_agg(DISTINCT consumer_group)::text[] AS groups, min(parked_at)::timestamptz AS oldest
FROM cases WHERE closed_at IS NULL GROUP BY 1, 2 ORDER BY 1, 2;

-- Here and below, a case that is retrying with no retry_at is with its owner's workflow, and needs none for its kind.
-- name: KindsOfCases :many
SELECT id, consumer_group, topic, cause_code, status, retry_failed, (decided_by <> '')::boolean AS decided,
       (status = 'waiting' OR closed_at IS NULL AND retry_at IS NOT NULL)::boolean AS open
FROM cases WHERE id = ANY (@ids::uuid[]);

-- name: StateOfKind :one
SELECT count(*) FILTER (WHERE status = 'retrying') AS retrying, count(*) FILTER (WHERE status = 'waiting') AS waiting,
       count(*) FILTER (WHERE retry_failed) AS retry_failed, count(*) FILTER (WHERE retry_at <= @now::timestamptz) AS due,
       coalesce(min(retry_at), @now)::timestamptz AS next_retry_at, coalesce(min(parked_at), @now)::timestamptz AS oldest
FROM cases WHERE consumer_group = $1 AND topic = $2 AND cause_code = $3 AND closed_at IS NULL AND (status = 'waiting' OR retry_at IS NOT NULL);

-- name: DueCases :many
SELECT sqlc.embed(k), c.key AS edited_key, c.value AS edited_value, c.headers AS edited_headers
FROM cases k LEFT JOIN case_corrections c ON c.id = k.correction_id
WHERE k.consumer_group = $1 AND k.topic = $2 AND k.cause_code = $3 AND k.closed_at IS NULL AND k.retry_at <= @now::timestamptz
ORDER BY k.retry_at, k.number LIMIT @row_limit;

-- name: SaveRetry :execrows
UPDATE cases SET status = $3, cause_code = $4, cause = $5, retry_at = $6, closed_at = $7, retry_failed = $8, retried_at = $9,
                 retries = retries + 1, version = version + 1
WHERE id = $1 AND version = $2;

-- name: OverdueCases :one
SELECT count(*) AS cases, count(DISTINCT e.id) AS patients
FROM cases k LEFT JOIN encounters e ON e.id = k.encounter_id
WHERE k.closed_at IS NULL AND k.parked_at < @before AND k.topic = ANY (@topics::text[]);

-- A kind with nothing to retry has Go's zero time.
-- name: OpenKindsOfCases :many
SELECT consumer_group, topic, cause_code, coalesce(min(retry_at), '0001-01-01Z')::timestamptz AS next_retry_at
FROM cases WHERE closed_at IS NULL AND (status = 'waiting' OR retry_at IS NOT NULL) GROUP BY 1, 2, 3;
