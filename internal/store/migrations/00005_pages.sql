-- +goose Up
CREATE TABLE pages (
    id           uuid PRIMARY KEY,
    episode_id   uuid NOT NULL REFERENCES episodes,
    encounter_id uuid,
    summons      integer NOT NULL,
    step         integer NOT NULL,
    recipient    text NOT NULL,
    created_at   timestamptz NOT NULL,
    delivered_at timestamptz
);
CREATE INDEX pages_encounter ON pages (encounter_id, created_at, id);
CREATE INDEX pages_episode ON pages (episode_id);
