package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/placement"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// stays are one patient's, oldest first. Package placement chooses among them.
type stays []models.Encounter

func (d *delivery) staysOf(ctx context.Context, patient *models.Patient) (stays, error) {
	if patient == nil {
		return nil, nil
	}
	all, err := chartdb.New(d.tx).EncountersOfPatient(ctx, patient.ID)
	if err != nil {
		return nil, fmt.Errorf("list the stays of patient %s: %w", patient.ID, err)
	}
	return slices.DeleteFunc(all, func(stay models.Encounter) bool { return stay.Status == clinical.Cancelled }), nil
}

func candidate(stay models.Encounter) placement.Stay {
	return placement.Stay{
		Visit: stay.Visit, Status: stay.Status, Backfill: stay.Backfill,
		AdmittedAt: stay.AdmittedAt, DischargedAt: stay.DischargedAt, LastReadingAt: stay.LastReadingAt,
	}
}

func (s stays) candidates() placement.Stays {
	all := make(placement.Stays, len(s))
	for i, stay := range s {
		all[i] = candidate(stay)
	}
	return all
}

func (s stays) chosen(index int) *models.Encounter {
	if index == placement.None {
		return nil
	}
	return &s[index]
}

func (s stays) current() *models.Encounter { return s.chosen(s.candidates().Current()) }

func (s stays) numbered(visit string) *models.Encounter {
	return s.chosen(s.candidates().Numbered(visit))
}

func (s stays) forResult(visit string, at time.Time) *models.Encounter {
	return s.chosen(s.candidates().ForResult(visit, at))
}

func (s stays) lastDischarged() *models.Encounter {
	for i, stay := range slices.Backward(s) {
		if stay.Status == clinical.Discharged {
			return &s[i]
		}
	}
	return nil
}
