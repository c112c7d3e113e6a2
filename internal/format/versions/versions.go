// Package versions decides which version of a result replaces which, for HL7 and FHIR, feeds and files alike.
//
// Ask Replaces whether two results are versions of one, and then Precedes which of them is in force.
// When in doubt both stand: a result too many does less harm than one that is hidden.
package versions

import "time"

// Stage is how far a result has come. The values are stored, and rise in the order in which one replaces another.
type Stage int

// The stages.
const (
	Registered  Stage = 0
	Preliminary Stage = 1
	Final       Stage = 2
	Corrected   Stage = 3
	Withdrawn   Stage = 4
)

// Tie is what a sender gives to tie the versions of a result together, besides the patient and the code.
type Tie int

// The ties, weakest first.
const (
	// Anonymous is a FHIR Observation with no identifier. Two results can share its code and time.
	Anonymous Tie = iota
	// ByTime is an HL7 row with no order number, or a monitor's, which uses one order for reading after reading.
	ByTime
	// ByBedsideOrder is a person's bedside value under an order number.
	ByBedsideOrder
	// ByLabOrder is a laboratory's result under an order number. Laboratories may stamp each version afresh.
	ByLabOrder
	// ByIdentifier is a FHIR Observation with an id or an identifier.
	ByIdentifier
)

// Version is what a result says of its place among its other versions.
type Version struct {
	Tie   Tie
	Stage Stage
	// At is when it was observed, Collected when its sample was taken, and Issued when this version was released.
	// Each is zero if the sender did not say.
	At, Collected, Issued time.Time
}

// Likeness is what a result has in common with an earlier one of the same patient, code and tie.
type Likeness struct {
	SameTime, SameSample, SameValue bool
	// OnlyEarlier says that there is no other result that it could be a version of.
	OnlyEarlier bool
}

// Compare gives the likeness that the versions' own times show.
func (v Version) Compare(earlier Version, onlyEarlier bool) Likeness {
	return Likeness{
		SameTime:    !v.At.IsZero() && v.At.Equal(earlier.At),
		SameSample:  !v.Collected.IsZero() && v.Collected.Equal(earlier.Collected),
		OnlyEarlier: onlyEarlier,
	}
}

// Replaces reports whether v is another version of the earlier result, and not a second result that stands beside it.
func (v Version) Replaces(earlier Version, like Likeness) bool {
	amends := v.Stage >= Corrected // a withdrawal too
	switch v.Tie {
	case Anonymous:
		return like.SameTime && (amends || v.Stage > earlier.Stage || like.SameValue)
	case ByTime:
		return like.SameTime
	case ByBedsideOrder:
		return like.SameTime || like.SameSample && amends
	case ByLabOrder:
		// Two final results of one order at two times are a series, such as repeated lactates.
		sampleMovedOn := like.SameSample && (amends || v.Stage != earlier.Stage)
		// The collection time may be the very thing that is amended.
		amendsTheOnlyOne := amends && like.OnlyEarlier
		return like.SameTime || sampleMovedOn || amendsTheOnlyOne
	case ByIdentifier:
		// Some exports use an id again, for another final result at another time.
		bothFinal := v.Stage == Final && earlier.Stage == Final
		return like.SameTime || !bothFinal
	}
	return false
}

// Precedes reports whether v is known to be older than other, so that a resent original cannot undo its amendment.
func (v Version) Precedes(other Version) bool {
	bothIssued := !v.Issued.IsZero() && !other.Issued.IsZero()
	if bothIssued && !v.Issued.Equal(other.Issued) {
		return v.Issued.Before(other.Issued)
	}
	return v.Stage < other.Stage
}
