-- +goose Up
-- A page request is one decision to call someone about an episode.
ALTER TABLE summonses RENAME TO page_requests;
ALTER TABLE episodes RENAME COLUMN last_summons TO last_page_request;
ALTER TABLE alerts RENAME COLUMN summons TO page_request;
ALTER TABLE calls RENAME COLUMN summons TO page_request;
ALTER TABLE pages RENAME COLUMN summons TO page_request;
