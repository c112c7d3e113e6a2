-- The stays that a hand-over may be about: those that are live, that ended since a time, or that are still being paged about.
-- A patient's present ward differs from the stay's if they have been admitted again.
-- name: HandoverStays :many
WITH recent AS (
    SELECT l.id FROM encounters l WHERE l.status = 'active' AND NOT l.backfill
    UNION SELECT d.id FROM encounters d WHERE d.status <> 'active' AND coalesce(d.discharged_at, d.admitted_at) > @since::timestamptz
    UNION SELECT n.subject_id FROM episodes n WHERE n.closed_at IS NULL
)
SELECT e.id, e.ward, (SELECT x.ward FROM encounters x WHERE x.id = (SELECT p.present_id FROM present_stays p WHERE p.encounter_id = e.id))::text AS present_ward,
       EXISTS (SELECT FROM episodes o WHERE o.subject_id = e.id AND o.closed_at IS NULL OFFSET 0) AS has_episode,
       (@role::text <> '' AND EXISTS (SELECT FROM pages g WHERE g.encounter_id = e.id AND g.created_at >= @since::timestamptz
                                      AND (g.recipient = @role::text OR @role::text = ANY (g.also_as)) OFFSET 0))::boolean AS paged_role,
       ARRAY(SELECT m.ward FROM encounter_moves m WHERE m.encounter_id = e.id AND m.seq >= coalesce(
           (SELECT b.seq FROM encounter_moves b WHERE b.encounter_id = e.id AND b.at <= @since::timestamptz ORDER BY b.seq DESC LIMIT 1), 0))::text[] AS wards_since
FROM encounters e
WHERE e.id = ANY (ARRAY(SELECT r.id FROM recent r)) AND e.status <> 'cancelled'
  AND (NOT e.backfill OR e.last_heard_at IS NOT NULL);

-- Each stay has the name of its primary score at the same place in names.
-- name: ScoresAsOf :many
SELECT e.id::uuid AS encounter_id, earlier.at, earlier.total::integer AS total, earlier.complete
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@names::text[]) AS name) e,
LATERAL (SELECT s.at, s.total, s.complete FROM scores s WHERE s.encounter_id = e.id AND s.name = e.name AND s.at <= @as_of::timestamptz
         ORDER BY s.at DESC LIMIT 1) earlier
WHERE earlier.total IS NOT NULL;
