// Package payload writes the files of a report, and checks their structure.
package payload

import (
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/reporting/measure"
)

const (
	typeMeasureReport fhir.Type          = "MeasureReport"
	populationSystem  terminology.System = "http://terminology.hl7.org/CodeSystem/measure-population"
)

// Counts are of stays.
type Counts struct {
	Stays           int `json:"stays" doc:"Adult stays that overlap the period."`
	Ended           int `json:"ended" doc:"Those that ended in it: the denominator."`
	CommunityOnset  int `json:"community_onset"`
	CommunityDeaths int `json:"community_onset_deaths" doc:"With hospice discharges."`
	HospitalOnset   int `json:"hospital_onset"`
	HospitalDeaths  int `json:"hospital_onset_deaths" doc:"With hospice discharges."`
}

// Plus adds two counts.
func (c Counts) Plus(o Counts) Counts {
	c.Stays += o.Stays
	c.Ended += o.Ended
	c.CommunityOnset += o.CommunityOnset
	c.CommunityDeaths += o.CommunityDeaths
	c.HospitalOnset += o.HospitalOnset
	c.HospitalDeaths += o.HospitalDeaths
	return c
}

// Findings are what the measure made of one patient. They are stored as JSON.
type Findings struct {
	Counts Counts    `json:"counts"`
	Stays  []Verdict `json:"stays,omitempty"`
}

// Verdict says why one stay does or does not count.
type Verdict struct {
	Encounter string        `json:"encounter"`
	Onset     measure.Onset `json:"onset,omitempty"`
	Why       string        `json:"why"`
}

// FindingsOf sums a patient's stays up.
func FindingsOf(judgements []measure.Stay) Findings {
	var counts Counts
	var verdicts []Verdict
	for _, j := range judgements {
		verdicts = append(verdicts, Verdict{Encounter: j.Encounter.Reference, Onset: j.Onset, Why: j.Why})
		if j.InPopulation {
			counts.Stays++
		}
		if j.Ended {
			counts.Ended++
		}
		switch j.Onset {
		case measure.Community:
			counts.CommunityOnset++
			if j.Died {
				counts.CommunityDeaths++
			}
		case measure.Hospital:
			counts.HospitalOnset++
			if j.Died {
				counts.HospitalDeaths++
			}
		}
	}
	return Findings{Counts: counts, Stays: verdicts}
}

// MeasureReport is one patient's result, or the sum of them all.
type MeasureReport struct {
	fhir.Base
	Contained         []list              `json:"contained,omitempty"`
	Extension         []measure.Extension `json:"extension,omitempty"`
	Status            string              `json:"status"`
	Type              string              `json:"type"`
	Measure           string              `json:"measure"`
	Subject           fhir.Reference      `json:"subject,omitzero"`
	Date              fhir.DateTime       `json:"date"`
	Reporter          fhir.Reference      `json:"reporter"`
	Period            fhir.Period         `json:"period"`
	Group             []group             `json:"group"`
	EvaluatedResource []fhir.Reference    `json:"evaluatedResource,omitempty"`
}

type group struct {
	ID           string               `json:"id"`
	Code         fhir.CodeableConcept `json:"code"`
	Population   []population         `json:"population"`
	MeasureScore *score               `json:"measureScore,omitempty"`
}

type score struct {
	Value float64 `json:"value"`
}

type population struct {
	Code           fhir.CodeableConcept `json:"code"`
	Count          int                  `json:"count"`
	SubjectResults fhir.Reference       `json:"subjectResults,omitzero"`
}

func (c Counts) groups() []group {
	return []group{
		groupOf(string(measure.Community), c.Stays, c.Ended, c.CommunityOnset),
		groupOf(string(measure.Community)+"-mortality", c.Stays, c.CommunityOnset, c.CommunityDeaths),
		groupOf(string(measure.Hospital), c.Stays, c.Ended, c.HospitalOnset),
		groupOf(string(measure.Hospital)+"-mortality", c.Stays, c.HospitalOnset, c.HospitalDeaths),
	}
}

