-- name: CoverByCensus :exec
INSERT INTO census_coverage (facility_id, covered) VALUES (@facility_id, tstzmultirange(tstzrange(@since::timestamptz, @until::timestamptz)))
ON CONFLICT (facility_id) DO UPDATE SET covered = census_coverage.covered + excluded.covered;

-- From the first to the last moment of a report's period that the census does not cover. There is no row if it covers them all.
-- name: FindCensusGap :one
SELECT lower(gap)::timestamptz AS since, upper(gap)::timestamptz AS until FROM (
    SELECT tstzmultirange(tstzrange(r.starts_at, r.ends_at)) - coalesce(c.covered, '{}') AS gap
    FROM reports r LEFT JOIN census_coverage c ON c.facility_id = r.facility_id WHERE r.id = $1) uncovered
WHERE NOT isempty(gap);

-- name: SetCensusGap :exec
UPDATE reports SET census_gap = @census_gap::text WHERE id = @id;
