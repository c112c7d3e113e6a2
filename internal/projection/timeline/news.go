package timeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/timeline/timelinedb"
)

// The entries that are news. An alert's changes count only if it pages or is more than a warning; a person's note always does.
var (
	newsOfStay = []string{
		"encounter.admitted", "encounter.transferred", "encounter.discharged", "encounter.discharge_cancelled", settingsChanged,
		"bundle.open", "bundle.rule_out", "bundle.take_back",
	}
	newsOfAlert = []string{"raised", "worsened", "corrected", "retracted", "resolved"}
)

// News gives the last few things that happened to each stay since a time, oldest first, without pages, plain answers or responses.
// The stays come with their zones. The caller audits the read.
func News(ctx context.Context, db postgres.Querier, stays map[uuid.UUID]*time.Location, since time.Time, each int) (map[uuid.UUID][]Entry, error) {
	rows, err := timelinedb.New(db).StayNews(ctx, timelinedb.StayNewsParams{
		EncounterIds: slices.Collect(maps.Keys(stays)), Since: since, Actions: newsOfStay, Changes: newsOfAlert, Each: each,
	})
	if err != nil {
		return nil, fmt.Errorf("read what has changed: %w", err)
	}
	byStay := map[uuid.UUID][]timelinedb.StayTimelineRow{}
	for _, row := range rows {
		byStay[row.EncounterID] = append(byStay[row.EncounterID], timelinedb.StayTimelineRow{
			At: row.At, Place: row.Place, Source: row.Source, Kind: row.Kind, AlertID: row.AlertID, Actor: row.Actor,
			Grade: row.Grade, What: row.What, Note: row.Note, OtherTime: row.OtherTime, AuditID: row.AuditID,
		})
	}
	news := map[uuid.UUID][]Entry{}
	for stay, ofStay := range byStay {
		news[stay], err = tell(ctx, db, stay, stays[stay], ofStay)
		if err != nil {
			return nil, err
		}
	}
	return news, nil
}
