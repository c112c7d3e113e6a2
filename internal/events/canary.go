package events

import "github.com/google/uuid"

// CanaryEncounter is the synthetic stay with which Vigil tests itself. Consumers that show or count patients skip its events.
var CanaryEncounter = uuid.MustParse("00000000-0000-7000-8000-00000000ca9a")
