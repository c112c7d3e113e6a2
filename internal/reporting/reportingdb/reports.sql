-- The no-op update returns, and locks, a report that already exists.
-- name: EnsureReport :one
INSERT INTO reports (id, facility_id, frequency, measures, starts_at, ends_at, regenerates, bypass, by_census, request_hash, status, folder, created_at, changed_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'requested', $11, $12, $12)
ON CONFLICT (id) DO UPDATE SET id = reports.id RETURNING *;

-- name: GetReport :one
SELECT * FROM reports WHERE id = $1;

-- name: LockReport :one
SELECT * FROM reports WHERE id = $1 FOR NO KEY UPDATE;

-- Its lock alone, which needs no round trip of its own.
-- name: HoldReport :exec
SELECT 1 FROM reports WHERE id = $1 FOR NO KEY UPDATE;

-- name: SetReportStatus :exec
UPDATE reports SET status = $2, changed_at = $3 WHERE id = $1;

-- name: ListReports :many
SELECT * FROM reports WHERE (created_at, id) < (@before_time::timestamptz, @before_id::uuid) AND (@facility_id::text = '' OR facility_id = @facility_id)
ORDER BY created_at DESC, id DESC LIMIT @row_limit;

-- name: LockScheduledReports :many
SELECT * FROM reports WHERE facility_id = $1 AND frequency <> 'Adhoc' AND status IN ('open', 'acquiring') ORDER BY id FOR NO KEY UPDATE;

-- name: ReportsWithPatient :many
SELECT r.id FROM reports r JOIN report_entries e ON e.report_id = r.id WHERE r.facility_id = $1 AND r.status IN ('open', 'acquiring') AND e.patient_id = $2;

-- name: EnterPatients :exec
INSERT INTO report_entries (report_id, patient_id, measure)
SELECT @report_id, patient_id, measure FROM unnest(@patient_ids::text[]) patient_id, unnest(@measures::text[]) measure ON CONFLICT DO NOTHING;

-- name: GetEntry :one
SELECT * FROM report_entries WHERE report_id = $1 AND patient_id = $2;

-- name: ListEntries :many
SELECT * FROM report_entries WHERE report_id = @report_id AND patient_id > @after ORDER BY patient_id LIMIT @row_limit;

-- name: SaveEntry :exec
UPDATE report_entries SET status = $3, findings = $4, problem = $5 WHERE report_id = $1 AND patient_id = $2;

-- name: ResetEntry :exec
UPDATE report_entries SET status = 'PendingEvaluation', work_id = $3, findings = '{}', problem = '' WHERE report_id = $1 AND patient_id = $2;

-- An entry that has got there some other way is left alone, as when the discarded message was a bad copy.
-- name: ExcludeEntry :exec
UPDATE report_entries SET status = 'Excluded', work_id = NULL, findings = '{}', problem = $3
WHERE report_id = $1 AND patient_id = $2 AND status NOT IN ('Submitted', 'NotReportable');

-- name: MarkEntrySubmitted :execrows
UPDATE report_entries SET status = CASE status WHEN 'ValidationComplete' THEN 'Submitted' ELSE status END WHERE report_id = $1 AND patient_id = $2;

-- name: CopyEntries :exec
INSERT INTO report_entries (report_id, patient_id, measure)
SELECT r.id, e.patient_id, e.measure FROM reports r JOIN report_entries e ON e.report_id = r.regenerates WHERE r.id = $1 ON CONFLICT DO NOTHING;

-- The patient's entry in the report that this one regenerates, unless they were excluded or pruned, or that report may have lacked stays.
-- name: ReusableEntry :one
SELECT e.* FROM reports r JOIN report_entries e ON e.report_id = r.regenerates
WHERE r.id = $1 AND e.patient_id = $2 AND NOT r.by_census AND e.work_id IS NOT NULL AND e.status <> 'Excluded';

-- At a period's end: whoever has not been acquired, or is still in hospital, or is listed too long after leaving for it to be the same stay, unless a discharge's lag will ask for them.
-- name: PatientsToAcquire :many
SELECT e.patient_id FROM report_entries e JOIN reports r ON r.id = e.report_id
WHERE r.id = $1 AND e.status <> 'Excluded' AND (r.frequency = 'Adhoc' OR
      NOT EXISTS (SELECT FROM census_stays s WHERE s.facility_id = r.facility_id AND s.patient_id = e.patient_id AND s.discharged_at IS NOT NULL AND NOT s.settled)
      AND (e.work_id IS NULL OR EXISTS (SELECT FROM census_stays s WHERE s.facility_id = r.facility_id AND s.patient_id = e.patient_id
          AND (s.discharged_at IS NULL OR s.listed_at > greatest(s.discharged_at + interval '24 hours', r.starts_at)))))
ORDER BY e.patient_id;

-- name: IsUnsettled :one
SELECT EXISTS (
    SELECT FROM reports WHERE reports.id = $1 AND census_gap <> ''
    UNION ALL
    SELECT FROM report_entries e JOIN reports r ON r.id = e.report_id
    WHERE r.id = $1 AND e.status <> 'Excluded' AND (
        e.status NOT IN ('Submitted', 'NotReportable') AND NOT (r.bypass AND e.status = 'ValidationComplete')
        OR r.frequency <> 'Adhoc' AND EXISTS (
            SELECT FROM census_stays s WHERE s.facility_id = r.facility_id AND s.patient_id = e.patient_id AND s.discharged_at <= r.changed_at AND NOT s.settled)));

-- The entries that wait for a DataAcquisitionRequested or a SubmitPayload.
-- name: EntriesInTransit :many
SELECT e.* FROM report_entries e JOIN reports r ON r.id = e.report_id
WHERE r.id = $1 AND (e.status = 'ValidationComplete' AND NOT r.bypass OR e.status = 'PendingEvaluation' AND e.work_id IS NULL AND (r.frequency = 'Adhoc' OR
      NOT EXISTS (SELECT FROM census_stays s WHERE s.facility_id = r.facility_id AND s.patient_id = e.patient_id AND s.discharged_at IS NOT NULL AND NOT s.settled)));

-- name: IsInOutbox :one
SELECT EXISTS (SELECT FROM outbox WHERE position(convert_to(@report_id::text, 'UTF8') IN key || value) > 0);

-- name: CountExcluded :one
SELECT count(*) FROM report_entries WHERE report_id = $1 AND status = 'Excluded';
