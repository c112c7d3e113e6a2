-- name: GetFacility :one
SELECT * FROM facilities WHERE id = $1;

-- name: LockFacility :one
SELECT * FROM facilities WHERE id = $1 FOR NO KEY UPDATE;

-- name: ListFacilities :many
SELECT * FROM facilities WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: SaveFacility :exec
INSERT INTO facilities (id, settings, sealed_secret, created_at) VALUES ($1, $2, $3, $4)
ON CONFLICT (id) DO UPDATE SET settings = excluded.settings, sealed_secret = excluded.sealed_secret, version = facilities.version + 1, saved_at = now();

-- name: UnscheduledFacilities :many
SELECT * FROM facilities WHERE scheduled_version <> version;

-- name: MarkScheduled :exec
UPDATE facilities SET scheduled_version = $2 WHERE id = $1;

-- name: MarkUnscheduled :exec
UPDATE facilities SET scheduled_version = 0 WHERE id = ANY (@ids::text[]);

-- name: PauseFacility :exec
UPDATE facilities SET paused_until = greatest(paused_until, @until::timestamptz) WHERE id = @id;

-- name: MarkCensusApplied :exec
UPDATE facilities SET census_at = $2 WHERE id = $1;

-- name: CensusStanding :many
SELECT DISTINCT ON (patient_id) * FROM census_stays
WHERE facility_id = @facility_id AND (discharged_at IS NULL OR patient_id = ANY (@patient_ids::text[]))
ORDER BY patient_id, discharged_at DESC NULLS FIRST;

-- name: SaveCensusStay :exec
INSERT INTO census_stays (facility_id, patient_id, correlation_id, admitted_at, discharged_at, settled, listed_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (facility_id, patient_id, correlation_id) DO UPDATE SET discharged_at = excluded.discharged_at, listed_at = excluded.listed_at;

-- name: SettleCensusStay :exec
UPDATE census_stays SET settled = true WHERE facility_id = $1 AND patient_id = $2 AND discharged_at IS NOT NULL AND (correlation_id = $3 OR $3 = '');

-- name: CensusPatients :many
SELECT DISTINCT patient_id FROM census_stays
WHERE facility_id = @facility_id AND admitted_at <= @ends_at::timestamptz AND (discharged_at IS NULL OR greatest(discharged_at, listed_at) >= @starts_at::timestamptz);

-- name: InsertAuditEvent :exec
INSERT INTO report_audit (event_id, facility_id, event) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: ListAuditEvents :many
SELECT * FROM report_audit WHERE facility_id = @facility_id AND number < @before ORDER BY number DESC LIMIT @row_limit;

-- name: CasesToNotice :many
SELECT c.id, c.version, c.topic, c.key, c.value, c.headers, c.status, c.cause, c.decided_by, c.reason FROM cases c
WHERE c.consumer_group = ANY (@groups::text[]) AND c.status IN ('waiting', 'discarded')
  AND NOT EXISTS (SELECT FROM report_cases r WHERE r.case_id = c.id AND r.version = c.version)
ORDER BY c.number LIMIT 100;

-- name: NoticeCase :execrows
INSERT INTO report_cases (case_id, version) VALUES ($1, $2)
ON CONFLICT (case_id) DO UPDATE SET version = excluded.version WHERE report_cases.version <> excluded.version;

-- name: TakeSlot :one
SELECT slot::integer FROM generate_series(1, @slots::integer) slot WHERE pg_try_advisory_lock(hashtext(@facility_id::text), slot::integer) LIMIT 1;

-- name: ScheduledFacilities :many
SELECT * FROM facilities WHERE scheduled_version = version;
