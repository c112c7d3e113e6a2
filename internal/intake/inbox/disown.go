package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/versions"
)

// disownResults withdraws the readings that a message now calls those of another specimen, subject or purpose.
func (d *delivery) disownResults(ctx context.Context, p *patientResults) error {
	for _, result := range p.sent.Disowned {
		r := p.bySegment[result.Segment]
		if r == nil || r.stay == nil || r.superseded && !r.withdraws() {
			continue
		}
		series := seriesKey{stay: r.stay.ID, series: string(d.key(result.Series))}
		placed := []placedResult{{Result: &result, key: resultKey{series, result.At.UnixMicro()}}}
		if err := d.loadVersions(ctx, placed); err != nil {
			return err
		}
		earlier, err := d.earlierVersion(ctx, placed[0])
		if err != nil {
			return fmt.Errorf("look for an earlier version of a result: %w", err)
		}
		if earlier == nil || earlier.ObservationID == nil {
			continue
		}
		isSame, err := d.hasValueAmong(ctx, *earlier.ObservationID, result.RawReading)
		if err != nil {
			return err
		}
		if !isSame {
			continue
		}
		result.Retracts = true
		if err := d.fileInStay(ctx, r.stay.ID, placed); err != nil {
			return err
		}
	}
	return nil
}

// disown does the same for an Observation. An update names the one that it replaces, so its value need not agree.
func (f *filing) disown(ctx context.Context, charts *uncharted) error {
	var disowned []clinical.RawReading
	for _, r := range f.rows {
		disowned = append(disowned, r.Disowned...)
	}
	if len(disowned) == 0 || f.stay == nil || !f.whole {
		return nil
	}
	if f.sent.Updates != uuid.Nil {
		return f.amend(ctx, f.sent.Updates)
	}
	if f.result.Version.Stage < versions.Corrected {
		return nil
	}
	id, _, err := f.earlierResult(ctx, charts)
	if err != nil || id == uuid.Nil {
		return err
	}
	isSame, err := f.hasValueAmong(ctx, id, disowned...)
	if err != nil || !isSame {
		return err
	}
	return f.amend(ctx, id)
}

// hasValueAmong tells a correction from a second result: blood and urine can share an order and a code, but hardly a value too.
func (d *delivery) hasValueAmong(ctx context.Context, id uuid.UUID, rawReadings ...clinical.RawReading) (bool, error) {
	history, err := chart.Versions(ctx, d.tx, id)
	if err != nil {
		return false, fmt.Errorf("read observation %s: %w", id, err)
	}
	stored := chart.Reading(history[len(history)-1])
	return slices.ContainsFunc(rawReadings, func(raw clinical.RawReading) bool {
		raw.At = stored.At
		raw.Source = stored.Source
		reading, err := clinical.Normalize(raw)
		return err == nil && reading.Measure == stored.Measure && reading.Value.Equal(stored.Value)
	}), nil
}
