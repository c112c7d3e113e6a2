package events_test

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// The examples are synthetic. They are chosen to use every field, and are not what the rules would give.

func id(number int) uuid.UUID {
	return uuid.MustParse(fmt.Sprintf("01900000-0000-7000-8000-%012d", number))
}

func at(minutes int) time.Time { return time.Date(2026, time.March, 1, 8, minutes, 0, 0, time.UTC) }

func number(text string) clinical.Value {
	return clinical.Value{Number: decimal.RequireFromString(text)}
}

var (
	encounterID = id(1)
	patientID   = id(2)
	reportID    = id(3)
)

func header(topic events.Topic, encounter uuid.UUID, seq int64) events.Header {
	made := events.NewHeader(topic, encounter, seq, at(1))
	made.ID = id(100)
	return made
}

// clinicalExamples are named as their golden files are.
func clinicalExamples() map[string]events.Event {
	return map[string]events.Event{
		"observation.recorded":           readings(),
		"observation.recorded.amendment": amendment(),
		"observation.recorded.canary":    header(events.ObservationRecorded, events.CanaryEncounter, 0),
		"gcs.scored":                     events.GCS{Header: header(events.GCSScored, encounterID, 7), Score: gcs()},
		"encounter.status.changed":       discharge(),
		"alert.generated":                raised(),
		"alert.generated.no-patient":     wardAlert(),
		"alert.generated.canary":         header(events.AlertGenerated, events.CanaryEncounter, 0),
		"alert.acknowledged":             acknowledged(),
		"alert.updated":                  resolved(),
		"sepsis.bundle.created":          openedBundle(),
		"sepsis.bundle.updated":          ruledOutBundle(),
		"care.bundle.changed":            repeatingBundle(),
		"sepsis.bundle.updated.feed":     fedBundle(),
		"discharge.summary.signed": events.Signature{
			Header: header(events.SummarySigned, encounterID, 0), Version: 2, SignedBy: "synthetic physician",
		},
		"discharge.summary.updated": events.SummaryEdit{
			Header: header(events.SummaryUpdated, encounterID, 0), Version: 2, EditedBy: "synthetic physician",
		},
	}
}

func observation(n int, measure clinical.Measure, value clinical.Value, unit clinical.Unit) events.Observation {
	return events.Observation{
		ID: id(n), Measure: measure, Value: value, Unit: unit, EffectiveAt: at(0),
		ReportedValue: value.String(), ReportedUnit: string(unit), Source: clinical.Manual, Status: clinical.Current,
	}
}

func set(observations ...events.Observation) events.Set {
	return events.Set{
		Header: header(events.ObservationRecorded, encounterID, 7), PatientID: patientID, Ward: "4B", EffectiveAt: at(0), Observations: observations,
	}
}

func readings() events.Set {
	bounded := observation(14, clinical.Lactate, number("15"), clinical.MillimolePerLitre)
	bounded.Comparator = clinical.GreaterThan
	bounded.ReportedValue = ">15"
	bounded.Source = clinical.Laboratory
	implausible := observation(15, clinical.HeartRate, number("820"), clinical.PerMinute)
	implausible.Flag = clinical.Implausible
	return set(
		observation(10, clinical.Temperature, number("38.4"), clinical.Celsius),
		observation(11, clinical.OnOxygen, clinical.Value{Code: clinical.Yes}, ""),
		observation(12, clinical.ACVPU, clinical.Value{Code: clinical.Alert}, ""),
		observation(13, clinical.SystolicBP, clinical.Value{Code: clinical.Refused}, clinical.MillimetreOfMercury),
		bounded,
		implausible,
	)
}

func amendment() events.Set {
	old := observation(10, clinical.Temperature, number("38.4"), clinical.Celsius)
	old.Status = clinical.Amended
	replacement := observation(16, clinical.Temperature, number("37.4"), clinical.Celsius)
	replacement.Replaces = &old.ID
	amended := set(old, replacement)
	amended.Backfill = true
	return amended
}

func discharge() events.Encounter {
	return events.Encounter{
		Header: header(events.EncounterStatusChanged, encounterID, 9), Change: events.Discharged, PatientID: patientID,
		Status: clinical.Discharged, Ward: "4B", Bed: "12", AdmittedAt: at(-4320), DischargedAt: new(at(0)), Disposition: clinical.WentHome,
	}
}

