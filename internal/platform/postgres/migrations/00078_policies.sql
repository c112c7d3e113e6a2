-- +goose Up
-- Every policy that has been in force. The one with the highest version is now.
CREATE TABLE policies (
    version    integer PRIMARY KEY,
    applied_at timestamptz NOT NULL,
    applied_by text NOT NULL,
    source     text NOT NULL,
    yaml       text NOT NULL,
    -- The earlier versions, newest first, that define a measure or a score which this one has left out.
    keeps      integer[] NOT NULL
);
