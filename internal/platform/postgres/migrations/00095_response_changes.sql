-- +goose Up
-- That someone set out or arrived, with no words, says no more than an acknowledgement, and so undoes no signature.
CREATE OR REPLACE FUNCTION response_changes(stay uuid) RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT count(*) FROM responses WHERE encounter_id = stay AND (choice <> '' OR note <> '' OR withdraws IS NOT NULL))
     + (SELECT count(*) FROM answer_notes WHERE subject_id = stay);
