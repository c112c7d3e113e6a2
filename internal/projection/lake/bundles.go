package lake

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

// Bundle is a care bundle as it stood at one version.
type Bundle struct {
	EventID     uuid.UUID     `parquet:"event_id,uuid"`
	RecordedAt  time.Time     `parquet:"recorded_at,timestamp(microsecond)"`
	ID          uuid.UUID     `parquet:"id,uuid"`
	EncounterID uuid.UUID     `parquet:"encounter_id,uuid"`
	Version     int64         `parquet:"version"`
	Ward        string        `parquet:"ward,dict"`
	Protocol    care.Protocol `parquet:"protocol,dict"`
	Status      care.Status   `parquet:"status,dict"`
	AlertID     *uuid.UUID    `parquet:"alert_id"`
	TimeZero    time.Time     `parquet:"time_zero,timestamp(microsecond)"`
	OpenedAt    time.Time     `parquet:"opened_at,timestamp(microsecond)"`
	EndedAt     *time.Time    `parquet:"ended_at,timestamp(microsecond)"`
	Elements    []Element     `parquet:"elements,list"`
}

// Element is one thing on a bundle's checklist.
type Element struct {
	Name   care.ElementName   `parquet:"name,dict"`
	Status care.ElementStatus `parquet:"status,dict"`
	DueAt  *time.Time         `parquet:"due_at,timestamp(microsecond)"`
	DoneAt *time.Time         `parquet:"done_at,timestamp(microsecond)"`
}

func (Bundle) kind() Kind           { return Bundles }
func (b Bundle) identity() identity { return identity{b.EventID, b.ID} }
func (b Bundle) change() change     { return change{subject: b.ID, number: b.Version} }
func (b Bundle) about() uuid.UUID   { return b.EncounterID }

// BundleRows has the one row of a change to a bundle.
func BundleRows(change events.BundleChange) []Row {
	b := change.Bundle
	row := Bundle{
		EventID: change.ID, RecordedAt: change.OccurredAt, ID: b.ID, EncounterID: b.EncounterID, Version: b.Version, Ward: b.Ward,
		Protocol: b.Protocol, Status: b.Status, AlertID: b.ScreenID, TimeZero: b.TimeZero, OpenedAt: b.OpenedAt, EndedAt: b.EndedAt,
	}
	for _, e := range b.Elements {
		row.Elements = append(row.Elements, Element{Name: e.Name, Status: e.Status, DueAt: unlessZero(e.DueAt), DoneAt: unlessZero(e.DoneAt)})
	}
	return []Row{row}
}

func unlessZero(at time.Time) *time.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}

// sortBundles gives each of a stay's bundles its latest version, which is all that Postgres keeps.
func (s *sorter) sortBundles(ctx context.Context, encounterID uuid.UUID) error {
	rows, err := lakedb.New(s.db).BundlesForLake(ctx, encounterID)
	if err != nil {
		return err
	}
	all, err := bundles.FromRows(rows...)
	if err != nil {
		return err
	}
	for _, bundle := range all {
		at := *cmp.Or(bundle.EndedAt, &bundle.OpenedAt)
		header := events.Header{ID: rebuiltEventID(bundle.ID, bundle.Version), Type: events.CareBundleChanged, OccurredAt: at, EncounterID: encounterID}
		s.add(header, at, BundleRows(events.BundleChange{Header: header, Bundle: bundle}))
	}
	return nil
}
