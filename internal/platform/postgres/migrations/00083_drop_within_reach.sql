-- +goose Up
-- Lists state the condition themselves, since the planner cannot turn a call for each row into a join.
DROP FUNCTION within_reach;
