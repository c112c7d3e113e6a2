package reporting

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
)

// Action is what an audit event records.
type Action string

// The actions.
const (
	ActionCreate Action = "Create"
	ActionUpdate Action = "Update"
	ActionDelete Action = "Delete"
	ActionQuery  Action = "Query"
	ActionSubmit Action = "Submit"
)

// AuditEvent is the value of AuditableEventOccurred.
type AuditEvent struct {
	EventID         uuid.UUID `json:"EventId"`
	FacilityID      string    `json:"FacilityId"`
	ServiceName     string
	CorrelationID   string `json:"CorrelationId"`
	EventDate       time.Time
	UserID          string `json:"UserId"`
	User            string
	Action          Action
	Resource        string
	PropertyChanges []PropertyChange `json:",omitempty"`
	Notes           string           `json:",omitempty"`
}

// PropertyChange is one setting, before and after.
type PropertyChange struct{ PropertyName, InitialPropertyValue, NewPropertyValue string }

func (t *txn) audit(ctx context.Context, by auth.Principal, event AuditEvent) {
	event.EventID = uuid.Must(uuid.NewV7())
	event.ServiceName = "vigil"
	event.EventDate = t.tx.Now
	event.CorrelationID = tracing.CorrelationID(ctx)
	event.UserID = by.Name
	event.User = by.Name
	t.tx.Send(NewMessage(ctx, AuditableEventOccurred, Key{FacilityID: event.FacilityID}, event))
}

// StoreAuditEvent handles AuditableEventOccurred.
func (p *Pipeline) StoreAuditEvent(ctx context.Context, message events.Message) error {
	event, err := decode[AuditEvent](message)
	if err != nil {
		return err
	}
	if event.EventID == uuid.Nil {
		return invalid("the event has no EventId")
	}
	encoded, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return p.Queries().InsertAuditEvent(ctx, reportingdb.InsertAuditEventParams{
		EventID: event.EventID, FacilityID: event.FacilityID, Event: encoded,
	})
}
