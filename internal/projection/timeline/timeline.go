// Package timeline tells a stay as clinicians would: its alerts' histories, its pages, and what people did.
package timeline

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/timeline/timelinedb"
)

// Entry is one thing that happened.
type Entry struct {
	At       time.Time         `json:"at"`
	Kind     string            `json:"kind" doc:"A change to an alert, such as raised or acknowledged; page; response or response_withdrawn; or an event of the stay, such as admitted."`
	AlertID  *uuid.UUID        `json:"alert_id,omitempty"`
	Actor    string            `json:"actor,omitempty" doc:"Who did it; absent when Vigil did."`
	Severity clinical.Severity `json:"severity,omitempty" doc:"The alert's, at the time."`
	Text     string            `json:"text"`
	Position Position          `json:"-"`
}

// Position is an entry's place in the order. The zero value is before every entry.
type Position struct {
	At    time.Time
	Place string
}

// Query says which entries to read.
type Query struct {
	EncounterID uuid.UUID
	After       Position
	NewestFirst bool
	Limit       int32
}

// Read gives entries, with any time in their text in the zone. The caller audits the read.
func Read(ctx context.Context, db postgres.Querier, zone *time.Location, query Query) ([]Entry, error) {
	rows, err := timelinedb.New(postgres.ByValue(db)).StayTimeline(ctx, timelinedb.StayTimelineParams{
		EncounterID: query.EncounterID, AfterTime: query.After.At, AfterPlace: query.After.Place, NewestFirst: query.NewestFirst,
		RowLimit: query.Limit,
	})
	if err != nil {
		return nil, fmt.Errorf("read the timeline of encounter %s: %w", query.EncounterID, err)
	}
	return tell(ctx, db, query.EncounterID, zone, rows)
}

// tell puts one stay's rows into words.
func tell(ctx context.Context, db postgres.Querier, stay uuid.UUID, zone *time.Location, rows []timelinedb.StayTimelineRow) ([]Entry, error) {
	settings, err := readSettings(ctx, db, stay, rows)
	if err != nil {
		return nil, fmt.Errorf("read the settings of encounter %s: %w", stay, err)
	}
	entries := make([]Entry, len(rows))
	for i, row := range rows {
		switch {
		case changesSettings(row):
			entries[i] = ofSettings(row, settings, zone)
		case row.Source == "action":
			entries[i] = ofAction(row)
		case row.Source == "page":
			entries[i] = ofPage(row)
		case row.Source == "response":
			entries[i] = ofResponse(row, zone)
		case row.Source == "withdrawal":
			entries[i] = ofWithdrawal(row)
		default:
			entries[i] = ofChange(row, zone)
		}
		entries[i].At = row.At
		entries[i].AlertID = row.AlertID
		entries[i].Position = Position{At: row.At, Place: row.Place}
	}
	return entries, nil
}
