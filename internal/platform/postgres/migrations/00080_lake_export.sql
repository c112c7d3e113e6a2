-- +goose Up
-- Scores and pages have no events. The lake has those that changed before this time. There is one row.
CREATE TABLE lake_export (staged_until timestamptz NOT NULL);
INSERT INTO lake_export VALUES (now());

-- When each page was made, or its delivery last changed.
CREATE TABLE page_updates (
    page_id    uuid PRIMARY KEY REFERENCES pages ON DELETE CASCADE,
    updated_at timestamptz NOT NULL
);
CREATE INDEX page_updates_in_order ON page_updates (updated_at);

-- The clock is read while the table is locked, which postgres.SettledUntil relies on.
-- +goose StatementBegin
CREATE FUNCTION note_page_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO page_updates (page_id, updated_at) VALUES (NEW.id, clock_timestamp())
    ON CONFLICT (page_id) DO UPDATE SET updated_at = excluded.updated_at;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER pages_noted AFTER INSERT OR UPDATE OF status, declined_at ON pages FOR EACH ROW EXECUTE FUNCTION note_page_update();

-- The names in score_changes, one index probe each. They include scores that the policy no longer has.
CREATE VIEW changed_score_names AS
WITH RECURSIVE names (name) AS (
    SELECT min(c.name) FROM score_changes c
    UNION ALL
    SELECT (SELECT min(c.name) FROM score_changes c WHERE c.name > names.name) FROM names WHERE names.name IS NOT NULL
)
SELECT names.name::text AS name FROM names WHERE names.name IS NOT NULL;
