package discharge

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

var (
	summaryCode         = terminology.Code{System: terminology.LOINC, Code: "18842-5"}
	interpretationCodes = map[Interpretation]string{Low: "L", High: "H", CriticallyLow: "LL", CriticallyHigh: "HH", Abnormal: "A"}
)

// Document is the summary as a FHIR R4 document, with the times of its narrative in the zone.
func (s *Summary) Document(zone *time.Location) (fhir.Bundle, error) {
	composition := s.composition()
	resources := []fhir.Resource{s.patient(), s.encounter()}
	heading, err := view{s, zone}.render("heading")
	if err != nil {
		return fhir.Bundle{}, err
	}
	composition.Text = fhir.XHTML(string(heading))
	type section struct {
		title, template string
		observations    []fhir.Observation
	}
	var sections []section
	if s.Previous != nil {
		sections = append(sections, section{title: fmt.Sprintf("Changes since version %d", s.Previous.Version), template: "changes"})
	}
	if len(s.Notes) > 0 {
		sections = append(sections, section{title: notesTitle, template: "notes"})
	}
	sections = append(sections, []section{
		{"Stay", "stay", nil},
		{"Abnormal last results", "abnormal", s.observations(s.AbnormalResults)},
		{"Scores", "scores", s.scoreObservations()},
		{"Alerts and response times", "alerts", nil},
	}...)
	if len(s.ResponseSteps) > 0 {
		sections = append(sections, section{title: responseTitle, template: "response"})
	}
	sections = append(sections, []section{
		{s.BundlesHeading(), "bundles", nil},
		{"Other last results", "others", s.observations(s.OtherResults)},
	}...)
	for _, section := range sections {
		text, err := view{s, zone}.render(section.template)
		if err != nil {
			return fhir.Bundle{}, err
		}
		written := fhir.Section{Title: section.title, Text: fhir.XHTML(string(text))}
		for _, observation := range section.observations {
			observation.Subject = composition.Subject
			observation.Encounter = composition.Encounter
			resources = append(resources, observation)
			written.Entry = append(written.Entry, fhir.Within(uuid.MustParse(observation.ID)))
		}
		composition.Section = append(composition.Section, written)
	}
	// A document never changes, so each status of a version is another one.
	return fhir.NewDocument(uuid.NewSHA1(s.ID, []byte(s.Status)), composition, resources...)
}

func (s *Summary) composition() fhir.VersionedComposition {
	composition := fhir.VersionedComposition{Identifier: fhir.UUIDIdentifier(s.ID), Composition: fhir.Composition{
		Base: fhir.Base{ResourceType: fhir.TypeComposition, ID: s.ID.String()}, Status: "preliminary",
		Type: fhir.Concept("Discharge summary", summaryCode), Title: "Discharge summary", Date: fhir.At(s.ChangedAt),
		Subject: fhir.Within(s.Patient.ID), Encounter: fhir.Within(s.EncounterID), Author: []fhir.Reference{{Display: "Vigil"}},
	}}
	for _, note := range s.Notes {
		composition.Author = append(composition.Author, fhir.Reference{Display: note.By})
	}
	if s.SignedAt != nil {
		composition.Status = "final"
		composition.Attester = []fhir.Attester{{Mode: "legal", Time: fhir.At(*s.SignedAt), Party: fhir.Reference{Display: s.SignedBy}}}
	}
	if s.Status == Withdrawn {
		composition.Status = "entered-in-error"
	}
	if s.Version > 1 {
		composition.RelatesTo = []fhir.Relation{{Code: "replaces", TargetIdentifier: fhir.UUIDIdentifier(versionID(s.EncounterID, s.Version-1))}}
	}
	return composition
}

func (s *Summary) patient() fhir.Patient {
	patient := fhir.Person{MRN: s.Patient.MRN, Authority: s.Patient.Authority, Name: s.Patient.Name}.Patient(s.Patient.ID.String())
	patient.BirthDate = fhir.DateTime(s.Patient.BirthDate)
	return patient
}

func (s *Summary) encounter() fhir.Encounter {
	stay := fhir.Stay{
		Subject: fhir.Within(s.Patient.ID), Visit: s.Stay.Visit, Status: clinical.Discharged,
		Start: s.Stay.AdmittedAt, End: s.Stay.DischargedAt, Disposition: s.Stay.Disposition,
	}
	if moves := s.Stay.Moves; len(moves) > 0 {
		last := moves[len(moves)-1]
		stay.Ward = last.Ward
		stay.Bed = last.Bed
	}
	return stay.Encounter(s.EncounterID.String())
}

func (s *Summary) observations(results []LastResult) (observations []fhir.Observation) {
	for _, result := range results {
		partner := s.otherPressure(result)
		if partner != nil && !leadsPanel(result, *partner) {
			continue
		}
		var other *clinical.Reading
		if partner != nil {
			other = partner.Reading()
		}
		observation := fhir.NewObservation(result.Reading(), other)
		interpretation := result.Interpretation
		if interpretation != "" && fhir.IsPressure(result.Measure) {
			interpretation = Abnormal // it describes the panel, whose halves may differ
		}
		if interpretation != "" {
			code := terminology.Code{System: fhir.InterpretationSystem, Code: interpretationCodes[interpretation]}
			observation.Interpretation = []fhir.CodeableConcept{fhir.Concept("", code)}
		}
		observations = append(observations, observation)
	}
	return observations
}

// otherPressure is the half of a blood pressure that was taken with this one, if that is a last result too.
func (s *Summary) otherPressure(result LastResult) *LastResult {
	if !fhir.IsPressure(result.Measure) {
		return nil
	}
	for _, other := range slices.Concat(s.AbnormalResults, s.OtherResults) {
		isOtherHalf := fhir.IsPressure(other.Measure) && other.Measure != result.Measure
		if isOtherHalf && other.EffectiveAt.Equal(result.EffectiveAt) {
			return &other
		}
	}
	return nil
}

// leadsPanel picks the half under which a blood pressure is filed, so that it appears once: the abnormal one, or else the systolic.
func leadsPanel(half, other LastResult) bool {
	if abnormal := half.Interpretation != ""; abnormal != (other.Interpretation != "") {
		return abnormal
	}
	return half.Measure == clinical.SystolicBP
}

func (s *Summary) scoreObservations() (observations []fhir.Observation) {
	add := func(score *clinical.Score) {
		id := uuid.NewSHA1(s.ID, []byte(string(score.Name)+string(fhir.At(score.At))))
		observations = append(observations, fhir.NewScore(id.String(), score))
	}
	for _, scores := range s.Scores {
		if scores.Peak != nil && !scores.Peak.At.Equal(scores.Last.At) {
			add(scores.Peak)
		}
		add(&scores.Last)
	}
	return observations
}
