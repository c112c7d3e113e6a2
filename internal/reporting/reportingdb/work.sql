-- name: InsertWork :execrows
INSERT INTO report_work (id, facility_id, report_id, patient_id, correlation_id, event, phase, stage, due_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT DO NOTHING;

-- name: GetWork :one
SELECT * FROM report_work WHERE id = $1;

-- name: LockWork :one
SELECT * FROM report_work WHERE id = $1 FOR NO KEY UPDATE;

-- name: LoadWork :one
SELECT sqlc.embed(w), sqlc.embed(f), EXISTS (SELECT FROM cases c WHERE c.owner_id = w.id AND c.status <> 'resolved') AS has_case
FROM report_work w JOIN facilities f ON f.id = w.facility_id WHERE w.id = $1;

-- name: LockWorkWithEntry :one
SELECT w.phase, w.stage, sqlc.embed(e) FROM report_work w JOIN report_entries e ON e.report_id = w.report_id AND e.patient_id = w.patient_id
WHERE w.id = $1 FOR NO KEY UPDATE OF w;

-- name: FinishAcquiring :exec
UPDATE report_work SET stage = CASE phase WHEN 'Census' THEN 'done' ELSE 'normalize' END WHERE id = $1 AND phase = $2 AND stage = 'acquire';

-- name: SaveWork :exec
UPDATE report_work SET phase = $2, stage = $3, evaluation = $4 WHERE id = $1;

-- name: CancelWork :exec
WITH cancelled AS (UPDATE acquisition_log SET status = 'Cancelled' WHERE work_id = $1 AND status NOT IN ('Completed', 'Skipped'))
UPDATE report_work SET stage = 'done' WHERE report_work.id = $1;

-- A plan with no supplemental queries gives null.
-- name: InsertQueries :exec
INSERT INTO acquisition_log (work_id, facility_id, report_id, patient_id, correlation_id, phase, query, execution_date)
SELECT w.id, w.facility_id, w.report_id, w.patient_id, w.correlation_id, w.phase, q.query, @execution_date::timestamptz
FROM report_work w, json_array_elements(nullif(@queries::text, 'null')::json) WITH ORDINALITY q (query, position) WHERE w.id = @work_id ORDER BY q.position;

-- name: UnsettledQueries :many
SELECT * FROM acquisition_log WHERE work_id = $1 AND status NOT IN ('Completed', 'Skipped', 'Cancelled') ORDER BY id;

-- name: SaveQuery :one
UPDATE acquisition_log SET status = $2, execution_date = $3, attempts = $4, throttled_ms = $5, completed_at = $6, duration_ms = $7, acquired = $8, notes = $9
FROM facilities f WHERE acquisition_log.id = $1 AND f.id = facility_id AND status NOT IN ('Completed', 'Skipped', 'Cancelled')
RETURNING f.paused_until;

-- name: CensusIsWaiting :one
SELECT EXISTS (SELECT FROM acquisition_log WHERE facility_id = $1 AND report_id IS NULL AND status = 'Pending' AND work_id <> $2);

-- name: ListQueries :many
SELECT id, report_id, patient_id, correlation_id, phase, query, status, execution_date, attempts, completed_at, duration_ms, acquired, notes
FROM acquisition_log
WHERE id > @after AND facility_id = @facility_id AND (sqlc.narg(report_id)::uuid IS NULL OR report_id = sqlc.narg(report_id))
  AND (@patient_id::text = '' OR patient_id = @patient_id) AND (@status::text = '' OR status = @status)
ORDER BY id LIMIT @row_limit;

-- name: StoreResources :exec
INSERT INTO report_resources (work_id, type, id, raw) SELECT @work_id, unnest(@types::text[]), unnest(@ids::text[]), unnest(@raws::bytea[])
ON CONFLICT (work_id, type, id) DO UPDATE SET raw = excluded.raw, normalized = NULL;

-- name: StoreNormalized :exec
UPDATE report_resources r SET normalized = n.content
FROM (SELECT unnest(@types::text[]) AS type, unnest(@ids::text[]) AS id, unnest(@contents::bytea[]) AS content) n
WHERE r.work_id = @work_id AND r.type = n.type AND r.id = n.id;

-- name: LeaveOut :exec
UPDATE report_resources SET normalized = '' WHERE work_id = @work_id AND type = ANY (@types::text[]);

-- name: ResourcesOf :many
SELECT * FROM report_resources WHERE work_id = $1 ORDER BY type, id;

-- name: CopyResources :exec
INSERT INTO report_resources (work_id, type, id, raw)
SELECT @work_id, r.type, r.id, r.raw FROM report_resources r WHERE r.work_id = @from_work::uuid;

-- name: KnownReferences :many
SELECT id, raw FROM facility_references WHERE facility_id = @facility_id AND type = @type AND id = ANY (@ids::text[]) AND fetched_at > @since;

-- name: KeepReference :exec
INSERT INTO facility_references (facility_id, type, id, raw, fetched_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (facility_id, type, id) DO UPDATE SET raw = excluded.raw, fetched_at = excluded.fetched_at;

-- name: WorkInTurn :many
SELECT w.id FROM report_work w
WHERE w.report_id = @report_id::uuid AND w.phase <> 'Census' AND w.stage <> 'done'
  AND NOT EXISTS (SELECT FROM cases c WHERE c.owner_id = w.id AND c.status <> 'resolved')
ORDER BY w.due_at, w.id LIMIT @row_limit;

-- A report that is only requested gets a workflow once its request seems lost.
-- name: UnfinishedJobs :many
SELECT j.id, j.workflow::text AS workflow, (j.workflow = 'ReportPatient' AND c.id IS NULL)::boolean AS queued,
       CASE WHEN c.status = 'retrying' AND c.retry_at IS NULL AND c.decided_by <> '' THEN concat(c.id, '/', c.version) ELSE '' END::text AS undone
FROM (
    SELECT r.id, 'QualityReport' AS workflow FROM reports r
    WHERE r.status IN ('requested', 'open', 'acquiring', 'submitting') AND (r.status <> 'requested' OR r.created_at < now() - interval '1 minute')
    UNION ALL
    SELECT w.id, CASE WHEN w.stage = 'await_lag' THEN 'DischargeLag' WHEN w.phase = 'Census' THEN 'Census' ELSE 'ReportPatient' END
    FROM report_work w WHERE w.stage <> 'done'
) j LEFT JOIN cases c ON c.owner_id = j.id AND c.status <> 'resolved';

-- Whatever is about a report, or a piece of work, has its id in the key or the value.
-- name: OpenCasesOf :many
SELECT id, owner_id, topic, status, cause, count(*) OVER () AS total FROM cases
WHERE closed_at IS NULL AND consumer_group IN ('report-steps', 'report-lifecycle', 'report-acquisition', 'report-submission')
  AND position(convert_to(@job_id::text, 'UTF8') IN coalesce(key, '') || coalesce(value, '')) > 0
ORDER BY status DESC, number LIMIT @row_limit;
