-- +goose Up
-- The times at which nobody can have been in hospital without the census seeing them.
CREATE TABLE census_coverage (
    facility_id text PRIMARY KEY REFERENCES facilities,
    covered     tstzmultirange NOT NULL
);

-- When the patient was last listed as having left. Another stay may have come and gone by then.
ALTER TABLE census_stays ADD COLUMN listed_at timestamptz;

-- Why the report may lack patients. It is empty once it has them all, and null until that has been checked.
ALTER TABLE reports ADD COLUMN census_gap text;

-- A regenerated report lacks whoever its original lacked.
WITH RECURSIVE of_census AS (
    SELECT id FROM reports WHERE by_census
    UNION SELECT r.id FROM reports r JOIN of_census ON r.regenerates = of_census.id
)
UPDATE reports SET by_census = true WHERE NOT by_census AND id IN (SELECT id FROM of_census);
