package fhir

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	actCodes         terminology.System = "http://terminology.hl7.org/CodeSystem/v3-ActCode"
	dispositionCodes terminology.System = "http://terminology.hl7.org/CodeSystem/discharge-disposition"
	placeCodes       terminology.System = "http://terminology.hl7.org/CodeSystem/location-physical-type"
)

// Stay is an Encounter in Vigil's terms.
type Stay struct {
	Subject Reference
	// PartOf is the hospital stay that this one belongs to, such as an intensive-care episode's.
	PartOf Reference
	// Visit is the sender's number for the stay, if it gave one.
	Visit string
	// Misfiled are its other numbers under which a stay may have been opened.
	Misfiled []string
	// Status is empty for an encounter that has not begun.
	Status clinical.StayStatus
	// Outpatient visits are no admission.
	Outpatient bool
	// Ward and Bed are where the patient is now, or was last; either may be empty.
	Ward, Bed string
	// Site is the location that is one, if any is.
	Site string
	// Since is when the patient came to the bed, and Updated is meta.lastUpdated. These are zero where none is given.
	Start, Since, End, Updated time.Time
	EndHasTime                 bool
	Disposition                clinical.Disposition
}

// StayStatuses gives the status of a stay for each of an Encounter's.
var StayStatuses = map[string]clinical.StayStatus{
	"planned": "", "unknown": "",
	"arrived": clinical.Active, "triaged": clinical.Active, "in-progress": clinical.Active, "onleave": clinical.Active,
	"finished": clinical.Discharged, "cancelled": clinical.Cancelled, "entered-in-error": clinical.Cancelled,
}

var encounterStatuses = map[clinical.StayStatus]string{
	clinical.Active: "in-progress", clinical.Discharged: "finished", clinical.Cancelled: "cancelled",
}

// dispositions has the code that Vigil writes first, then others that it reads.
var dispositions = map[clinical.Disposition][]string{
	clinical.WentHome:      {"home", "alt-home"},
	clinical.OtherHospital: {"other-hcf", "psy"},
	clinical.CareFacility:  {"long", "snf", "rehab"},
	clinical.Hospice:       {"hosp", "hospice"},
	clinical.Died:          {"exp", "died", "expired"},
	clinical.OtherOutcome:  {"oth"},
}

// Stay reads the encounter.
func (e *Encounter) Stay() (Stay, error) {
	status, known := StayStatuses[e.Status]
	if !known {
		return Stay{}, problem.Invalid("status", "%.40q is not a status of an Encounter, such as in-progress or finished", e.Status)
	}
	visit, _ := visitNumbers.chief(e.Identifier)
	stay := Stay{
		Subject: e.Subject, PartOf: e.PartOf, Visit: strings.TrimSpace(visit.Value), Status: status,
		Outpatient: slices.Contains([]string{"AMB", "VR", "HH", "FLD"}, e.Class.Code),
	}
	for _, other := range visitNumbers.mistakable(e.Identifier) {
		stay.Misfiled = append(stay.Misfiled, strings.TrimSpace(other.Value))
	}
	e.place(&stay)
	if status == clinical.Discharged {
		stay.Disposition = e.disposition()
	}
	stay.EndHasTime = e.Period.End.HasTime()
	var err error
	stay.Updated, err = e.Meta.LastUpdated.start("meta.lastUpdated")
	if err != nil {
		return stay, err
	}
	stay.Start, err = e.Period.Start.start("period.start")
	if err != nil {
		return stay, err
	}
	stay.End, err = e.Period.End.start("period.end")
	if err != nil {
		return stay, err
	}
	if e.Period.End != "" && !e.Period.End.HasTime() && stay.Start.Sub(stay.End) < 24*time.Hour && stay.End.Before(stay.Start) {
		stay.End = stay.Start // it ended later on the day that it began
	}
	return stay, nil
}

func (e *Encounter) disposition() clinical.Disposition {
	for _, coding := range e.Hospitalization.DischargeDisposition.Coding {
		for disposition, codes := range dispositions {
			if slices.Contains(codes, strings.ToLower(coding.Code)) {
				return disposition
			}
		}
	}
	return clinical.OtherOutcome
}

// place takes the latest ward and the latest bed, preferring those that the patient has not left.
func (e *Encounter) place(stay *Stay) {
	order := func(l EncounterLocation) (current int, since time.Time) {
		if l.Status != "completed" && l.Period.End == "" {
			current = 1
		}
		since, _ = l.Period.Start.start("") // an unreadable time only sorts first
		return current, since
	}
	for _, location := range slices.SortedStableFunc(slices.Values(e.Location), func(a, b EncounterLocation) int {
		aCurrent, aSince := order(a)
		bCurrent, bSince := order(b)
		return cmp.Or(cmp.Compare(aCurrent, bCurrent), aSince.Compare(bSince))
	}) {
		_, id := location.Location.Target()
		switch name := cmp.Or(strings.TrimSpace(location.Location.Display), location.Location.Identifier.Value, id); {
		case location.Status == "planned", location.Status == "reserved", name == "":
			continue
		case location.PhysicalType.has("si"):
			stay.Site = name
			continue
		case location.PhysicalType.has("bd"):
			stay.Bed = name
		case len(location.PhysicalType.Coding) == 0, location.PhysicalType.has("wa"), stay.Ward == "":
			stay.Ward = name
		default:
			continue
		}
		stay.Since = time.Time{}
		if location.Period.Start.HasTime() {
			_, stay.Since = order(location)
		}
	}
	stay.Ward = cmp.Or(stay.Ward, stay.Site)
}

// Encounter writes the stay as a resource.
func (s *Stay) Encounter(id string) Encounter {
	encounter := Encounter{
		Base: Base{ResourceType: TypeEncounter, ID: id}, Status: encounterStatuses[s.Status],
		Class: Coding{System: actCodes, Code: "IMP"}, Subject: s.Subject, Period: Period{Start: At(s.Start)},
	}
	if s.Visit != "" {
		encounter.Identifier = []Identifier{{Type: Concept("", terminology.Code{System: identifierTypes, Code: "VN"}), System: VisitSystem, Value: s.Visit}}
	}
	if !s.End.IsZero() {
		// Clocks differ, and FHIR allows no period to end before it starts.
		encounter.Period.End = At(slices.MaxFunc([]time.Time{s.Start, s.End}, time.Time.Compare))
	}
	if codes := dispositions[s.Disposition]; len(codes) > 0 {
		encounter.Hospitalization.DischargeDisposition = Concept("", terminology.Code{System: dispositionCodes, Code: codes[0]})
	}
	for _, place := range [][2]string{{"wa", s.Ward}, {"bd", s.Bed}} {
		if kind, name := place[0], place[1]; name != "" {
			encounter.Location = append(encounter.Location, EncounterLocation{
				Location: Reference{Display: name}, PhysicalType: Concept("", terminology.Code{System: placeCodes, Code: kind}),
			})
		}
	}
	return encounter
}
