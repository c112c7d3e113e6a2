package fhir

import (
	"cmp"

	"github.com/vigil-health/vigil/internal/format/versions"
)

var stages = map[ObservationStatus]versions.Stage{
	Registered: versions.Registered, Preliminary: versions.Preliminary,
	Final: versions.Final, Unknown: versions.Final,
	Amended: versions.Corrected, Corrected: versions.Corrected,
	Cancelled: versions.Withdrawn, EnteredInError: versions.Withdrawn,
}

// Stage takes a status that is not known for final.
func (s ObservationStatus) Stage() versions.Stage {
	if stage, known := stages[s]; known {
		return stage
	}
	return versions.Final
}

func (o *Observation) version() versions.Version {
	version := versions.Version{Tie: versions.Anonymous, Stage: o.Status.Stage()}
	version.Issued, _ = cmp.Or(o.Issued, o.Meta.LastUpdated).start("") // an unreadable time says nothing
	if o.ID != "" || len(Keys(o.Identifier)) > 0 {
		version.Tie = versions.ByIdentifier
	}
	return version
}
