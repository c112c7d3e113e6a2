-- +goose Up
-- The code by which a reply names a page. A row lasts a week. Its page may be a test, which is in no table.
CREATE TABLE text_codes (
    number     text NOT NULL,
    code       text NOT NULL,
    page_id    uuid NOT NULL,
    kind       text NOT NULL,
    sent_at    timestamptz NOT NULL,
    PRIMARY KEY (number, code),
    UNIQUE (number, page_id)
);
CREATE INDEX text_codes_sent ON text_codes (sent_at);

-- The pages that each reply was first taken to mean. Twilio's signature never expires, so neither do these.
CREATE TABLE text_replies (
    sid      text PRIMARY KEY,
    page_ids uuid[] NOT NULL
);

-- What a call is to say, kept until the call ends. A test has no page.
CREATE TABLE spoken_pages (
    message_id uuid NOT NULL,
    position   integer NOT NULL,
    page_id    uuid REFERENCES pages ON DELETE CASCADE,
    kind       text NOT NULL,
    headline   text NOT NULL,
    body       text NOT NULL,
    called_at  timestamptz NOT NULL,
    PRIMARY KEY (message_id, position)
);
CREATE INDEX spoken_pages_page ON spoken_pages (page_id);

-- Every subscription is tied to this one key, so it is made once.
CREATE TABLE push_key (
    single      boolean PRIMARY KEY DEFAULT true CHECK (single),
    private_key text NOT NULL,
    public_key  text NOT NULL
);

-- A browser's push subscription, which is one person's at a time.
CREATE TABLE devices (
    id           uuid PRIMARY KEY,
    person_id    uuid NOT NULL REFERENCES people ON DELETE CASCADE,
    signed_in_as text NOT NULL,
    name         text NOT NULL,
    endpoint     text NOT NULL UNIQUE,
    p256dh       text NOT NULL,
    auth         text NOT NULL,
    added_at     timestamptz NOT NULL,
    reached_at   timestamptz
);
CREATE INDEX devices_person ON devices (person_id);

-- The results are as they stood when the sending ended. Later receipts are in page_messages.
CREATE TABLE test_pages (
    id        uuid PRIMARY KEY,
    person_id uuid NOT NULL REFERENCES people ON DELETE CASCADE,
    asked_at  timestamptz NOT NULL,
    results   jsonb NOT NULL DEFAULT '[]'
);
CREATE INDEX test_pages_person ON test_pages (person_id, asked_at);
