package clinical

import (
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

// StayStatus is where an encounter stands.
type StayStatus string

// The statuses of an encounter. A Cancelled admission never happened.
const (
	Active     StayStatus = "active"
	Discharged StayStatus = "discharged"
	Cancelled  StayStatus = "cancelled"
)

// Disposition is how a stay ended.
type Disposition string

// The dispositions. After Died, nothing about the patient pages.
const (
	WentHome      Disposition = "home"
	OtherHospital Disposition = "other_hospital"
	CareFacility  Disposition = "care_facility"
	Hospice       Disposition = "hospice"
	Died          Disposition = "died"
	OtherOutcome  Disposition = "other"
)

// ReadingStatus says whether a stored reading is still in force.
type ReadingStatus string

// The statuses of a reading. One that was amended is replaced by another.
const (
	Current   ReadingStatus = "current"
	Amended   ReadingStatus = "amended"
	Withdrawn ReadingStatus = "withdrawn"
)

// Beginning is the earliest clinical time that Vigil accepts.
var Beginning = time.Date(1900, time.January, 1, 0, 0, 0, 0, time.UTC)

// ClockSkew is how far ahead a sender's clock may be. A later time is refused,
// or it would stand as the latest reading until that time came.
const ClockSkew = 5 * time.Minute

// CheckTime checks a time that a sender gave; the zero time means now.
func CheckTime(field string, at, now time.Time) (time.Time, error) {
	switch {
	case at.IsZero():
		return now, nil
	case at.After(now.Add(ClockSkew)):
		return at, problem.Invalid(field, "%s is in the future", at.Format(time.RFC3339))
	case at.Before(Beginning):
		return at, problem.Invalid(field, "%s is before %d", at.Format(time.RFC3339), Beginning.Year())
	default:
		return at.UTC().Truncate(time.Microsecond), nil
	}
}
