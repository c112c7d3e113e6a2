package inbox

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/placement"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// stays are one patient's, oldest first. Package placement chooses among them.
type stays []models.Encounter

// staysOf follows the finding of the patient by a record number.
func (d directory) staysOf(patient *models.Patient) stays {
	if patient == nil {
		return nil
	}
	all := d.stays[patient.ID]
	if !slices.ContainsFunc(all, isCancelled) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), isCancelled)
}

func isCancelled(stay models.Encounter) bool { return stay.Status == clinical.Cancelled }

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

func (s stays) forResult(visit string, at time.Time) *models.Encounter {
	return s.chosen(s.candidates().ForResult(visit, at))
}
