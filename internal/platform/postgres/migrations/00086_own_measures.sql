-- +goose Up
-- The oldest policy that found the code unknown. A later one may define it.
ALTER TABLE sender_codes ADD COLUMN policy_version integer NOT NULL DEFAULT 0;

-- When the policy that brought the change was applied. It is null for an operator's change.
ALTER TABLE code_changes ADD COLUMN policy_applied_at timestamptz;

-- Null is any, which takes in the scores that a later policy adds.
ALTER TABLE receivers ALTER COLUMN wants_scores DROP NOT NULL;
UPDATE receivers SET wants_scores = NULL WHERE kind = 'hl7' OR wants_scores <> '{}' AND criteria !~ '[?&]code=';
