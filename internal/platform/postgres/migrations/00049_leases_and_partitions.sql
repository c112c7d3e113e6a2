-- +goose Up
-- A row for each page whose sending has begun and not ended. Its holder renews it for as long as it lives.
CREATE TABLE page_leases (
    page_id    uuid PRIMARY KEY REFERENCES pages ON DELETE CASCADE,
    holder     uuid NOT NULL,
    expires_at timestamptz NOT NULL
);

ALTER TABLE pages DROP COLUMN leased_until;

-- The partitions in which, at the last look, a record had waited for a group for longer than a canary may take.
CREATE TABLE stuck_partitions (
    consumer_group text NOT NULL,
    topic          text NOT NULL,
    partition      integer NOT NULL,
    PRIMARY KEY (consumer_group, topic, partition)
);