func groupOf(id string, initial, denominator, numerator int) group {
	named := func(name string, count int) population {
		return population{Code: fhir.Concept("", terminology.Code{System: populationSystem, Code: name}), Count: count}
	}
	return group{
		ID:         id,
		Code:       fhir.CodeableConcept{Text: id},
		Population: []population{named("initial-population", initial), named("denominator", denominator), named("numerator", numerator)},
	}
}

// Heading is what all of a report's files share.
type Heading struct {
	FacilityID, FacilityName string
	Start, End, Now          time.Time
	Measure                  measure.Description
}

func (h Heading) period() fhir.Period {
	return fhir.Period{Start: fhir.At(h.Start), End: fhir.At(h.End)}
}

func (h Heading) report(id, kind string, counts Counts) MeasureReport {
	return MeasureReport{
		Base: fhir.Base{ResourceType: typeMeasureReport, ID: id}, Status: "complete", Type: kind, Measure: h.Measure.Canonical, Date: fhir.At(h.Now),
		Reporter: fhir.Refer("Organization", h.FacilityID), Period: h.period(), Group: counts.groups(),
		Extension: slices.Clone(h.Measure.Options),
	}
}

// Individual reports one patient, with an extension for each stay that says why it does or does not count.
func (h Heading) Individual(id, patientID string, judgements []measure.Stay) MeasureReport {
	report := h.report(id, "individual", FindingsOf(judgements).Counts)
	report.Subject = fhir.Refer(fhir.TypePatient, patientID)
	report.EvaluatedResource = []fhir.Reference{report.Subject}
	listed := map[string]bool{}
	for _, j := range judgements {
		parts := []measure.Extension{{URL: "encounter", ValueReference: j.Encounter}, {URL: "why", ValueString: j.Why}}
		parts = append(parts, j.Details...)
		report.Extension = append(report.Extension, measure.Extension{URL: h.Measure.ExtensionBase + "stay", Extension: parts})
		for _, cited := range append(j.Cited, j.Encounter) {
			if !listed[cited.Reference] {
				listed[cited.Reference] = true
				report.EvaluatedResource = append(report.EvaluatedResource, cited)
			}
		}
	}
	return report
}

// Summary is the sum of the individual reports.
func (h Heading) Summary(id string, counts Counts) MeasureReport {
	report := h.report(id, "summary", counts)
	for i, g := range report.Group {
		if denominator := g.Population[1].Count; denominator > 0 {
			report.Group[i].MeasureScore = &score{float64(g.Population[2].Count) / float64(denominator)}
		}
	}
	return report
}

// subjectList is the summary, with the individual reports behind each count.
func (h Heading) subjectList(id string, patients []Patient) MeasureReport {
	var total Counts
	excluded := 0
	lists := map[string][]fhir.Reference{}
	name := func(g group, p population) string { return fmt.Sprint(g.ID, "-", p.Code.Coding[0].Code) }
	for _, patient := range patients {
		total = total.Plus(patient.Counts)
		if patient.Excluded {
			excluded++
		}
		for _, g := range patient.Counts.groups() {
			for _, p := range g.Population {
				if p.Count > 0 {
					lists[name(g, p)] = append(lists[name(g, p)], fhir.Refer(typeMeasureReport, patient.MeasureReportID))
				}
			}
		}
	}
	report := h.Summary(id, total)
	report.Type = "subject-list"
	if excluded > 0 {
		report.Extension = append(report.Extension, measure.Extension{URL: h.Measure.ExtensionBase + "excluded-patients", ValueInteger: &excluded})
	}
	if excluded > 0 && total.Stays == 0 { // or it would pass for a period with no stays
		report.Status = "error"
	}
	for _, g := range report.Group {
		for i, p := range g.Population {
			listID := name(g, p)
			report.Contained = append(report.Contained, listOf(listID, lists[listID]))
			g.Population[i].SubjectResults.Reference = "#" + listID
		}
	}
	return report
}
