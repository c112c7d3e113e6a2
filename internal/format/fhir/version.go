package fhir

import (
	"cmp"
	"time"
)

// Version is what an Observation says of its place among the versions of one result.
type Version struct {
	// Issued is zero if the sender did not say.
	Issued time.Time
	Status ObservationStatus
}

// Precedes reports whether v is known to be older than other, so that a resent original cannot undo its correction.
func (v Version) Precedes(other Version) bool {
	if !v.Issued.IsZero() && !other.Issued.IsZero() && !v.Issued.Equal(other.Issued) {
		return v.Issued.Before(other.Issued)
	}
	return stages[v.Status] < stages[other.Status]
}

// Stage rises in the order in which one version replaces another. A status that is not known counts as final.
func (v Version) Stage() int {
	if stage, known := stages[v.Status]; known {
		return stage
	}
	return stages[Final]
}

var stages = map[ObservationStatus]int{Registered: 0, Preliminary: 1, Unknown: 2, Final: 2, Amended: 3, Corrected: 3, Cancelled: 4, EnteredInError: 4}

func (o *Observation) version() Version {
	issued, _ := cmp.Or(o.Issued, o.Meta.LastUpdated).start("") // an unreadable time says nothing
	return Version{Issued: issued, Status: o.Status}
}
