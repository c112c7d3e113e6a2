// Package search is the es-indexer group, which keeps the search indices up to date.
package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/search"
)

const causeRefused problem.CauseCode = "index_refused"

// Group indexes every clinical topic.
func Group(server *search.Server, database *postgres.DB) consume.Group {
	return consume.Group{
		Name: "es-indexer", Topics: events.ClinicalTopics, Handler: indexer{server, database}, Linger: 500 * time.Millisecond,
		Healthy: func(ctx context.Context) error { return errors.Join(server.Ping(ctx), database.Pool.Ping(ctx)) },
	}
}

type indexer struct {
	server *search.Server
	db     *postgres.DB
}

// work is what a batch asks for: documents that its events hold, and others to read from Postgres.
type work struct {
	documents []search.Versioned
	patients  []uuid.UUID
	scores    []search.Span
	alerts    []events.Alert
}

func (x indexer) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	w, refusals := work{}, consume.Refusals{}
	for _, record := range batch {
		if err := w.add(record); err != nil {
			refusals[record] = err
		}
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	patients, patientsErr := search.OfPatients(ctx, x.db, w.patients)
	scores, scoresErr := search.OfComaScores(ctx, x.db, w.scores)
	alerts, alertsErr := search.OfAlerts(ctx, x.db, w.alerts)
	if err := errors.Join(patientsErr, scoresErr, alertsErr); err != nil {
		return nil, err
	}
	switch err := x.server.Write(ctx, slices.Concat(w.documents, patients, scores, alerts)); {
	case errors.Is(err, search.ErrUnavailable):
		return nil, problem.Outage(err)
	case err != nil:
		// The loop halves the batch until it has the record at fault.
		return nil, problem.Retryable(causeRefused, err)
	default:
		return batch, nil
	}
}

func (w *work) add(record *consume.Record) error {
	var documents []search.Versioned
	var err error
	switch record.Topic {
	case events.EncounterStatusChanged:
		event, err := consume.Decode[events.Encounter](record)
		w.patients = append(w.patients, event.PatientID)
		return err
	case events.GCSScored:
		event, err := consume.Decode[events.GCS](record)
		w.scores = append(w.scores, search.Span{EncounterID: event.EncounterID, Since: event.Score.At, Until: event.Score.At})
		return err
	case events.ObservationRecorded:
		var event events.Set
		event, err = consume.Decode[events.Set](record)
		documents = search.OfSet(event)
	case events.SepsisBundleCreated, events.SepsisBundleUpdated:
		var event events.BundleChange
		event, err = consume.Decode[events.BundleChange](record)
		documents = append(documents, search.OfBundle(event.Bundle))
	default:
		event, err := consume.Decode[events.AlertChange](record)
		if err == nil && (event.Alert.ID == uuid.Nil || event.Alert.Version < 1) {
			err = incomplete(record)
		}
		w.alerts = append(w.alerts, event.Alert)
		return err
	}
	if err == nil && (len(documents) == 0 || slices.ContainsFunc(documents, func(d search.Versioned) bool { return d.ID == uuid.Nil || d.Version < 1 })) {
		err = incomplete(record)
	}
	w.documents = append(w.documents, documents...)
	return err
}

func incomplete(record *consume.Record) error {
	return problem.Permanent(problem.CauseMalformed, fmt.Errorf("the event on %s lacks its subject, or the id or version of one", record.Topic))
}
