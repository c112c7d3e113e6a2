// Package importer sends what was read from files to a running Vigil.
package importer

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/api"
	"github.com/vigil-health/vigil/internal/client"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/files"
	"github.com/vigil-health/vigil/internal/web"
)

const (
	concurrentPatients = 4
	readingsPerRequest = 2_000
	// importVisit names the stay that takes a patient's imported history, so that a second import finds it.
	importVisit = "import"
)

// Importer sends patients' readings. Sending them again adds nothing.
type Importer struct {
	Client client.Client
	// Live readings go to the patient's current stay, and can page.
	Live bool
	Ward string
	// Progress is told how many more readings have been sent.
	Progress func(sent int)
}

// Summary counts what an import did.
type Summary struct{ Patients, NewStays, Accepted, Duplicates, Implausible int }

// Send stops at the first failure. Its summary counts what was stored until then.
func (i Importer) Send(ctx context.Context, patients []*files.Patient) (Summary, error) {
	var mu sync.Mutex
	var total Summary
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(concurrentPatients)
	for _, patient := range patients {
		sending.Go(func() error {
			err := i.sendPatient(ctx, patient, func(add func(*Summary)) {
				mu.Lock()
				defer mu.Unlock()
				add(&total)
			})
			if err != nil {
				return fmt.Errorf("patient %s: %w", patient.MRN, err)
			}
			return nil
		})
	}
	err := sending.Wait()
	return total, err
}

func (i Importer) sendPatient(ctx context.Context, patient *files.Patient, count func(func(*Summary))) error {
	readings := patient.Chart()
	if len(readings) == 0 {
		return nil
	}
	repeated := len(patient.Readings) - len(readings)
	stay, isNew, err := i.findStay(ctx, patient, readings[0].At)
	if err != nil {
		return err
	}
	count(func(s *Summary) {
		if s.Patients, s.Duplicates = s.Patients+1, s.Duplicates+repeated; isNew {
			s.NewStays++
		}
	})
	for len(readings) > 0 {
		// A request ends between clinical times, so that no set is split.
		size := min(readingsPerRequest, len(readings))
		for size < len(readings) && readings[size].At.Equal(readings[size-1].At) {
			size++
		}
		submission := api.Submission{Backfill: !i.Live}
		for _, r := range readings[:size] {
			submission.Observations = append(submission.Observations, api.Report{
				Measure: string(r.Measure), DayOnly: r.Flag == clinical.DayOnly,
				Measurement: api.Measurement{Value: web.Scalar(r.ReportedValue), Unit: r.ReportedUnit, EffectiveAt: r.At, Source: r.Source},
			})
		}
		receipt, err := client.Call[api.Receipt](ctx, i.Client, "POST /encounters/"+stay.ID.String()+"/observations", submission)
		if err != nil {
			return err
		}
		count(func(s *Summary) {
			s.Accepted, s.Duplicates, s.Implausible = s.Accepted+receipt.Accepted, s.Duplicates+receipt.Duplicates, s.Implausible+receipt.Implausible
		})
		i.Progress(size)
		readings = readings[size:]
	}
	return nil
}

// findStay prefers a stay that Vigil already has: the current one for live readings, or one that was under way at the first reading.
func (i Importer) findStay(ctx context.Context, patient *files.Patient, first time.Time) (stay api.Encounter, isNew bool, err error) {
	stays, err := client.All[api.Encounter](ctx, i.Client, "/encounters?mrn="+url.QueryEscape(patient.MRN))
	if err != nil {
		return stay, false, err
	}
	if found := slices.IndexFunc(stays, func(e api.Encounter) bool {
		if i.Live {
			return e.Status == clinical.Active && !e.Backfill
		}
		return e.Status != clinical.Cancelled && (e.Visit == importVisit || !first.Before(e.AdmittedAt) && (e.DischargedAt == nil || first.Before(*e.DischargedAt)))
	}); found >= 0 {
		return stays[found], false, nil
	}
	admission := api.Admission{Patient: api.Person{MRN: patient.MRN}, Location: api.Location{Ward: i.Ward}, AdmittedAt: first, Backfill: !i.Live}
	if patient.BirthDate != nil {
		admission.Patient.BirthDate = patient.BirthDate.Format(time.DateOnly)
	}
	if !i.Live {
		admission.Visit = importVisit
	}
	stay, err = client.Call[api.Encounter](ctx, i.Client, "POST /encounters", admission)
	return stay, true, err
}
