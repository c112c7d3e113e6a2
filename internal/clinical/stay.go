package clinical

import "time"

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
