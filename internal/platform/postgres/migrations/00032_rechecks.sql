-- +goose Up
-- A monitor's value that is waiting to count: the clinical time at which it will, and when to look, by the clock.
ALTER TABLE scorer_cursors ADD COLUMN recheck_at timestamptz, ADD COLUMN recheck_due timestamptz;
CREATE INDEX scorer_cursors_rechecks ON scorer_cursors (scorer, recheck_due) WHERE recheck_due IS NOT NULL;
