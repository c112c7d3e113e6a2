-- +goose Up
-- A call is one round of pages. The last one is where an escalation stands,
-- so the workflow and the backstop can each take over from the other.
CREATE TABLE calls (
    episode_id  uuid NOT NULL REFERENCES episodes,
    number      integer NOT NULL,
    cause       text NOT NULL,
    summons     integer NOT NULL,
    ward        text NOT NULL,
    severity    text NOT NULL,
    step        integer NOT NULL,
    final       boolean NOT NULL,
    by_backstop boolean NOT NULL,
    made_at     timestamptz NOT NULL,
    answer_by   timestamptz NOT NULL,
    PRIMARY KEY (episode_id, number)
);

-- A correction repeats the call, summons and step of the last page to its recipient.
CREATE TABLE pages (
    id           uuid PRIMARY KEY,
    episode_id   uuid NOT NULL REFERENCES episodes,
    encounter_id uuid,
    kind         text NOT NULL,
    call         integer NOT NULL,
    summons      integer NOT NULL,
    step         integer NOT NULL,
    ward         text NOT NULL,
    recipient    text NOT NULL,
    person       text NOT NULL,
    email        text NOT NULL,
    phone        text NOT NULL,
    status       text NOT NULL,
    created_at   timestamptz NOT NULL,
    -- From this time the backstop sends the page, if it is still pending.
    backstop_at  timestamptz NOT NULL,
    attempted_at timestamptz,
    -- Keeps a second copy of the page from being sent alongside the first.
    leased_until timestamptz,
    delivered_at timestamptz,
    failed_at    timestamptz,
    declined_at  timestamptz,
    declined_by  text NOT NULL DEFAULT ''
);
CREATE INDEX pages_created ON pages (created_at, id);
CREATE INDEX pages_encounter ON pages (encounter_id, created_at, id);
CREATE INDEX pages_episode ON pages (episode_id, step);
CREATE INDEX pages_pending ON pages (backstop_at) WHERE status = 'pending';

-- One attempt on one channel; an empty error is a success.
CREATE TABLE page_deliveries (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    page_id uuid NOT NULL REFERENCES pages,
    channel text NOT NULL,
    at      timestamptz NOT NULL,
    error   text NOT NULL
);
CREATE INDEX page_deliveries_page ON page_deliveries (page_id, id);

-- One row for each of episodes.corrections that paging has noticed.
CREATE TABLE correction_notices (
    episode_id uuid NOT NULL REFERENCES episodes,
    seq        bigint NOT NULL,
    noticed_at timestamptz NOT NULL,
    told       boolean NOT NULL DEFAULT false,
    PRIMARY KEY (episode_id, seq)
);
CREATE INDEX episodes_corrected ON episodes (id) WHERE corrections <> '{}';

CREATE VIEW corrected_episodes AS
SELECT e.id FROM episodes e
WHERE e.corrections <> '{}' AND cardinality(e.corrections) > (SELECT count(*) FROM correction_notices n WHERE n.episode_id = e.id AND n.told);
