-- +goose Up
-- What physicians wrote in a version, and whose edit made it, if one did. Like its content, neither ever changes.
ALTER TABLE discharge_summaries
    ADD COLUMN notes     json NOT NULL DEFAULT '[]',
    ADD COLUMN edited_by text NOT NULL DEFAULT '';
