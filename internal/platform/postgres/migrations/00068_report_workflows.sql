-- +goose Up
-- The work whose own workflow retries the case. Recovery times such a case only while it has a retry_at.
ALTER TABLE cases ADD COLUMN owner_id uuid;

UPDATE cases SET owner_id = CASE topic
    WHEN 'ReportManifest' THEN convert_from(key, 'UTF8')::json ->> 'ReportScheduleId'
    ELSE convert_from(value, 'UTF8')::json ->> 'WorkId' END::uuid
WHERE consumer_group = 'report-steps' AND closed_at IS NULL;

CREATE INDEX cases_by_owner ON cases (owner_id) WHERE owner_id IS NOT NULL AND status <> 'resolved';

DROP INDEX report_work_unfinished;
CREATE INDEX report_work_unfinished ON report_work (report_id, due_at, id) WHERE stage <> 'done';

DROP INDEX reports_unfinished;
CREATE INDEX reports_unfinished ON reports (id) WHERE status IN ('requested', 'open', 'acquiring', 'submitting');

-- A period that began before the settings were last saved is not one that their schedule missed.
ALTER TABLE facilities ADD COLUMN saved_at timestamptz NOT NULL DEFAULT now();
