-- +goose Up
-- One row for the canary's sender, and one for each stage of the way to a page.
CREATE TABLE canary_stages (
    stage         text PRIMARY KEY,
    -- When the newest canary to reach the stage was sent.
    reached       timestamptz NOT NULL,
    -- Since when the stage has owed one; null while it has had them all.
    awaited_since timestamptz
);
