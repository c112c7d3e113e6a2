package importer

import (
	"context"
	"iter"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// firstReadingAt is zero, which stands for now, if there are no readings.
func firstReadingAt(patient *files.Patient) time.Time {
	for reading := range patient.Readings() {
		return reading.At
	}
	return time.Time{}
}

func (i Importer) sendReadings(ctx context.Context, stay api.Encounter, patient *files.Patient, summary *Summary) error {
	sent := 0
	for readings := range byRequest(patient.Readings()) {
		receipt, err := i.submit(ctx, stay, readings)
		if err != nil {
			return err
		}
		summary.add(Summary{Accepted: receipt.Accepted, Duplicates: receipt.Duplicates, Implausible: receipt.Implausible})
		i.Progress(len(readings))
		sent += len(readings)
	}
	summary.Duplicates += patient.Count() - sent // the files repeat these
	return nil
}

// byRequest ends each request between clinical times, so that no set is split.
func byRequest(readings iter.Seq[*clinical.Reading]) iter.Seq[[]*clinical.Reading] {
	return func(yield func([]*clinical.Reading) bool) {
		var request []*clinical.Reading
		for reading := range readings {
			if len(request) >= readingsPerRequest && !reading.At.Equal(request[len(request)-1].At) {
				if !yield(request) {
					return
				}
				request = nil
			}
			request = append(request, reading)
		}
		if len(request) > 0 {
			yield(request)
		}
	}
}

// counts is the part of an api.Receipt that an import reports.
type counts struct {
	Accepted    int `json:"accepted"`
	Duplicates  int `json:"duplicates"`
	Implausible int `json:"implausible"`
}

func (i Importer) submit(ctx context.Context, stay api.Encounter, readings []*clinical.Reading) (counts, error) {
	weight := int64(min(len(readings), readingsInFlight))
	if err := i.inFlight.Acquire(ctx, weight); err != nil {
		return counts{}, err
	}
	defer i.inFlight.Release(weight)
	submission := api.Submission{Backfill: !i.Live, Observations: make([]api.NewReading, len(readings))}
	for n, r := range readings {
		submission.Observations[n] = api.NewReading{
			Measure: string(r.Measure), DayOnly: r.Flag == clinical.DayOnly,
			Measurement: api.Measurement{Value: web.Scalar(r.ReportedValue), Unit: r.ReportedUnit, EffectiveAt: r.At, Source: r.Source},
		}
	}
	// Every reading has its time, by which Vigil knows one that it already has.
	return client.CallRepeatable[counts](ctx, i.Client, "POST /encounters/"+stay.ID.String()+"/observations", submission)
}
