package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func (d *delivery) fileHL7Treatments(ctx context.Context, p *patientResults) error {
	if len(p.sent.Treatments) == 0 {
		return nil
	}
	return d.fileTreatments(ctx, p.numbers, cmp.Or(p.sent.Visit, &hl7.Visit{}).Number, p.sent.Treatments)
}

// fileTreatments puts each of a patient's treatments in the stay that it belongs to, whatever format it came in.
// It holds the message only for one that could complete an element, or take that back.
func (d *delivery) fileTreatments(ctx context.Context, numbers []intake.Person, visit string, rows []terminology.TreatmentRow) error {
	patient, err := d.find(ctx, numbers...)
	if err != nil {
		return err
	}
	all := d.staysOf(patient)
	byStay := map[uuid.UUID][]terminology.TreatmentRow{}
	for _, row := range rows {
		row.Origin = d.treatmentOrigin()
		stay := all.forResult(visit, cmp.Or(row.At, d.message.ReceivedAt))
		isKept, err := d.weighTreatment(ctx, &row, patient, stay != nil, newNamedPatient(patient, numbers...))
		if err != nil {
			return err
		}
		if isKept {
			byStay[stay.ID] = append(byStay[stay.ID], row)
		}
	}
	for _, stay := range slices.SortedFunc(maps.Keys(byStay), compareIDs) {
		if err := d.Intake.RecordTreatments(ctx, d.tx, d.by, stay, byStay[stay]); err != nil {
			return err
		}
	}
	return d.countUnlisted(ctx, rows)
}

// weighTreatment sets a row against its other versions, and holds the message unless one of them has corrected it.
func (d *delivery) weighTreatment(
	ctx context.Context, row *terminology.TreatmentRow, patient *models.Patient, hasStay bool, who namedPatient,
) (isKept bool, err error) {
	isFaulty := d.judgeTreatment(row)
	needsStay := !hasStay && (row.Kind != "" || row.Item == "" || row.Stage == treatment.Corrected)
	if err := d.releaseCorrected(ctx, row.Report); err != nil {
		return false, err
	}
	if !isFaulty && !needsStay && !d.again && row.Stage != treatment.Corrected {
		return hasStay, nil
	}
	others, err := d.versionsOf(ctx, row.Report, patient)
	if err != nil {
		return false, err
	}
	if others.hasMoved(row.Report) {
		d.note("its sender has since said that a treatment here is another patient's")
		return false, nil
	}
	if row.Stage == treatment.Corrected && !d.again {
		if err := d.dispute(ctx, *row, others.countingElsewhere()); err != nil {
			return false, err
		}
	}
	if isFaulty && row.StandsAmong(others.own) {
		d.note("%s is held back: %s", cmp.Or(row.Name, "the treatment"), row.Fault)
		d.awaits = append(d.awaits, awaitsOperator)
		d.awaitCorrection(row.Report)
	}
	if !needsStay {
		return hasStay, nil
	}
	endsTheWait, err := d.withdrawHeld(ctx, row.Report, who)
	if err != nil || endsTheWait {
		return false, err
	}
	d.awaitAdmission(who)
	d.awaitCorrection(row.Report)
	return false, nil
}

func (d *delivery) awaitAdmission(who namedPatient) {
	if slices.Contains(d.awaits, intake.AwaitsPatient(who.mrns[0])) {
		return
	}
	for _, mrn := range who.mrns {
		d.awaits = append(d.awaits, intake.AwaitsPatient(mrn))
	}
	d.note("the patient is not admitted; the treatments are held, and will be attached")
}

// judgeTreatment tells the sender why a row completes nothing. One with a fault still replaces its earlier versions.
func (d *delivery) judgeTreatment(row *terminology.TreatmentRow) (isFaulty bool) {
	row.Name = tidy(row.Name)
	if row.At.IsZero() {
		row.Obstruct(errors.New("it has no time"))
	}
	_, err := clinical.CheckTime("time", row.At, d.tx.Now)
	row.Obstruct(err)
	name := cmp.Or(row.Name, "the treatment")
	switch {
	case row.Stage == treatment.Withdrawn:
	case row.Remark != "":
		d.note("%s completes nothing: %s", name, row.Remark)
	case row.Kind == "":
		d.note("%s completes nothing: its code is in no set of treatments", name)
	case row.Outcome != treatment.TookPlace:
	case row.Fault != "":
		isFaulty = true
	case row.Kind != treatment.BloodCulture && row.Route != treatment.Intravenous:
		d.note("%s completes nothing: it is not known to be intravenous", name)
	}
	if row.Fault != "" && row.Outcome == treatment.TookPlace {
		row.Outcome = treatment.NotGiven
	}
	return isFaulty
}

// countUnlisted keeps the codes that are in no set for an operator to look through. It counts them in order, so as not to deadlock.
func (d *delivery) countUnlisted(ctx context.Context, rows []terminology.TreatmentRow) error {
	if d.again {
		return nil
	}
	counts := map[string]intakedb.CountUnlistedTreatmentCodeParams{}
	for _, row := range rows {
		for _, term := range row.Unlisted {
			earlier := counts[term.String()]
			counts[term.String()] = intakedb.CountUnlistedTreatmentCodeParams{
				Sender: d.message.Sender, System: string(term.System), Code: term.Code.Code, Label: tidy(term.Name),
				Intravenous: earlier.Intravenous || row.Route == treatment.Intravenous, Seen: earlier.Seen + 1, LastSeen: d.tx.Now,
			}
		}
	}
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		const longest = 400 // an index holds no more
		if len(code) > longest {
			continue
		}
		if err := intakedb.New(d.tx.Later).CountUnlistedTreatmentCode(ctx, counts[code]); err != nil {
			return fmt.Errorf("count a code that is in no set: %w", err)
		}
	}
	return nil
}