func evidence(measure clinical.Measure, value string, unit clinical.Unit) clinical.Evidence {
	return clinical.Evidence{ID: id(20), Measure: measure, Value: number(value), Unit: unit, EffectiveAt: at(-1), AgeSeconds: 60}
}

func score(name clinical.ScoreName, total int, parts ...clinical.Part) clinical.Score {
	return clinical.Score{Name: name, At: at(0), Total: &total, Parts: parts, RuleVersion: "2", PolicyVersion: 3}
}

func part(name clinical.PartName, points int, reading clinical.Evidence) clinical.Part {
	return clinical.Part{Name: name, Points: &points, Readings: []clinical.Evidence{reading}}
}

func gcs() clinical.Score {
	made := score(clinical.GCS, 12,
		part("eye", 3, evidence(clinical.GCSEye, "3", clinical.Points)),
		part("verbal", 4, evidence(clinical.GCSVerbal, "4", clinical.Points)),
		part("motor", 5, evidence(clinical.GCSMotor, "5", clinical.Points)),
	)
	made.Complete = true
	made.Missing = []clinical.PartName{}
	made.Band = "moderate"
	made.Notation = "E3 V4 M5"
	return made
}

func alertChange(topic events.Topic, change triage.ChangeKind, rule clinical.Rule, summary string, cause clinical.Score) events.AlertChange {
	return events.AlertChange{
		Header: header(topic, encounterID, 0), SubjectID: encounterID, Change: change,
		Alert: events.Alert{
			ID: id(30), EncounterID: &encounterID, Ward: "4B", Rule: rule, Severity: clinical.Urgent, Status: "open",
			EpisodeID: new(id(31)), Version: 1, OnsetAt: at(0), CreatedAt: at(1),
			Explanation: clinical.Explanation{Summary: summary, At: at(0), Readings: cause.Parts[0].Readings, Score: &cause, RuleVersion: "2", PolicyVersion: 3},
		},
	}
}

func raised() events.AlertChange {
	pulse := evidence(clinical.HeartRate, "135", clinical.PerMinute)
	pulse.Unverified = true
	news2 := score(clinical.NEWS2, 3, part("heart_rate", 3, pulse), clinical.Part{Name: "systolic_bp", Note: "refused"})
	news2.Missing = []clinical.PartName{"temperature"}
	news2.Carried = []clinical.PartName{"heart_rate"}
	news2.Risk = clinical.RiskLowMedium
	news2.Severity = clinical.Urgent
	news2.Red = true
	news2.SpO2Scale = 1
	news2.Response = "Urgent review by a ward clinician."
	change := alertChange(events.AlertGenerated, "raised", clinical.RuleNEWS2, "NEWS2 is at least 3", news2)
	change.Alert.Pages = true
	change.Alert.Explanation.Response = news2.Response
	return change
}

func acknowledged() events.AlertChange {
	qsofa := score(clinical.QSOFA, 2,
		part("respiratory_rate", 1, evidence(clinical.RespiratoryRate, "26", clinical.PerMinute)),
		part("systolic_bp", 1, evidence(clinical.SystolicBP, "92", clinical.MillimetreOfMercury)),
	)
	qsofa.Positive = new(true)
	change := alertChange(events.AlertAcknowledged, "acknowledged", clinical.RuleSepsisScreen, "qSOFA is 2", qsofa)
	change.By = "synthetic nurse"
	change.Alert.Version = 2
	change.Alert.Status = "acknowledged"
	change.Alert.AcknowledgedAt = new(at(1))
	change.Alert.AcknowledgedBy = change.By
	change.Alert.SnoozedUntil = new(at(30))
	change.Alert.SnoozeReason = "the registrar is on the way"
	return change
}

func resolved() events.AlertChange {
	platelets := evidence(clinical.Platelets, "20", clinical.BillionPerLitre)
	platelets.Comparator = clinical.LessThan
	sofa := score(clinical.SOFA, 4, part("coagulation", 4, platelets))
	sofa.Rise = new(4)
	sofa.Note = "The baseline is taken to be 0."
	change := alertChange(events.AlertUpdated, "resolved", clinical.RuleSOFARise, "SOFA has risen by 4", sofa)
	change.By = "synthetic physician"
	change.Alert.Version = 2
	change.Alert.Status = "resolved"
	change.Alert.EndedAt = new(at(1))
	change.Alert.EndedBy = change.By
	change.Alert.EndReason = "the sample had clotted"
	return change
}

