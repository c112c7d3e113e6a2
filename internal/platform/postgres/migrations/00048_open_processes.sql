-- +goose NO TRANSACTION
-- +goose Up
-- These let the reconciler find what is open without reading what is finished.
-- Each index is dropped first, because a build that was interrupted leaves one that is invalid.
DROP INDEX CONCURRENTLY IF EXISTS discharge_summaries_unpublished;
CREATE INDEX CONCURRENTLY discharge_summaries_unpublished ON discharge_summaries (encounter_id) WHERE published_status <> status;
DROP INDEX CONCURRENTLY IF EXISTS report_work_unfinished;
CREATE INDEX CONCURRENTLY report_work_unfinished ON report_work (id) WHERE stage <> 'done';
DROP INDEX CONCURRENTLY IF EXISTS reports_unfinished;
CREATE INDEX CONCURRENTLY reports_unfinished ON reports (id) WHERE status IN ('open', 'acquiring', 'submitting');
