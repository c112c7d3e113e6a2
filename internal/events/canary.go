package events

import "github.com/google/uuid"

// CanaryEncounter keys the events with which Vigil tests itself. No such stay exists, and
// the events have only a Header. Vigil's own handlers never see them; outside consumers should skip them.
var CanaryEncounter = uuid.MustParse("00000000-0000-7000-8000-00000000ca9a")
