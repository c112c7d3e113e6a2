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
		Name: "es-indexer", Topics: events.ClinicalTopics, Handler: indexer{server, database}, Linger: 500 * time.Millisecond, Timeout: 20 * time.Second,
		Healthy: func(ctx context.Context) error { return errors.Join(server.CheckWritable(ctx), database.Ping(ctx)) },
	}
}

type indexer struct {
	server *search.Server
	db     *postgres.DB
}

// work is what a batch asks for: documents that its events hold, and others to read from Postgres.
type work struct {
	documents []search.Versioned
	sets      []search.Set
	ended     []search.Ended
	patients  []uuid.UUID
	scores    []search.Span
	alerts    []events.Alert
}

func (x indexer) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	var w work
	refusals := consume.Refusals{}
	for _, record := range batch {
		if err := w.add(record); err != nil {
			refusals[record] = err
		}
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	patients, err := search.OfPatients(ctx, x.db, w.patients)
	if err != nil {
		return nil, err
	}
	scores, err := search.OfComaScores(ctx, x.db, w.scores)
	if err != nil {
		return nil, err
	}
	alerts, err := search.OfAlerts(ctx, x.db, w.alerts)
	if err != nil {
		return nil, err
	}
	revised, err := search.SetsOf(ctx, x.db, w.ended)
	if err != nil {
		return nil, err
	}
	err = x.server.Write(ctx, search.Changes{Documents: slices.Concat(w.documents, patients, scores, alerts), Sets: append(w.sets, revised...)})
	switch {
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
	switch record.Topic {
	case events.EncounterStatusChanged:
		return w.addPatient(record)
	case events.GCSScored:
		return w.addComaScore(record)
	case events.ObservationRecorded:
		return w.addReadings(record)
	case events.SepsisBundleCreated, events.SepsisBundleUpdated, events.CareBundleChanged:
		return w.addBundle(record)
	default:
		return w.addAlert(record)
	}
}

func (w *work) addPatient(record *consume.Record) error {
	event, err := consume.Decode[events.Encounter](record)
	if err != nil {
		return err
	}
	w.patients = append(w.patients, event.PatientID)
	return nil
}

func (w *work) addComaScore(record *consume.Record) error {
	event, err := consume.Decode[events.GCS](record)
	if err != nil {
		return err
	}
	w.scores = append(w.scores, search.Span{EncounterID: event.EncounterID, Since: event.Score.At, Until: event.Score.At})
	return nil
}

func (w *work) addReadings(record *consume.Record) error {
	event, err := consume.Decode[events.Set](record)
	if err != nil {
		return err
	}
	hasNoID := func(reading events.Observation) bool { return reading.ID == uuid.Nil }
	if event.Seq < 1 || len(event.Observations) == 0 || slices.ContainsFunc(event.Observations, hasNoID) {
		return incomplete(record)
	}
	added, ended := search.OfSet(event)
	w.sets = append(w.sets, added)
	w.ended = append(w.ended, ended...)
	return nil
}

func (w *work) addBundle(record *consume.Record) error {
	event, err := consume.Decode[events.BundleChange](record)
	if err != nil {
		return err
	}
	if event.Bundle.ID == uuid.Nil || event.Bundle.Version < 1 {
		return incomplete(record)
	}
	w.documents = append(w.documents, search.OfBundle(event.Bundle))
	return nil
}

func (w *work) addAlert(record *consume.Record) error {
	event, err := consume.Decode[events.AlertChange](record)
	if err != nil {
		return err
	}
	if event.Alert.ID == uuid.Nil || event.Alert.Version < 1 {
		return incomplete(record)
	}
	w.alerts = append(w.alerts, event.Alert)
	return nil
}

func incomplete(record *consume.Record) error {
	return problem.Permanent(problem.CauseMalformed, fmt.Errorf("the event on %s lacks its subject, or the id or version of one", record.Topic))
}
