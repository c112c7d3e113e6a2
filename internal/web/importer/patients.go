package importer

import (
	"context"
	"errors"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// recordBirthDate fills in a birth date that Vigil lacks, without which a child is scored as an adult.
func (i Importer) recordBirthDate(ctx context.Context, patient *files.Patient, stay api.Encounter) error {
	if patient.BirthDate == nil {
		return nil
	}
	born := patient.BirthDate.Format(time.DateOnly)
	switch stay.Patient.BirthDate {
	case born:
		return nil
	case "":
		_, err := client.Call[api.Patient](ctx, i.Client, "PATCH /patients/"+stay.Patient.ID.String(), api.PatientChange{BirthDate: born})
		return err
	default:
		return errors.New("the patient with this record number has another birth date, so it may be another person")
	}
}

// recordMaternity adds a pregnancy or a birth to the stay's settings, from the first reading on. It takes nothing away.
func (i Importer) recordMaternity(ctx context.Context, patient *files.Patient, stay api.Encounter, first time.Time) error {
	if !patient.Pregnant && patient.GaveBirthAt.IsZero() {
		return nil
	}
	path := "/encounters/" + stay.ID.String() + "/settings"
	settings, err := client.Call[api.SettingsHistory](ctx, i.Client, "GET "+path, client.Nothing{})
	if err != nil {
		return err
	}
	order, changes := maternityOrder(patient, settings.Current.Settings, stay.AdmittedAt)
	if !changes {
		return nil
	}
	if stay.Status != clinical.Active {
		i.Note("patient " + patient.MRN + ": the stay has ended, so the pregnancy or birth was not recorded")
		return nil
	}
	order.OrderedBy = "an imported file"
	order.Reason = "import"
	order.At = first
	if first.Before(settings.Current.EffectiveAt) {
		order.At = settings.Current.EffectiveAt
	}
	_, err = client.Call[api.SettingsVersion](ctx, i.Client, "PATCH "+path, order)
	return err
}

func maternityOrder(patient *files.Patient, recorded clinical.Settings, admittedAt time.Time) (order api.Order, changes bool) {
	// A birth during the stay has ended the pregnancy that a file may still show.
	hasDelivered := recorded.GaveBirthAt.After(admittedAt) || patient.GaveBirthAt.After(admittedAt)
	pregnant := recorded.Pregnant || patient.Pregnant && !hasDelivered
	order = api.Order{Pregnant: &pregnant, GaveBirthAt: recorded.GaveBirthAt}
	if recorded.GaveBirthAt.IsZero() {
		order.GaveBirthAt = patient.GaveBirthAt
	}
	return order, pregnant != recorded.Pregnant || !order.GaveBirthAt.Equal(recorded.GaveBirthAt)
}
