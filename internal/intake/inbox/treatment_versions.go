package inbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// otherVersions is what a sender's other messages have said under a row's keys, in order of arrival.
type otherVersions struct {
	own []treatment.Report
	// elsewhere is what they said of other patients, by stay.
	elsewhere map[uuid.UUID][]treatment.Report
}

// versionsOf takes a patient who is nil if they are not known.
func (d *delivery) versionsOf(ctx context.Context, row treatment.Report, patient *models.Patient) (otherVersions, error) {
	query := intakedb.TreatmentVersionsParams{Keys: row.Keys, Sender: d.message.Sender, MessageID: d.message.ID, OfAnyone: !row.IsUnnumbered()}
	if patient != nil {
		query.PatientID = patient.ID
	}
	stored, err := intakedb.New(d.tx).TreatmentVersions(ctx, query)
	if err != nil {
		return otherVersions{}, fmt.Errorf("read the other versions of a treatment: %w", err)
	}
	found := otherVersions{elsewhere: map[uuid.UUID][]treatment.Report{}}
	for _, version := range stored {
		switch {
		case version.Report.Disputed:
		case version.PatientID == query.PatientID:
			found.own = append(found.own, version.Report)
		default:
			found.elsewhere[version.EncounterID] = append(found.elsewhere[version.EncounterID], version.Report)
		}
	}
	for stay, reports := range found.elsewhere {
		if !slices.ContainsFunc(reports, func(other treatment.Report) bool { return d.isSameAcrossPatients(row, other) }) {
			delete(found.elsewhere, stay)
		}
	}
	return found, nil
}

// isSameAcrossPatients wants more than the id in a resource's body, which some senders number afresh in every Bundle.
func (d *delivery) isSameAcrossPatients(row, other treatment.Report) bool {
	if Format(d.message.Format) != FHIR || d.isAddressed || row.Item == other.Item && row.At.Equal(other.At) {
		return true
	}
	return slices.ContainsFunc(row.Keys, func(key string) bool {
		isIdentifier := strings.Contains(key, " ")
		return isIdentifier && slices.Contains(other.Keys, key)
	})
}

// hasMoved reports whether the sender has since said that a row is another patient's.
func (v otherVersions) hasMoved(row treatment.Report) bool {
	for _, reports := range v.elsewhere {
		for _, other := range reports {
			if other.ReceivedAt.After(row.ReceivedAt) && other.Stage != treatment.Withdrawn && other.Corrects(row) {
				return true
			}
		}
	}
	return false
}

// countingElsewhere lists the other patients' stays in which the treatment still counts.
func (v otherVersions) countingElsewhere() (stays []uuid.UUID) {
	for stay, reports := range v.elsewhere {
		if len(treatment.InForce(reports)) > 0 {
			stays = append(stays, stay)
		}
	}
	slices.SortFunc(stays, compareIDs)
	return stays
}

// dispute takes a treatment back from the stays that had it, now that its sender names another patient.
func (d *delivery) dispute(ctx context.Context, row terminology.TreatmentRow, stays []uuid.UUID) error {
	row.Origin = d.treatmentOrigin()
	row.Outcome = treatment.NotGiven
	row.Stage = treatment.Withdrawn
	row.Disputed = true
	for _, stay := range stays {
		d.disputes++
		row.Position = -d.disputes // no row of a message has this place
		if err := d.Intake.RecordTreatments(ctx, d.tx, d.by, stay, []terminology.TreatmentRow{row}); err != nil {
			return err
		}
		d.note("the treatment was reported for another patient, for whom it no longer counts")
	}
	return nil
}

func (d *delivery) treatmentOrigin() treatment.Origin {
	return treatment.Origin{Sender: d.message.Sender, MessageID: d.message.ID, ReceivedAt: d.message.ReceivedAt.UTC()}
}

// awaitsCorrection names the later versions of a row.
func awaitsCorrection(row treatment.Report) (names []string) {
	for _, key := range row.Keys {
		names = append(names, "treatment "+uuid.NewSHA1(uuid.Nil, []byte(row.Sender+"\x00"+key)).String())
	}
	return names
}

func (d *delivery) awaitCorrection(row treatment.Report) {
	for _, name := range awaitsCorrection(row) {
		d.awaits = append(d.awaits, intake.Awaited(name))
	}
}

// releaseCorrected has the held messages that a row may correct run again.
func (d *delivery) releaseCorrected(ctx context.Context, row treatment.Report) error {
	if d.again || row.Replaces == "" {
		return nil
	}
	return intakedb.New(d.tx.Later).ReleaseHeldTreatments(ctx, awaitsCorrection(row))
}

// withdrawHeld settles the resources that wait for the same patient, if a row withdraws them. Neither need then wait.
func (d *delivery) withdrawHeld(ctx context.Context, row treatment.Report, who namedPatient) (found bool, err error) {
	if d.again || !d.isTreatmentResource() || row.Stage != treatment.Withdrawn {
		return false, nil
	}
	count, err := intakedb.New(d.tx).WithdrawHeldTreatments(ctx, intakedb.WithdrawHeldTreatmentsParams{
		Versions: awaitsCorrection(row), Patient: string(intake.AwaitsPatient(who.mrns[0])),
	})
	if err != nil {
		return false, fmt.Errorf("withdraw a held treatment: %w", err)
	}
	return count > 0, nil
}
