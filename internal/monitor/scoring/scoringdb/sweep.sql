-- Of the stays that can page, and any others that are named, those that some scorer has yet to finish with.
-- name: StaysBehind :many
SELECT e.id, e.seq, e.backfill, slowest.applied_seq
FROM (SELECT x.id, x.seq, x.backfill FROM encounters x WHERE x.status = 'active' AND NOT x.backfill
      UNION
      SELECT x.id, x.seq, x.backfill FROM encounters x
      WHERE x.status <> 'active' AND coalesce(x.discharged_at, x.admitted_at) > @ended_after::timestamptz AND NOT x.backfill
      UNION
      SELECT x.id, x.seq, x.backfill FROM encounters x WHERE x.id = ANY (@others::uuid[])) e,
LATERAL (SELECT (CASE WHEN count(*) = cardinality(@scorers::text[]) THEN min(c.applied_seq) ELSE 0 END)::bigint AS applied_seq
         FROM scorer_cursors c WHERE c.encounter_id = e.id AND array_position(@scorers::text[], c.scorer) IS NOT NULL) slowest
WHERE slowest.applied_seq < e.seq;

-- name: StaysBefore :many
SELECT id FROM encounters WHERE id < @before ORDER BY id DESC LIMIT @row_limit;
