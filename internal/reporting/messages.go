package reporting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// The topics. Their values have the field names of CDC's NHSNLink: add fields freely, and never rename one.
const (
	ReportScheduled          events.Topic = "ReportScheduled"
	GenerateReportRequested  events.Topic = "GenerateReportRequested"
	PatientCensusScheduled   events.Topic = "PatientCensusScheduled"
	PatientListsAcquired     events.Topic = "PatientListsAcquired"
	PatientEvent             events.Topic = "PatientEvent"
	DataAcquisitionRequested events.Topic = "DataAcquisitionRequested"
	SubmitPayload            events.Topic = "SubmitPayload"
	PayloadSubmitted         events.Topic = "PayloadSubmitted"
	AuditableEventOccurred   events.Topic = "AuditableEventOccurred"
)

// The topics of failed steps' cases. Only their announcements are published.
const (
	ReadyToAcquire     events.Topic = "ReadyToAcquire"
	ResourceAcquired   events.Topic = "ResourceAcquired"
	ResourceNormalized events.Topic = "ResourceNormalized"
	ResourceEvaluated  events.Topic = "ResourceEvaluated"
	ReadyForValidation events.Topic = "ReadyForValidation"
	ReportManifest     events.Topic = "ReportManifest"
)

// Topics and Steps list them all.
var (
	Topics = []events.Topic{
		ReportScheduled, GenerateReportRequested, PatientCensusScheduled, PatientListsAcquired, PatientEvent,
		DataAcquisitionRequested, SubmitPayload, PayloadSubmitted, AuditableEventOccurred,
	}
	Steps = []events.Topic{ReadyToAcquire, ResourceAcquired, ResourceNormalized, ResourceEvaluated, ReadyForValidation, ReportManifest}
)

// Scheduled is the value of ReportScheduled, and names a report in other messages.
type Scheduled struct {
	ReportTrackingID   uuid.UUID `json:"ReportTrackingId"`
	ReportTypes        []string
	Frequency          facility.Trigger
	StartDate, EndDate time.Time
}

// Request is the value of GenerateReportRequested.
type Request struct {
	AdhocReportID      uuid.UUID `json:"AdhocReportId"`
	StartDate, EndDate time.Time `json:",omitzero"`
	ReportTypes        []string
	PatientIDs         []string `json:"PatientIds"`
	Regenerate         bool
	ReportID           uuid.UUID `json:"ReportId,omitzero"`
	BypassSubmission   bool
}

// Lists is the value of PatientListsAcquired.
type Lists struct {
	PatientLists []PatientList
	AcquiredAt   time.Time
}

// PatientList is who was on one List.
type PatientList struct {
	ListType   facility.ListType
	TimeFrame  facility.TimeFrame
	PatientIDs []string `json:"PatientIds"`
}

// Movement is the value of PatientEvent.
type Movement struct {
	PatientID string `json:"PatientId"`
	EventType facility.ListType
}

// ReportableEvent is why a patient's data is wanted.
type ReportableEvent string

var (
	eventOf = map[facility.Trigger]ReportableEvent{
		facility.OnDischarge: "Discharge",
		facility.Daily:       "EOD",
		facility.Weekly:      "EOW",
		facility.Monthly:     "EOM",
		facility.Adhoc:       "Adhoc",
	}
	planOf = map[ReportableEvent]facility.Trigger{
		"Discharge": facility.OnDischarge,
		"EOD":       facility.Daily,
		"EOW":       facility.Weekly,
		"EOM":       facility.Monthly,
		"Adhoc":     facility.OnDischarge,
	}
)

// Acquisition is the value of DataAcquisitionRequested.
type Acquisition struct {
	PatientID        string `json:"PatientId"`
	QueryType        state.Phase
	ReportableEvent  ReportableEvent
	ScheduledReports []Scheduled
}

