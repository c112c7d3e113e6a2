-- +goose Up
-- Rows live only until the broker has them, so vacuum must keep up however small the table is.
CREATE TABLE outbox (
    id         bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    topic      text NOT NULL,
    key        bytea NOT NULL,
    value      bytea NOT NULL,
    headers    json NOT NULL,
    created_at timestamptz NOT NULL,
    -- Announcements of cases go last: a flood of them must not stand in front of an alert.
    is_announcement boolean NOT NULL GENERATED ALWAYS AS (topic LIKE '%-Retry' OR topic LIKE '%-Error') STORED,
    PRIMARY KEY (is_announcement, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false,
        -- A row lives for milliseconds, so compressing it would be waste.
        toast_tuple_target = 8160);
