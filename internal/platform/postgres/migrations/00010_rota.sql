-- +goose Up
-- An empty ward means every ward. Minutes are after midnight, on the hospital's clocks.
CREATE TABLE rota_shifts (
    id           uuid PRIMARY KEY,
    role         text NOT NULL,
    ward         text NOT NULL,
    person       text NOT NULL,
    email        text NOT NULL,
    phone        text NOT NULL,
    -- The days on which it starts; Sunday is 0.
    weekdays     integer[] NOT NULL,
    start_minute integer NOT NULL,
    end_minute   integer NOT NULL
);

-- An empty person leaves the role vacant.
CREATE TABLE rota_overrides (
    id        uuid PRIMARY KEY,
    role      text NOT NULL,
    ward      text NOT NULL,
    person    text NOT NULL,
    email     text NOT NULL,
    phone     text NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at   timestamptz NOT NULL
);
CREATE INDEX rota_overrides_end ON rota_overrides (ends_at);

-- A role that a call skipped because nobody held it.
CREATE TABLE rota_gaps (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    episode_id uuid NOT NULL,
    call       integer NOT NULL,
    role       text NOT NULL,
    ward       text NOT NULL,
    at         timestamptz NOT NULL,
    FOREIGN KEY (episode_id, call) REFERENCES calls
);
CREATE INDEX rota_gaps_call ON rota_gaps (episode_id, call);
