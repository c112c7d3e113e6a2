-- +goose Up
-- Changes to a stay that a scorer failed on, and went past. It leaves their readings out until it has applied them.
CREATE TABLE parked_changes (
    encounter_id uuid NOT NULL,
    scorer       text NOT NULL,
    seq          bigint NOT NULL,
    parked_at    timestamptz NOT NULL,
    retry_at     timestamptz NOT NULL,
    PRIMARY KEY (encounter_id, scorer, seq)
);
CREATE INDEX parked_changes_due ON parked_changes (scorer, retry_at);

-- Counts the parked changes that have been applied, each of which outdates what any process has cached of the stay.
ALTER TABLE scorer_cursors ADD COLUMN generation integer NOT NULL DEFAULT 0;
