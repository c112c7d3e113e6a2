// Package measure says what reporting needs of a quality measure.
package measure

import (
	"encoding/json"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

// Measure looks for events in hospital stays. It has one facility's settings, no clock, and does no I/O.
type Measure interface {
	Describe() Description
	// MayCount is false of an Encounter that is outside the population, whoever its patient is.
	MayCount(encounter json.RawMessage, period Period) (bool, error)
	// Judge gives a Stay for each Encounter among one patient's resources. The initial ones must be enough to settle InPopulation.
	Judge(resources []json.RawMessage, period Period) ([]Stay, error)
}

// Description is how a measure appears in files, and what it needs fetched.
type Description struct {
	// Canonical is its address, with its version.
	Canonical string
	// ExtensionBase starts the address of each of its extensions.
	ExtensionBase string
	// Options state the facility's choices in each MeasureReport.
	Options []Extension
	// ObservationCodes are those that it reads besides laboratory results.
	ObservationCodes []string
}

// Period is a report's, and includes its end.
type Period struct {
	Start, End time.Time
	Zone       *time.Location
}

// Onset says where an event began.
type Onset string

// The kinds of onset.
const (
	Community Onset = "community-onset"
	Hospital  Onset = "hospital-onset"
)

// Stay is what a measure makes of one Encounter.
type Stay struct {
	Encounter fhir.Reference
	Admitted  time.Time
	// InPopulation stays overlap the period. Those that also Ended in it are judged.
	InPopulation, Ended bool
	// Onset is empty when there is no event.
	Onset Onset
	Died  bool
	Why   string
	// Details go in the stay's extension, and the Cited resources in the patient's file.
	Details []Extension
	Cited   []fhir.Reference
}

// Extension is one of a MeasureReport's.
type Extension struct {
	URL            string         `json:"url"`
	Extension      []Extension    `json:"extension,omitempty"`
	ValueString    string         `json:"valueString,omitempty"`
	ValueCode      string         `json:"valueCode,omitempty"`
	ValueDate      fhir.DateTime  `json:"valueDate,omitempty"`
	ValueInteger   *int           `json:"valueInteger,omitempty"`
	ValueBoolean   *bool          `json:"valueBoolean,omitempty"`
	ValueReference fhir.Reference `json:"valueReference,omitzero"`
}
