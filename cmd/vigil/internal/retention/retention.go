// Package retention deletes what is kept only for a while. The audit trail's entries are never deleted.
package retention

import (
	"errors"
	"fmt"
	"time"
)

const day = 24 * time.Hour

// Periods say how long things are kept.
type Periods struct {
	Clinical        time.Duration `default:"0" help:"How long a stay's clinical data is kept after the stay ends; at least a year (8760h). 0 keeps it all."`
	Messages        time.Duration `default:"2160h" help:"How long raw HL7 and FHIR messages are kept once applied. Held and refused ones stay."`
	ReportResources time.Duration `default:"9600h" help:"How long the resources fetched for a quality report are kept once it has finished."`
	IdempotencyKeys time.Duration `default:"72h" help:"How long an Idempotency-Key is honoured."`
}

// Check refuses periods so short that they would lose what is still needed.
func (p Periods) Check() error {
	var mistakes []error
	atLeast := func(flag string, period, least time.Duration, why string) {
		if period < least {
			mistakes = append(mistakes, fmt.Errorf("--keep-%s: must be at least %.0fh, %s", flag, least.Hours(), why))
		}
	}
	if p.Clinical != 0 {
		atLeast("clinical", p.Clinical, 365*day, "or 0 to keep it all, since a new admission takes a pregnancy over from earlier stays")
	}
	atLeast("messages", p.Messages, time.Hour, "or a sender's retry could be taken for something new")
	atLeast("idempotency-keys", p.IdempotencyKeys, time.Hour, "or a sender's retry could be taken for something new")
	atLeast("report-resources", p.ReportResources, day, "so that a report can be looked at and regenerated")
	return errors.Join(mistakes...)
}
