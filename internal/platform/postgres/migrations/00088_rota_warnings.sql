-- +goose Up
-- The one row says which gaps the operator knows of: for each post, the hours of the week in which it is vacant.
CREATE TABLE rota_warnings (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    told     jsonb NOT NULL,
    told_at  timestamptz NOT NULL
);
INSERT INTO rota_warnings (told, told_at) VALUES ('{}', 'epoch');

CREATE INDEX rota_imported_shifts_by_series ON rota_imported_shifts (series, starts_at);
