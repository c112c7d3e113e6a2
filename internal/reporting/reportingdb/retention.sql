-- name: ReportsToPrune :many
SELECT id FROM reports WHERE NOT pruned AND status IN ('submitted', 'built', 'abandoned') AND changed_at < @before ORDER BY changed_at;

-- name: IsBeingRegenerated :one
SELECT EXISTS (SELECT FROM reports WHERE regenerates = @id::uuid AND status NOT IN ('submitted', 'built', 'abandoned'));

-- It gives all of the report's work.
-- name: DetachEntries :many
WITH detached AS (UPDATE report_entries SET work_id = NULL WHERE report_entries.report_id = @report_id AND work_id IS NOT NULL)
SELECT id FROM report_work WHERE report_work.report_id = @report_id::uuid;

-- name: DeleteResourcesOfWork :exec
WITH resources AS (
    DELETE FROM report_resources WHERE work_id = @id
)
UPDATE report_work SET evaluation = NULL WHERE report_work.id = @id AND evaluation IS NOT NULL;

-- name: MarkReportPruned :exec
UPDATE reports SET pruned = true WHERE id = $1;
