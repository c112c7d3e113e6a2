-- +goose NO TRANSACTION
-- +goose Up
-- Each index is dropped first, because a build that was interrupted leaves one that is invalid.
DROP INDEX CONCURRENTLY IF EXISTS encounters_ended;
CREATE INDEX CONCURRENTLY encounters_ended ON encounters (coalesce(discharged_at, admitted_at)) WHERE status <> 'active';
DROP INDEX CONCURRENTLY IF EXISTS episodes_subject;
CREATE INDEX CONCURRENTLY episodes_subject ON episodes (subject_id);
DROP INDEX CONCURRENTLY IF EXISTS report_work_report;
CREATE INDEX CONCURRENTLY report_work_report ON report_work (report_id) WHERE report_id IS NOT NULL;

-- Without it, the foreign key would read every alert for each episode that is deleted.
DROP INDEX CONCURRENTLY IF EXISTS alerts_episode;
CREATE INDEX CONCURRENTLY alerts_episode ON alerts (episode_id) WHERE episode_id IS NOT NULL;
