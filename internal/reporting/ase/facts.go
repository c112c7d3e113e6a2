package ase

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
)

// earliestFact is far enough before the first day to tell whether a drug was new on it.
const earliestFact = firstDay - 2

// stayReader picks one stay's facts out of a record.
type stayReader struct {
	*record
	encounter *resource
	dayOne    time.Time
	lastDay   Day

	stay  Stay
	cited []fhir.Reference
	// unread are the stay's results in a unit that is missing or unknown.
	unread []string
}

func (s *stayReader) day(at time.Time) Day { return Day(s.date(at).Sub(s.dayOne)/(24*time.Hour)) + 1 }

// days lists those of the stay that a time or a period touches.
func (s *stayReader) days(at fhir.DateTime, period fhir.Period) (days []Day) {
	from := s.instant(cmp.Or(at, period.Start))
	if from.IsZero() {
		return nil
	}
	through := s.day(cmp.Or(s.instant(period.End), from))
	for day := max(s.day(from), earliestFact); day <= min(through, s.lastDay); day++ {
		days = append(days, day)
	}
	return days
}

func (s *stayReader) read(patient *resource, left time.Time) (died bool) {
	s.lastDay = s.day(left)
	s.stay = Stay{NoLactate: s.WithoutLactate, Infusions: map[string][]Day{}}
	disposition := s.encounter.Hospitalization.DischargeDisposition
	death := s.instant(patient.DeceasedDateTime)
	diedByLastDay := !death.IsZero() && s.day(death) <= s.lastDay
	died = diedByLastDay || s.is("died", disposition) || s.is("hospice", disposition)
	if died || s.is("acute_hospital", disposition) {
		s.stay.CutShort = new(s.lastDay)
	}
	for _, r := range s.all {
		if s.take(r) {
			s.cited = append(s.cited, fhir.Reference{Reference: r.address()})
		}
	}
	return died
}

// take reports whether a resource told the measure anything.
func (s *stayReader) take(r *resource) bool {
	days := s.days(cmp.Or(r.EffectiveDateTime, r.EffectiveInstant, r.PerformedDateTime), cmp.Or(r.EffectivePeriod, r.PerformedPeriod))
	if r.ResourceType == fhir.TypeObservation {
		collection := s.follow(r, r.Specimen).Collection
		if collected := cmp.Or(collection.CollectedDateTime, collection.CollectedPeriod.Start); collected != "" {
			days = s.days(collected, fhir.Period{})
		}
	}
	switch {
	case r.ResourceType == "Condition" && s.is("end_stage_renal", r.Code):
		s.stay.EndStageRenal = true
	case len(days) == 0:
		return false
	case s.is("comfort_care", r.Code):
		if s.stay.CutShort == nil || days[0] < *s.stay.CutShort {
			s.stay.CutShort = new(days[0])
		}
	case r.ResourceType == "Procedure" && s.is("ventilation", r.Code):
		s.stay.Ventilated = append(s.stay.Ventilated, days...)
	case r.ResourceType == "MedicationAdministration":
		return s.takeDrug(r, days)
	case r.ResourceType != fhir.TypeObservation:
		return false
	case s.is("blood_culture", r.Code):
		s.stay.Cultures = append(s.stay.Cultures, days[0])
	default:
		return s.takeLab(r, days[0])
	}
	return true
}

func (s *stayReader) takeDrug(r *resource, days []Day) bool {
	route := r.Dosage.Route
	drug := r.MedicationCodeableConcept
	if r.MedicationReference.Reference != "" {
		drug = s.follow(r, r.MedicationReference).Code
	}
	intravenous := s.is("intravenous", route)
	parenteral := intravenous || s.is("intramuscular", route)
	if name := s.antimicrobial(drug, parenteral); name != "" && (parenteral || s.is("oral", route)) {
		for _, day := range days {
			s.stay.Doses = append(s.stay.Doses, Dose{Drug: name, Day: day, Parenteral: parenteral})
		}
		return true
	}
	lasted := r.EffectivePeriod.Start != "" && r.EffectivePeriod.End != r.EffectivePeriod.Start
	continuous := lasted || r.Dosage.RateQuantity != nil || r.Dosage.RateRatio != nil
	if !intravenous || !continuous || s.inOperatingRoom(r) {
		return false
	}
	for _, name := range vasopressors {
		if s.is(name, drug) || slices.Contains(wordsOf(drug), string(name)) {
			s.stay.Infusions[string(name)] = append(s.stay.Infusions[string(name)], days...)
			return true
		}
	}
	return false
}

// inOperatingRoom is false for an infusion that went on after the patient had left it.
func (s *stayReader) inOperatingRoom(r *resource) bool {
	from := s.instant(cmp.Or(r.EffectiveDateTime, r.EffectivePeriod.Start))
	until := cmp.Or(s.instant(r.EffectivePeriod.End), from)
	return slices.ContainsFunc(element[[]fhir.EncounterLocation](s.encounter.Location), func(visit fhir.EncounterLocation) bool {
		kinds := element[[]fhir.CodeableConcept](s.follow(s.encounter, visit.Location).Type)
		return s.is("operating_room", kinds...) && !from.Before(s.instant(visit.Period.Start)) && !until.After(s.instant(visit.Period.End))
	})
}

// factors bring an analyte to the unit that Lab has. A unit that is not listed goes by way of the canonical one.
var factors = map[Analyte]map[clinical.Unit]string{
	Creatinine: {clinical.MilligramPerDecilitre: "88.4", clinical.MicromolePerLitre: "1"},
	Bilirubin:  {clinical.MilligramPerDecilitre: "17.1", clinical.MicromolePerLitre: "1"},
	Lactate:    {clinical.MillimolePerLitre: "9", clinical.MilligramPerDecilitre: "1"},
	Platelets:  {clinical.BillionPerLitre: "1"},
}

// takeLab leaves out a result in a unit that it does not know. A bound counts as the nearest value that it allows.
func (s *stayReader) takeLab(r *resource, day Day) bool {
	value, err := clinical.ParseNumber(string(r.ValueQuantity.Value))
	if err != nil {
		return false
	}
	for _, analyte := range []Analyte{Creatinine, EGFR, Bilirubin, Platelets, Lactate} {
		if !s.is(CodeSet(analyte), r.Code) {
			continue
		}
		if analyte != EGFR {
			definition := clinical.Measure(analyte).Definition()
			unit, err := definition.ParseUnit(cmp.Or(r.ValueQuantity.Code, r.ValueQuantity.Unit))
			if err != nil {
				s.unread = append(s.unread, r.address())
				return false
			}
			if factors[analyte][unit] == "" {
				value = definition.ToCanonical(value, unit)
				unit = definition.Unit
			}
			value = value.Mul(decimal.RequireFromString(factors[analyte][unit]))
		}
		bound := clinical.Reading{Value: clinical.Value{Number: value}, Comparator: clinical.Comparator(r.ValueQuantity.Comparator)}
		s.stay.Labs = append(s.stay.Labs, Lab{Analyte: analyte, Day: day, Value: bound.Amount()})
		return true
	}
	return false
}
