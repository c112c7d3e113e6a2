-- +goose Up
-- The table now holds every kind of care bundle, each with the definition that it began with.
ALTER TABLE sepsis_bundles RENAME COLUMN antibiotics_first TO out_of_order;
ALTER TABLE sepsis_bundles
    ADD COLUMN bundle_group text NOT NULL DEFAULT 'sepsis',
    ADD COLUMN definition jsonb,
    -- The reading that opened it.
    ADD COLUMN observation_id uuid;

-- These are the rules by which the bundles so far were run.
UPDATE sepsis_bundles SET definition = '{"label": "Hour-1", "group": "sepsis", "look_back": "3h", "watch": "6h", "elements": [
    {"name": "lactate", "label": "lactate", "within": "1h", "done_by": {"reading": ["lactate"]}, "severity": "urgent", "counts_before": "3h"},
    {"name": "blood_cultures", "label": "blood cultures", "within": "1h", "done_by": {"treatment": "blood_culture"}, "severity": "urgent", "counts_before": "24h", "before": "antibiotics"},
    {"name": "antibiotics", "label": "antibiotics", "within": "1h", "done_by": {"treatment": "antibiotic"}, "severity": "urgent", "counts_before": "24h"},
    {"name": "repeat_lactate", "label": "repeat lactate", "within": "4h", "done_by": {"reading": ["lactate"]}, "severity": "urgent", "from": "time_zero",
     "when": [{"reading": {"lactate": "above 2"}}]},
    {"name": "fluids", "label": "fluids", "within": "1h", "done_by": {"treatment": "crystalloid"}, "severity": "urgent", "from": "time_zero", "counts_before": "6h", "runs_for": "1h", "ml_per_kg": 30,
     "when": [{"reading": {"lactate": "4 or more"}},
              {"reading": {"map": "below 65", "systolic_bp": "below 90"}, "because": "hypotension"}]},
    {"name": "vasopressors", "label": "vasopressors", "within": "1h", "done_by": {"reading": ["norepinephrine", "epinephrine", "dopamine", "phenylephrine", "vasopressin"], "treatment": "vasopressor"}, "severity": "urgent", "from": "time_zero", "counts_from": "time_zero", "counts_before": "24h",
     "when": [{"reading": {"map": "below 65", "systolic_bp": "below 90"}, "after": "fluids", "because": "hypotension despite fluids"}]}
]}' WHERE protocol = 'hour-1';
UPDATE sepsis_bundles SET definition = '{"label": "SEP-1", "group": "sepsis", "look_back": "6h", "watch": "6h", "elements": [
    {"name": "lactate", "label": "lactate", "within": "3h", "done_by": {"reading": ["lactate"]}, "severity": "urgent", "counts_before": "6h"},
    {"name": "blood_cultures", "label": "blood cultures", "within": "3h", "done_by": {"treatment": "blood_culture"}, "severity": "urgent", "counts_before": "24h", "before": "antibiotics"},
    {"name": "antibiotics", "label": "antibiotics", "within": "3h", "done_by": {"treatment": "antibiotic"}, "severity": "urgent", "counts_before": "24h"},
    {"name": "repeat_lactate", "label": "repeat lactate", "within": "6h", "done_by": {"reading": ["lactate"]}, "severity": "urgent", "from": "time_zero",
     "when": [{"reading": {"lactate": "above 2"}}]},
    {"name": "fluids", "label": "fluids", "within": "3h", "done_by": {"treatment": "crystalloid"}, "severity": "urgent", "counts_before": "6h", "runs_for": "1h", "ml_per_kg": 30,
     "when": [{"reading": {"lactate": "4 or more"}},
              {"reading": {"map": "below 65", "systolic_bp": "below 90"}, "twice_within": "3h", "because": "hypotension"}]},
    {"name": "vasopressors", "label": "vasopressors", "within": "6h", "done_by": {"reading": ["norepinephrine", "epinephrine", "dopamine", "phenylephrine", "vasopressin"], "treatment": "vasopressor"}, "severity": "urgent", "shares_clock_with": "reassessment", "counts_from": "time_zero", "counts_before": "24h",
     "when": [{"reading": {"map": "below 65", "systolic_bp": "below 90"}, "twice_running": true, "after_end_of": "fluids", "because": "hypotension that persists after fluids"}]},
    {"name": "reassessment", "label": "reassessment of volume and perfusion", "within": "6h", "severity": "urgent", "counts_from": "fluids",
     "when": [{"reading": {"lactate": "4 or more"}},
              {"reading": {"map": "below 65", "systolic_bp": "below 90"}, "twice_running": true, "after_end_of": "fluids", "because": "hypotension that persists after fluids"}]}
]}' WHERE protocol = 'sep-1';
ALTER TABLE sepsis_bundles ALTER COLUMN definition SET NOT NULL, ALTER COLUMN bundle_group DROP DEFAULT;

DROP INDEX sepsis_bundles_one_open;
CREATE UNIQUE INDEX sepsis_bundles_one_open ON sepsis_bundles (encounter_id, bundle_group) WHERE ended_at IS NULL;
