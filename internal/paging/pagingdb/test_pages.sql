-- name: DeleteOldTestPages :exec
DELETE FROM test_pages WHERE person_id = @person_id AND asked_at < @before;

-- name: TestPagesOf :many
SELECT * FROM test_pages WHERE person_id = $1 ORDER BY asked_at DESC;

-- name: InsertTestPage :exec
INSERT INTO test_pages (id, person_id, asked_at) VALUES ($1, $2, $3);

-- name: SetTestPageResults :exec
UPDATE test_pages SET results = $2 WHERE id = $1;
