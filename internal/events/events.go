// Package events defines what Vigil publishes on Kafka. Outside consumers read
// these shapes: add fields freely, and never rename or remove one.
package events

import (
	"strings"
	"time"

	"github.com/google/uuid"
)

// Topic is a topic's standard name. Settings can give it another on the broker.
type Topic string

// The clinical topics, each keyed by encounter id.
const (
	ObservationRecorded    Topic = "observation.recorded"
	GCSScored              Topic = "gcs.scored"
	AlertGenerated         Topic = "alert.generated"
	AlertAcknowledged      Topic = "alert.acknowledged"
	AlertUpdated           Topic = "alert.updated"
	EncounterStatusChanged Topic = "encounter.status.changed"
	SepsisBundleCreated    Topic = "sepsis.bundle.created"
	SepsisBundleUpdated    Topic = "sepsis.bundle.updated"
	// CareBundleChanged has the other bundles, which those who read the two above would take for sepsis.
	CareBundleChanged Topic = "care.bundle.changed"
)

// ClinicalTopics lists them all.
var ClinicalTopics = []Topic{
	ObservationRecorded, GCSScored, AlertGenerated, AlertAcknowledged, AlertUpdated,
	EncounterStatusChanged, SepsisBundleCreated, SepsisBundleUpdated, CareBundleChanged,
}

const retrySuffix, errorSuffix = "-Retry", "-Error"

// Retry is where cases from the topic are announced when trying again may help.
func (t Topic) Retry() Topic { return t + retrySuffix }

// Error is where cases from the topic are announced when they need an operator.
func (t Topic) Error() Topic { return t + errorSuffix }

// Origin splits a -Retry or -Error topic into the topic that it serves and its suffix.
func (t Topic) Origin() (Topic, string) {
	for _, suffix := range []string{retrySuffix, errorSuffix} {
		if origin, found := strings.CutSuffix(string(t), suffix); found {
			return Topic(origin), suffix
		}
	}
	return t, ""
}

// Headers are a message's Kafka headers.
type Headers map[string]string

// Message is an encoded event.
type Message struct {
	Topic   Topic
	Key     []byte
	Value   []byte
	Headers Headers
}

// Event is anything that can be published as JSON.
type Event interface {
	Route() (topic Topic, key string)
}

// SchemaVersion changes only if an existing field must change its meaning.
const SchemaVersion = 1

// Header starts every clinical event.
type Header struct {
	ID            uuid.UUID `json:"id"`
	SchemaVersion int       `json:"schema_version"`
	Type          Topic     `json:"type"`
	OccurredAt    time.Time `json:"occurred_at"`
	// EncounterID is absent only from an alert that is about no patient.
	EncounterID uuid.UUID `json:"encounter_id,omitzero"`
	// Seq numbers the change to the encounter that the event reports.
	Seq int64 `json:"seq,omitempty"`
}

// NewHeader starts an event about an encounter.
func NewHeader(topic Topic, encounterID uuid.UUID, seq int64, now time.Time) Header {
	return Header{ID: uuid.Must(uuid.NewV7()), SchemaVersion: SchemaVersion, Type: topic, OccurredAt: now, EncounterID: encounterID, Seq: seq}
}

// Route keys the event by its encounter, which keeps that encounter's events in order.
func (h Header) Route() (Topic, string) { return h.Type, h.EncounterID.String() }

// Head gives generic code the header of whichever event embeds it.
func (h Header) Head() Header { return h }
