package ase

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/reporting/measure"
)

// resource has the elements that the measure reads, of every type that it reads.
type resource struct {
	fhir.Base
	Status             string
	VerificationStatus fhir.CodeableConcept
	Code               fhir.CodeableConcept

	BirthDate, DeceasedDateTime fhir.DateTime

	Class           json.RawMessage
	Period          fhir.Period
	Hospitalization fhir.Hospitalization
	// Location is a list in an Encounter, and Type is one in a Location; other types use the names otherwise.
	Location, Type json.RawMessage
	PartOf         json.RawMessage

	EffectiveDateTime, EffectiveInstant, PerformedDateTime fhir.DateTime
	EffectivePeriod, PerformedPeriod                       fhir.Period
	ValueQuantity                                          fhir.Quantity
	Specimen                                               fhir.Reference
	Collection                                             struct {
		CollectedDateTime fhir.DateTime
		CollectedPeriod   fhir.Period
	}

	MedicationCodeableConcept fhir.CodeableConcept
	MedicationReference       fhir.Reference
	Dosage                    struct {
		Route                   fhir.CodeableConcept
		RateQuantity, RateRatio json.RawMessage
	}
	Contained []*resource
}

func (r *resource) address() string { return fhir.Refer(r.ResourceType, r.ID).Reference }

func (r *resource) void() bool {
	verdicts := r.VerificationStatus.Codes()
	return slices.Contains([]string{"entered-in-error", "cancelled", "not-done"}, r.Status) ||
		len(verdicts) > 0 && slices.Contains([]string{"entered-in-error", "refuted"}, verdicts[0].Code)
}

// element decodes one whose shape depends on the resource's type. Another shape is as good as absent.
func element[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

// record is one patient's resources.
type record struct {
	Settings
	// Period excludes its end here.
	measure.Period

	all       []*resource
	byAddress map[string]*resource
}

// add takes a resource, unless it is one that did not happen.
func (r *record) add(raw json.RawMessage) error {
	read := &resource{}
	if err := json.Unmarshal(raw, read); err != nil {
		var head fhir.Base
		if err := json.Unmarshal(raw, &head); err != nil {
			return err
		}
		if slices.Contains(measured, head.ResourceType) {
			return fmt.Errorf("a %s has an element of the wrong type", head.ResourceType)
		}
		return nil
	}
	if !read.void() {
		r.all = append(r.all, read)
		r.byAddress[read.address()] = read
	}
	return nil
}

var measured = []fhir.Type{
	"Patient", "Encounter", "Location", "Observation", "Specimen", "MedicationAdministration", "Medication", "Procedure", "Condition",
}

// follow never returns nil: what cannot be found has no elements.
func (r *record) follow(from *resource, reference fhir.Reference) *resource {
	for _, inner := range from.Contained {
		if "#"+inner.ID == reference.Reference {
			return inner
		}
	}
	return cmp.Or(r.byAddress[fhir.Refer(reference.Target()).Reference], &resource{})
}

// instant takes a bare date to be the facility's. It is zero for anything that cannot be placed on a day.
func (r *record) instant(text fhir.DateTime) time.Time {
	at, _, err := text.Span()
	if err != nil || len(text) < len(time.DateOnly) {
		return time.Time{}
	}
	if !text.HasTime() {
		return time.Date(at.Year(), at.Month(), at.Day(), 12, 0, 0, 0, r.Zone)
	}
	return at
}

func (r *record) judgeStay(patient, encounter *resource) measure.Stay {
	admitted := r.instant(encounter.Period.Start)
	left := r.instant(encounter.Period.End)
	stay := measure.Stay{Encounter: fhir.Reference{Reference: encounter.address()}, Admitted: admitted}
	stay.Why = r.whyOutsidePopulation(patient, encounter, admitted, left)
	if stay.Why != "" {
		return stay
	}
	stay.InPopulation = true
	if left.IsZero() || !left.Before(r.End) {
		stay.Why = "It had not ended by the end of the period; it is judged in the period in which it does."
		return stay
	}
	stay.Ended = true

	reader := stayReader{record: r, encounter: encounter, dayOne: r.date(admitted)}
	stay.Died = reader.read(patient, left)
	stay.Cited = reader.cited
	result := Evaluate(reader.stay)
	stay.Onset = result.Onset
	stay.Details = result.details(reader.dayOne)
	stay.Why = result.Why
	if len(reader.unread) > 0 {
		stay.Why += " Left out for a missing or unknown unit: " + strings.Join(reader.unread, ", ") + "."
	}
	return stay
}

// whyOutsidePopulation is empty for a stay that is inside it.
func (r *record) whyOutsidePopulation(patient, encounter *resource, admitted, left time.Time) string {
	beganInTime := !admitted.IsZero() && admitted.Before(r.End)
	leftTooEarly := !left.IsZero() && left.Before(r.Start)
	born, _, _ := patient.BirthDate.Span() // an unreadable date is an unknown one
	switch {
	case !r.isInpatient(encounter) || encounter.Status == "planned":
		return "It is no inpatient or observation stay."
	case r.isInpatient(r.follow(encounter, element[fhir.Reference](encounter.PartOf))):
		return "It is a part of another stay."
	case !beganInTime || leftTooEarly:
		return "It does not overlap the period."
	case born.IsZero():
		return "The patient's age is not known."
	case r.date(admitted).Before(born.AddDate(18, 0, 0)):
		return "The patient was under 18."
	default:
		return ""
	}
}

func (r *record) isInpatient(encounter *resource) bool {
	return r.is("inpatient", fhir.CodeableConcept{Coding: []fhir.Coding{element[fhir.Coding](encounter.Class)}})
}

// date is the facility's calendar day, as midnight UTC, where every day has 24 hours.
func (r *record) date(at time.Time) time.Time {
	year, month, day := at.In(r.Zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}
