-- A score that was removed has no detail.
-- name: ScoresAt :many
SELECT s.encounter_id, s.name, s.at, s.updated_at, e.detail, e.particulars
FROM (SELECT unnest(@encounters::uuid[]) AS encounter_id, unnest(@names::text[]) AS name, unnest(@times::timestamptz[]) AS at) wanted
CROSS JOIN LATERAL (SELECT * FROM score_states x WHERE x.encounter_id = wanted.encounter_id AND x.name = wanted.name AND x.at = wanted.at LIMIT 1) s
LEFT JOIN LATERAL (SELECT * FROM explained_scores y WHERE y.encounter_id = wanted.encounter_id AND y.name = wanted.name AND y.at = wanted.at LIMIT 1) e ON true;

-- The span of updates must begin, or end, at the cursor's time. The three parts give the scores of some stays; those that
-- score_changes lists, in whole slots; and those from before it was kept.
-- name: ScoresUpdated :many
SELECT found.encounter_id::uuid AS encounter_id, found.name::text AS name, found.at::timestamptz AS at, found.updated_at::timestamptz AS updated_at FROM (
    SELECT own.encounter_id, own.name, own.at, own.updated_at FROM (SELECT DISTINCT unnest(@encounters::uuid[]) AS id) stay, LATERAL (
        SELECT s.encounter_id, s.name, s.at, s.updated_at FROM score_states s
        WHERE s.encounter_id = stay.id AND s.name = ANY (@names::text[])
          AND s.updated_at >= @since::timestamptz AND s.updated_at < @until::timestamptz
          AND s.at >= @taken_since::timestamptz AND s.at < @taken_until::timestamptz AND s.status = ANY (@statuses::text[])
          AND (s.updated_at <> @after_time::timestamptz
               OR (s.encounter_id, s.name, s.at) > (@after_encounter::uuid, @after_name::text, @after_at::timestamptz)) OFFSET 0) own
    UNION ALL
    SELECT listed.encounter_id, listed.name, listed.at, listed.updated_at FROM (SELECT DISTINCT unnest(@names::text[]) AS name) wanted, LATERAL (
        SELECT s.encounter_id, s.name, s.at, s.updated_at
        FROM score_changes c, LATERAL (SELECT unnest(c.encounter_ids) AS encounter_id, unnest(c.times) AS at) k,
        LATERAL (SELECT * FROM score_states x WHERE x.encounter_id = k.encounter_id AND x.name = c.name AND x.at = k.at LIMIT 1) s
        WHERE @encounters::uuid[] IS NULL AND c.name = wanted.name
          AND c.slot >= date_bin('100 microseconds', @since::timestamptz, 'epoch') AND c.slot < @until::timestamptz
          AND c.slot = date_bin('100 microseconds', s.updated_at, 'epoch')
          AND s.updated_at >= @since::timestamptz AND s.updated_at < @until::timestamptz
          AND s.at >= @taken_since::timestamptz AND s.at < @taken_until::timestamptz AND s.status = ANY (@statuses::text[])
          AND (s.updated_at <> @after_time::timestamptz
               OR (s.encounter_id, s.name, s.at) > (@after_encounter::uuid, @after_name::text, @after_at::timestamptz))
        ORDER BY CASE WHEN @newest_first::boolean THEN c.slot END DESC, c.slot FETCH FIRST (SELECT @row_limit::integer) ROWS WITH TIES) listed
    UNION ALL
    SELECT unlisted.encounter_id, unlisted.name, unlisted.at, unlisted.updated_at FROM unlisted_scores u, LATERAL (
        SELECT s.encounter_id, s.name, s.at, s.updated_at FROM scores s
        WHERE (s.encounter_id, s.name, s.at) > (
                  CASE WHEN u.updated_at = @after_time::timestamptz THEN @after_encounter::uuid ELSE '00000000-0000-0000-0000-000000000000' END,
                  @after_name::text, @after_at::timestamptz)
          AND s.encounter_id <= u.last_encounter_id AND s.updated_at = u.updated_at AND s.name = ANY (@names::text[])
          AND s.at >= @taken_since::timestamptz AND s.at < @taken_until::timestamptz
          AND CASE WHEN s.complete THEN 'final' ELSE 'preliminary' END = ANY (@statuses::text[])
        ORDER BY s.encounter_id, s.name, s.at LIMIT (SELECT @row_limit::integer)) unlisted
    WHERE @encounters::uuid[] IS NULL AND u.updated_at >= @since::timestamptz AND u.updated_at < @until::timestamptz
) found
ORDER BY CASE WHEN @newest_first::boolean THEN found.updated_at END DESC, found.updated_at, found.encounter_id, found.name, found.at LIMIT @row_limit::integer;
