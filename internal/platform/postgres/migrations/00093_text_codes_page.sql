-- +goose Up
CREATE INDEX text_codes_page ON text_codes (page_id);
