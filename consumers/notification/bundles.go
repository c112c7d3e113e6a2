package notification

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/consume/wake"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// bundleOrStayChange is an event of either kind.
type bundleOrStayChange struct {
	events.BundleChange
	OfStay events.EncounterChange `json:"change"`
}

// Bundles tells a bundle's workflow what has happened to the bundle and, for the sake of its ward label, to the stay.
func Bundles(database *postgres.DB) Notifier {
	plan := func(ctx context.Context, batch []consume.Decoded[bundleOrStayChange]) ([]wake.Call, error) {
		var stays []uuid.UUID
		for _, record := range batch {
			stays = append(stays, record.Event.EncounterID)
		}
		latest, err := bundles.Latest(ctx, database, stays...)
		if err != nil {
			return nil, err
		}
		var calls []wake.Call
		for _, record := range batch {
			event := record.Event
			if event.Bundle.ID != uuid.Nil {
				for _, news := range bundleNews(event.Changes) {
					calls = append(calls, wake.Call{Record: record.Record, Process: flow.Bundle(&event.Bundle), Mode: wake.OrStart, News: news})
				}
				continue
			}
			for _, bundle := range latest[event.EncounterID] {
				if bundle.Status == care.Open {
					news := newsAbout("stay", string(event.OfStay))
					calls = append(calls, wake.Call{Record: record.Record, Process: flow.Bundle(bundle), Mode: wake.OrStart, News: news})
				}
			}
		}
		return calls, nil
	}
	return notifierOf(plan, events.SepsisBundleCreated, events.SepsisBundleUpdated, events.CareBundleChanged, events.EncounterStatusChanged)
}

// bundleNews leaves out what time alone has changed, for which the workflow has its timers.
func bundleNews(changes []care.Change) (news []flow.News) {
	if len(changes) == 0 {
		return []flow.News{"checklist_changed"}
	}
	for _, change := range slices.DeleteFunc(slices.Clone(changes), care.Change.IsByTheClock) {
		subject := string(change.Element)
		if subject == "" {
			subject = "bundle"
		} else if change.What == care.Happening(care.DoneLate) {
			change.What = "done_late"
		}
		news = append(news, newsAbout(subject, string(change.What)))
	}
	return news
}

func newsAbout(subject, what string) flow.News {
	return flow.News(strings.ReplaceAll(subject+"_"+what, "-", "_"))
}
