-- +goose Up
-- One row for each page in a message to a service that may call back, or that is told of the answer.
CREATE TABLE page_messages (
    id        uuid NOT NULL,
    -- Null for a test page.
    page_id   uuid REFERENCES pages ON DELETE CASCADE,
    channel   text NOT NULL,
    phone     text NOT NULL,
    state     text NOT NULL DEFAULT 'sending',
    error     text NOT NULL DEFAULT '',
    sent_at   timestamptz NOT NULL,
    -- What the service was last told, and the earliest that it may be told more. Null when there will be nothing more to tell.
    followed  text NOT NULL DEFAULT '',
    follow_at timestamptz
);
CREATE UNIQUE INDEX page_messages_key ON page_messages (id, coalesce(page_id, id));
CREATE INDEX page_messages_page ON page_messages (page_id);
CREATE INDEX page_messages_phone ON page_messages (phone, sent_at) WHERE phone <> '';
CREATE INDEX page_messages_to_follow ON page_messages (follow_at) WHERE follow_at IS NOT NULL;

-- The callbacks that have answered a page, so that none does so twice.
CREATE TABLE page_callbacks (
    channel  text NOT NULL,
    event_id text NOT NULL,
    page_id  uuid NOT NULL REFERENCES pages ON DELETE CASCADE,
    PRIMARY KEY (channel, event_id)
);
CREATE INDEX page_callbacks_page ON page_callbacks (page_id);
