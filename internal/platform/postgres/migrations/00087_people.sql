-- +goose Up
-- Everyone who is on the rota or has signed in. A row that was merged stays, since entries and pages refer to it.
CREATE TABLE people (
    id          uuid PRIMARY KEY,
    name        text NOT NULL,
    also        text[] NOT NULL DEFAULT '{}',
    email       text NOT NULL,
    phone       text NOT NULL,
    channels    text[] NOT NULL DEFAULT '{}',
    identity    text UNIQUE,
    -- Their sign-in name when they first signed in.
    username    text NOT NULL DEFAULT '',
    merged_into uuid REFERENCES people,
    version     integer NOT NULL DEFAULT 1
);
CREATE INDEX people_merged ON people (merged_into) WHERE merged_into IS NOT NULL;

-- Entries of one name and one address are one person's. A number is the person's only if all their entries have it.
INSERT INTO people (id, name, email, phone)
SELECT gen_random_uuid(), min(person), min(email), CASE WHEN min(phone) = max(phone) THEN min(phone) ELSE '' END
FROM (SELECT person, email, phone FROM rota_shifts UNION ALL SELECT person, email, phone FROM rota_overrides WHERE ends_at > now()) entries
WHERE person <> '' GROUP BY lower(person), lower(email);

-- A holder is {"id", "email", "phone"}: a person, and any address or number that this entry has in place of their own.
ALTER TABLE rota_shifts
    -- With more than one holder, each has turn_days in order, from first_day.
    ADD COLUMN holders   jsonb NOT NULL DEFAULT '[]',
    ADD COLUMN first_day date,
    ADD COLUMN turn_days integer NOT NULL DEFAULT 0,
    ADD COLUMN version   integer NOT NULL DEFAULT 1;
UPDATE rota_shifts s SET holders = jsonb_build_array(jsonb_build_object('id', p.id, 'phone', CASE WHEN p.phone = '' THEN s.phone ELSE '' END))
FROM people p WHERE lower(p.name) = lower(s.person) AND lower(p.email) = lower(s.email);
ALTER TABLE rota_shifts DROP COLUMN person, DROP COLUMN email, DROP COLUMN phone;

-- Those who are only in overrides that have ended.
INSERT INTO people (id, name, email, phone)
SELECT gen_random_uuid(), min(person), min(email), '' FROM rota_overrides o
WHERE person <> '' AND NOT EXISTS (SELECT FROM people p WHERE lower(p.name) = lower(o.person) AND lower(p.email) = lower(o.email))
GROUP BY lower(person), lower(email);

-- No holder leaves the role vacant.
ALTER TABLE rota_overrides
    ADD COLUMN holders    jsonb NOT NULL DEFAULT '[]',
    ADD COLUMN instead_of uuid REFERENCES people,
    ADD COLUMN extra      boolean NOT NULL DEFAULT false,
    ADD COLUMN version    integer NOT NULL DEFAULT 1;
UPDATE rota_overrides o SET holders = jsonb_build_array(jsonb_build_object('id', p.id, 'phone', CASE WHEN p.phone = o.phone THEN '' ELSE o.phone END))
FROM people p WHERE lower(p.name) = lower(o.person) AND lower(p.email) = lower(o.email);
ALTER TABLE rota_overrides DROP COLUMN person, DROP COLUMN email, DROP COLUMN phone;

CREATE TABLE rota_imported_shifts (
    id        uuid PRIMARY KEY,
    -- What its import was called, if anything.
    series    text NOT NULL,
    -- The calendar's event and occurrence that it came from, if any.
    event     text NOT NULL,
    role      text NOT NULL,
    ward      text NOT NULL,
    person_id uuid NOT NULL REFERENCES people,
    email     text NOT NULL,
    phone     text NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at   timestamptz NOT NULL
);
CREATE INDEX rota_imported_shifts_by_period ON rota_imported_shifts USING gist (tstzrange(starts_at, ends_at));

-- The fallback is nobody's row. also_as are the call's other roles that the person holds, and person_channels those that they then preferred.
ALTER TABLE pages
    ADD COLUMN person_id       uuid,
    ADD COLUMN also_as         text[] NOT NULL DEFAULT '{}',
    ADD COLUMN person_channels text[] NOT NULL DEFAULT '{}';

ALTER TABLE users ADD COLUMN email text NOT NULL DEFAULT '';
UPDATE users SET email = limited_to ->> 'email', limited_to = limited_to - 'email' WHERE limited_to ->> 'email' IS NOT NULL;

-- A person's older session does not say who they are, so they sign in again. Walls go on.
DELETE FROM sessions WHERE role <> 'display';
ALTER TABLE sessions
    ADD COLUMN identity text NOT NULL DEFAULT '',
    ADD COLUMN username text NOT NULL DEFAULT '',
    ADD COLUMN email    text NOT NULL DEFAULT '';

ALTER TABLE access_grants ADD COLUMN identity text NOT NULL DEFAULT '';
CREATE INDEX access_grants_identity ON access_grants (identity, ends_at);
