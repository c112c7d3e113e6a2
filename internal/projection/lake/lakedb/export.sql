-- name: StagedUntil :one
SELECT staged_until FROM lake_export;

-- name: AdvanceExport :exec
UPDATE lake_export SET staged_until = greatest(staged_until, @until::timestamptz);

-- name: ChangedScoreSpans :many
SELECT changed.encounter_id::uuid AS encounter_id, n.name::text AS name, min(changed.at)::timestamptz AS first_at, max(changed.at)::timestamptz AS last_at
FROM changed_score_names n, LATERAL (
    SELECT unnest(c.encounter_ids) AS encounter_id, unnest(c.times) AS at FROM score_changes c
    WHERE c.name = n.name AND c.slot >= date_bin('100 microseconds', @since::timestamptz, 'epoch') AND c.slot < @until::timestamptz) changed
GROUP BY 1, 2 ORDER BY 1;

-- name: ScoreSpansOfStay :many
SELECT encounter_id, name::text AS name, min(at)::timestamptz AS first_at, max(at)::timestamptz AS last_at
FROM score_states WHERE encounter_id = @encounter_id GROUP BY 1, 2;

-- A score that has come back has a row in both tables, and the later one counts.
-- name: ScoresForLake :many
(SELECT s.at, s.updated_at, false AS removed, s.total, s.complete, s.shape, coalesce(s.detail::text, '')::text AS detail FROM scores s
 WHERE s.encounter_id = @encounter_id AND s.name = @name::text AND s.at BETWEEN @first_at::timestamptz AND @last_at::timestamptz
   AND s.updated_at >= @since::timestamptz AND s.updated_at < @until::timestamptz
 ORDER BY s.at LIMIT @row_limit::integer)
UNION ALL
(SELECT r.at, r.updated_at, true, NULL, false, NULL, '' FROM removed_scores r
 WHERE r.encounter_id = @encounter_id AND r.name = @name::text AND r.at BETWEEN @first_at::timestamptz AND @last_at::timestamptz
   AND r.updated_at >= @since::timestamptz AND r.updated_at < @until::timestamptz
 ORDER BY r.at LIMIT @row_limit::integer)
ORDER BY 1, 2 LIMIT @row_limit::integer;

-- name: ShapeForLake :one
SELECT detail::text FROM score_shapes WHERE id = @id;

-- An answer is a change to the alert, and not to its pages.
-- name: ChangedPages :many
SELECT u.page_id FROM page_updates u WHERE u.updated_at >= @since::timestamptz AND u.updated_at < @until::timestamptz
UNION
SELECT p.id FROM alert_updates u JOIN alerts a ON a.id = u.alert_id JOIN episodes e ON e.subject_id = a.subject_id
JOIN page_requests r ON r.episode_id = e.id AND r.alert_id = a.id JOIN pages p ON p.episode_id = e.id AND p.page_request = r.number
WHERE u.updated_at >= @since::timestamptz AND u.updated_at < @until::timestamptz;

-- name: PageIDsForLake :many
SELECT id FROM pages WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: PagesForLake :many
SELECT sqlc.embed(p), sqlc.embed(r), e.subject_id, e.audience,
       coalesce((SELECT h.explanation ->> 'policy_version' FROM alert_history h WHERE h.alert_id = r.alert_id AND h.at <= r.created_at
                 ORDER BY h.id DESC LIMIT 1), '0')::integer AS policy_version,
       ARRAY(SELECT h.at FROM alert_history h WHERE h.alert_id = r.alert_id AND h.at >= r.created_at AND h.seen_version > 0
             ORDER BY h.id LIMIT 1)::timestamptz[] AS answers
FROM pages p JOIN episodes e ON e.id = p.episode_id JOIN page_requests r ON r.episode_id = p.episode_id AND r.number = p.page_request
WHERE p.id = ANY (@ids::uuid[]);