func wardAlert() events.AlertChange {
	return events.AlertChange{
		Header: header(events.AlertGenerated, uuid.Nil, 0), SubjectID: id(4), Change: "raised",
		Alert: events.Alert{
			ID: id(32), Ward: "4B", Rule: clinical.RuleWardFeedSilent, Severity: clinical.Urgent, Status: "open",
			Version: 1, OnsetAt: at(0), CreatedAt: at(1),
			Explanation: clinical.Explanation{Summary: "Ward 4B has sent no readings", At: at(0), RuleVersion: "2"},
		},
	}
}

func openedBundle() events.BundleChange {
	return events.BundleChange{
		Header: header(events.SepsisBundleCreated, encounterID, 0),
		Bundle: care.Bundle{
			ID: id(40), EncounterID: encounterID, Ward: "4B", Protocol: "hour-1", Status: "open", TimeZero: at(0),
			ScreenID: new(id(30)), Version: 1, OpenedAt: at(1), OpenedBy: "vigil",
			Elements: care.Elements{{Name: "lactate", Status: "pending", DueAt: at(60), DueSoon: true}},
		},
	}
}

func ruledOutBundle() events.BundleChange {
	change := openedBundle()
	change.Type = events.SepsisBundleUpdated
	change.Bundle.Version = 5
	change.Bundle.Status = "ruled_out"
	change.Bundle.OutOfOrder = true
	change.Bundle.EndedAt = new(at(50))
	change.Bundle.EndedBy = "synthetic physician"
	change.Bundle.EndReason = "pancreatitis"
	change.Bundle.Elements = care.Elements{
		{Name: "lactate", Status: "done", DueAt: at(60), DoneAt: at(10), ObservationID: id(14)},
		{
			Name: "fluids", Status: "done", DueAt: at(60), Because: "a lactate of 4 or more", VolumeML: 2100, DoneAt: at(15),
			Record: care.StaffRecord{
				Status: "done", At: at(15), FinishedAt: at(45), Reason: "given in two bags", RecordedAt: at(46), RecordedBy: "synthetic nurse",
			},
		},
	}
	return change
}

func fedBundle() events.BundleChange {
	change := openedBundle()
	change.Type = events.SepsisBundleUpdated
	change.Bundle.Version = 3
	change.Bundle.Elements = care.Elements{
		{Name: "antibiotics", Status: "pending", DueAt: at(60), FeedOverruledAt: at(12)},
		{
			Name: "fluids", Status: "done", DueAt: at(60), Because: "hypotension", VolumeML: 2100, GivenML: 2250, DoneAt: at(25),
			Feed: care.FeedRecord{
				At: at(25), StartedAt: at(5), FinishedAt: at(45), Name: "lactated Ringer's", Sender: "PHARMACY@MAIN", MessageID: id(15),
			},
		},
	}
	return change
}

func repeatingBundle() events.BundleChange {
	round := care.StaffRecord{Status: "done", At: at(35), RecordedAt: at(36), RecordedBy: "synthetic nurse"}
	return events.BundleChange{
		Header:  header(events.CareBundleChanged, encounterID, 0),
		Changes: []care.Change{{Element: "glucose", What: care.RoundDone}},
		Bundle: care.Bundle{
			ID: id(41), EncounterID: encounterID, Ward: "4B", Protocol: "hyperkalaemia", Label: "Hyperkalaemia", Group: "hyperkalaemia",
			Status: "open", TimeZero: at(0), ObservationID: new(id(14)), Version: 2, OpenedAt: at(1), OpenedBy: "vigil",
			Elements: care.Elements{
				{Name: "fluids", Label: "fluids", Status: "pending", DueAt: at(60), MLPerKg: 10},
				{
					Name: "glucose", Label: "blood glucose", Status: "pending", DueAt: at(65),
					Rounds: care.Rounds{Done: 1, Late: 1, LastAt: at(35)}, Records: []care.StaffRecord{round},
				},
			},
		},
	}
}

