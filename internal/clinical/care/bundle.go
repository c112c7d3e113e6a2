// Package care runs care bundles from their definitions: which elements a
// patient needs, by when, and how a bundle ends. It is pure, and names no element.
package care

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// Status is where a bundle stands.
type Status string

// The statuses. All but Open are ends, and only RuledOut is final.
const (
	Open       Status = "open"
	Compliant  Status = "compliant"
	Late       Status = "late"
	RuledOut   Status = "ruled_out"
	Discharged Status = "discharged"
)

// Bundle is the care that one illness or event calls for.
type Bundle struct {
	ID            uuid.UUID  `json:"id"`
	EncounterID   uuid.UUID  `json:"encounter_id"`
	Ward          string     `json:"ward" doc:"Where the patient was when it was opened."`
	Protocol      Protocol   `json:"protocol" doc:"The name of its kind."`
	Label         string     `json:"label,omitempty"`
	Group         Group      `json:"group,omitempty"`
	Status        Status     `json:"status" enum:"open,compliant,late,ruled_out,discharged"`
	TimeZero      time.Time  `json:"time_zero"`
	Elements      Elements   `json:"elements"`
	OutOfOrder    bool       `json:"antibiotics_before_cultures" doc:"Sepsis only: antibiotics were given, and no blood cultures are recorded from before them."`
	ScreenID      *uuid.UUID `json:"screen_alert_id,omitempty" doc:"The alert that opened it, such as a positive screen."`
	ObservationID *uuid.UUID `json:"observation_id,omitempty" doc:"The reading that opened it."`
	Version       int64      `json:"version"`
	OpenedAt      time.Time  `json:"opened_at"`
	OpenedBy      string     `json:"opened_by"`
	EndedAt       *time.Time `json:"ended_at,omitempty"`
	EndedBy       string     `json:"ended_by,omitempty" doc:"Who ruled it out."`
	EndReason     string     `json:"end_reason,omitempty"`
	// Definition is the one that it began with. It is shared, and never written to. Events and summaries do not carry it.
	Definition *Definition `json:"-"`
}

// IsSepsis is also true of a bundle in an event or a summary from before there were groups.
func (b Bundle) IsSepsis() bool { return b.Group == Sepsis || b.Group == "" }

// Define gives a new or a stored bundle its definition, and the words that come from that.
func (b *Bundle) Define(definition *Definition) {
	b.Definition = definition
	b.Label = definition.Label
	b.Group = definition.Group
	for i := range b.Elements {
		spec := definition.Element(b.Elements[i].Name)
		b.Elements[i].Label = spec.Label
		b.Elements[i].MLPerKg = spec.MLPerKg
	}
}

// ElementName is one thing to be done.
type ElementName string

// ElementStatus is where an element stands.
type ElementStatus string

// The statuses of an element. NotDone is one that was still to do when its bundle ended.
const (
	Pending         ElementStatus = "pending"
	Overdue         ElementStatus = "overdue"
	Done            ElementStatus = "done"
	DoneLate        ElementStatus = "late"
	Contraindicated ElementStatus = "contraindicated"
	NotDone         ElementStatus = "not_done"
)

// Element is one thing to be done, and what became of it.
type Element struct {
	Name            ElementName   `json:"name"`
	Label           string        `json:"label,omitempty"`
	Status          ElementStatus `json:"status" enum:"pending,overdue,done,late,contraindicated,not_done"`
	DueAt           time.Time     `json:"due_at,omitzero" doc:"Of the next round, if it repeats. Absent for an element that staff recorded although nothing has called for it."`
	DueSoon         bool          `json:"due_soon,omitempty" doc:"It is pending, and the ward has been reminded."`
	Because         string        `json:"because,omitempty" doc:"What called for a conditional element."`
	MLPerKg         int64         `json:"ml_per_kg,omitempty" doc:"The dose of a fluid."`
	VolumeML        int64         `json:"volume_ml,omitempty" doc:"That dose, by the patient's weight. Absent while no weight is recorded."`
	GivenML         int64         `json:"given_ml,omitempty" doc:"Fluids only: the boluses that feeds have reported, up to the one that made up the volume."`
	DoneAt          time.Time     `json:"done_at,omitzero"`
	ObservationID   uuid.UUID     `json:"observation_id,omitzero" doc:"The reading that completed it."`
	Record          StaffRecord   `json:"record,omitzero"`
	Rounds          Rounds        `json:"rounds,omitzero" doc:"How often an element that repeats has been done."`
	Records         []StaffRecord `json:"records,omitempty" doc:"The rounds that staff have recorded."`
	Feed            FeedRecord    `json:"feed,omitzero" doc:"The feed message that completed it. Absent once staff have recorded it."`
	FeedOverruledAt time.Time     `json:"feed_overruled_at,omitzero" doc:"When staff said that it was not done, whatever feeds had reported by then."`
}

// FeedRecord is another system's word on an element.
type FeedRecord struct {
	At         time.Time `json:"at" doc:"When it was given or collected. For fluids, when the bolus that made up the volume began."`
	StartedAt  time.Time `json:"started_at,omitzero" doc:"Fluids only: when the first bolus began."`
	FinishedAt time.Time `json:"finished_at,omitzero" doc:"Fluids only: when they had run."`
	Name       string    `json:"name" doc:"The sender's name for the drug or the test."`
	Sender     string    `json:"sender"`
	MessageID  uuid.UUID `json:"message_id"`
}

// StaffRecord is a person's word on an element.
type StaffRecord struct {
	Status     ElementStatus `json:"status" enum:"done,contraindicated"`
	At         time.Time     `json:"at" doc:"When it was really done, or found to be contraindicated."`
	FinishedAt time.Time     `json:"finished_at,omitzero" doc:"Fluids only: when they had run."`
	Reason     string        `json:"reason,omitempty"`
	RecordedAt time.Time     `json:"recorded_at"`
	RecordedBy string        `json:"recorded_by"`
}

// Elements are in the order of the definition.
type Elements []Element

// Named gives the zero Element for one that is not there.
func (all Elements) Named(name ElementName) Element {
	if i := slices.IndexFunc(all, func(e Element) bool { return e.Name == name }); i >= 0 {
		return all[i]
	}
	return Element{}
}