// Step is the record of a failed step's case, which an operator may edit.
type Step struct {
	FacilityID       string          `json:"FacilityId"`
	WorkID           uuid.UUID       `json:"WorkId"`
	ReportTrackingID uuid.UUID       `json:"ReportTrackingId,omitzero"`
	PatientID        string          `json:"PatientId,omitempty"`
	LogID            int64           `json:"LogId,omitempty"`
	QueryType        state.Phase     `json:",omitempty"`
	ReportableEvent  ReportableEvent `json:",omitempty"`
	// LeaveOut is for an operator's edit: it names types to normalize and evaluate without.
	LeaveOut []fhir.Type `json:",omitempty"`
	// Resource is the individual MeasureReport.
	Resource json.RawMessage `json:",omitempty"`
}

// PayloadType says which file is meant.
type PayloadType string

// The types of payload.
const (
	PatientPayload  PayloadType = "MeasureReportSubmissionEntry"
	ManifestPayload PayloadType = "ReportSchedule"
)

// Payload is the value of SubmitPayload and of PayloadSubmitted.
type Payload struct {
	PayloadType        PayloadType
	PayloadURI         string    `json:"PayloadUri,omitempty"`
	ReportTypes        []string  `json:",omitempty"`
	StartDate, EndDate time.Time `json:",omitzero"`
	PatientID          string    `json:"PatientId,omitempty"`
}

// Key is a facility's id alone or, where a message is about one report, JSON with both.
type Key struct {
	FacilityID       string    `json:"FacilityId"`
	ReportScheduleID uuid.UUID `json:"ReportScheduleId"`
}

func keyOf(message events.Message) (key Key) {
	if json.Unmarshal(message.Key, &key) != nil {
		return Key{FacilityID: string(message.Key)}
	}
	return key
}

// NewMessage carries the correlation id of ctx.
func NewMessage[Value any](ctx context.Context, topic events.Topic, key Key, value Value) events.Message {
	message := events.Message{Topic: topic, Key: []byte(key.FacilityID), Headers: tracing.Headers(ctx)}
	// These types always encode.
	message.Value, _ = json.Marshal(value)
	if key.ReportScheduleID != uuid.Nil {
		message.Key, _ = json.Marshal(key)
	}
	message.Headers[recovery.HeaderFacility] = key.FacilityID
	return message
}

// The causes of failure that are reporting's own.
const (
	causeInvalid     problem.CauseCode = "invalid_message"
	causeRule        problem.CauseCode = "business_rule"
	causeNotYet      problem.CauseCode = "report_not_found"
	causeUnsupported problem.CauseCode = "unsupported_resource"
	causeThrottled   problem.CauseCode = "throttled_too_long"
)

func invalid(format string, args ...any) error {
	return problem.Permanent(causeInvalid, fmt.Errorf(format, args...))
}

// decode quotes none of the value in its errors.
func decode[Value any](message events.Message) (value Value, err error) {
	if len(message.Value) == 0 || string(message.Value) == "null" {
		return value, problem.Permanent(problem.CauseEmpty, errors.New("the message has no value"))
	}
	err = json.Unmarshal(message.Value, &value)
	if mismatch, named := errors.AsType[*json.UnmarshalTypeError](err); named {
		return value, problem.Permanent(problem.CauseMalformed, fmt.Errorf("the field %q has the wrong type", mismatch.Field))
	}
	if err != nil {
		return value, problem.Permanent(problem.CauseMalformed, errors.New("the value is not JSON, or an id or a time in it cannot be read"))
	}
	return value, nil
}

// decodeCorrelated is for a message whose work is named after its correlation id.
func decodeCorrelated[Value any](message events.Message) (Value, error) {
	value, err := decode[Value](message)
	if err != nil {
		return value, err
	}
	if message.Headers[tracing.CorrelationHeader] == "" {
		return value, invalid("the message has no %s header", tracing.CorrelationHeader)
	}
	return value, nil
}