// reportingExample is a message of a reporting topic or step.
type reportingExample struct {
	topic events.Topic
	key   reporting.Key
	value any
}

func reportingExamples() map[string]reportingExample {
	ofFacility := reporting.Key{FacilityID: "general"}
	ofReport := reporting.Key{FacilityID: "general", ReportScheduleID: reportID}
	measures := []string{"cdc-ase-2018"}
	start := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	end := time.Date(2026, time.March, 31, 23, 59, 59, 0, time.UTC)
	scheduled := reporting.Scheduled{ReportTrackingID: reportID, ReportTypes: measures, Frequency: facility.Monthly, StartDate: start, EndDate: end}

	step := reporting.Step{
		FacilityID: "general", WorkID: id(50), ReportTrackingID: reportID, PatientID: "synthetic-1", QueryType: state.Initial, ReportableEvent: "EOM",
	}
	query := step
	query.LogID = 17
	edited := step
	edited.LeaveOut = []fhir.Type{"Claim"}
	evaluated := step
	evaluated.Resource = json.RawMessage(`{"resourceType":"MeasureReport"}`)

	return map[string]reportingExample{
		"ReportScheduled": {reporting.ReportScheduled, ofFacility, scheduled},
		"GenerateReportRequested": {reporting.GenerateReportRequested, ofFacility, reporting.Request{
			AdhocReportID: reportID, StartDate: start, EndDate: end, ReportTypes: measures, PatientIDs: []string{"synthetic-1"},
		}},
		"GenerateReportRequested.regenerate": {reporting.GenerateReportRequested, ofFacility, reporting.Request{
			AdhocReportID: id(5), Regenerate: true, ReportID: reportID, BypassSubmission: true,
		}},
		"PatientCensusScheduled": {reporting.PatientCensusScheduled, ofFacility, struct{}{}},
		"PatientListsAcquired": {reporting.PatientListsAcquired, ofFacility, reporting.Lists{
			PatientLists: []reporting.PatientList{{ListType: facility.Admit, TimeFrame: facility.TimeFrames[0], PatientIDs: []string{"synthetic-1"}}},
			AcquiredAt:   at(0),
		}},
		"PatientEvent": {reporting.PatientEvent, ofFacility, reporting.Movement{PatientID: "synthetic-1", EventType: facility.Discharge}},
		"DataAcquisitionRequested": {reporting.DataAcquisitionRequested, ofFacility, reporting.Acquisition{
			PatientID: "synthetic-1", QueryType: state.Initial, ReportableEvent: "EOM", ScheduledReports: []reporting.Scheduled{scheduled},
		}},
		"SubmitPayload": {reporting.SubmitPayload, ofReport, reporting.Payload{
			PayloadType: reporting.PatientPayload, PatientID: "synthetic-1", ReportTypes: measures, StartDate: start, EndDate: end,
			PayloadURI: "general_cdc-ase-2018_20260301_" + reportID.String() + "/patient-synthetic-1.ndjson",
		}},
		"PayloadSubmitted": {reporting.PayloadSubmitted, ofReport, reporting.Payload{PayloadType: reporting.ManifestPayload}},
		"AuditableEventOccurred": {reporting.AuditableEventOccurred, ofFacility, reporting.AuditEvent{
			EventID: id(60), FacilityID: "general", ServiceName: "vigil", CorrelationID: correlationID, EventDate: at(0),
			UserID: "synthetic admin", User: "synthetic admin", Action: reporting.ActionUpdate, Resource: "Facility", Notes: "an example",
			PropertyChanges: []reporting.PropertyChange{{PropertyName: "discharge_lag", InitialPropertyValue: `"PT1H"`, NewPropertyValue: `"PT12H"`}},
		}},
		"ReadyToAcquire":     {reporting.ReadyToAcquire, ofFacility, query},
		"ResourceAcquired":   {reporting.ResourceAcquired, ofFacility, edited},
		"ResourceNormalized": {reporting.ResourceNormalized, ofFacility, step},
		"ResourceEvaluated":  {reporting.ResourceEvaluated, ofFacility, evaluated},
		"ReadyForValidation": {reporting.ReadyForValidation, ofFacility, step},
		"ReportManifest":     {reporting.ReportManifest, ofReport, struct{}{}},
	}
}
