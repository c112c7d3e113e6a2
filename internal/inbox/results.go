package inbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
)

// awaitsOperator is for what nothing can release but a person who runs the message again.
const awaitsOperator intake.Awaited = "an operator"

// fileResults puts each of a patient's HL7 results in the stay that it belongs to.
func (d *delivery) fileResults(ctx context.Context, sent hl7.Patient) error {
	if len(sent.Results) == 0 {
		return nil
	}
	numbers := numbersOf(sent)
	patient, err := d.find(ctx, numbers...)
	if err != nil {
		return err
	}
	all, err := d.staysOf(ctx, patient)
	if err != nil {
		return err
	}
	byStay, homeless := map[uuid.UUID][]hl7.Result{}, hl7.Patient{}
	for _, result := range sent.Results {
		if result.UncertainTime {
			d.note("segment %d: the time is uncertain, as the clocks changed in that hour", result.Segment)
		}
		if _, err := clinical.CheckTime("", result.At, d.tx.Now); err != nil {
			d.note("segment %d: held back: %v", result.Segment, err)
			d.awaits = append(d.awaits, awaitsOperator)
		} else if stay := all.forResult(cmp.Or(sent.Visit, &hl7.Visit{}).Number, result.At); stay != nil {
			byStay[stay.ID] = append(byStay[stay.ID], result)
		} else {
			homeless.Results = append(homeless.Results, result)
		}
	}
	for _, stay := range all {
		if results := byStay[stay.ID]; len(results) > 0 {
			if err := d.fileInStay(ctx, stay.ID, results); err != nil {
				return err
			}
		}
	}
	if len(homeless.Results) == 0 {
		return d.attached(ctx)
	}
	var mrns []string
	for _, number := range numbers {
		mrns = append(mrns, number.MRN)
	}
	if patient != nil {
		mrns = append(mrns, patient.MRN)
	}
	return d.holdUntilAdmitted(ctx, mrns, homeless.Reports())
}

// fileInStay records the new results together, so that a set is scored whole.
func (d *delivery) fileInStay(ctx context.Context, stay uuid.UUID, results []hl7.Result) error {
	var versions, added []db.SaveResultVersionsParams
	var reports []clinical.Report
	for _, result := range results {
		series := sha256.Sum256([]byte(d.message.Sender + "\x00" + result.Series))
		version := db.SaveResultVersionsParams{
			EncounterID: stay, Series: series[:], At: result.At, CollectedAt: result.Collected, IssuedAt: result.Issued, Stage: int(result.Status),
		}
		report := &result.Report
		if result.Status == hl7.Withdrawn {
			report = nil
		}
		switch earlier, err := d.earlierVersion(ctx, version, result); {
		case err != nil:
			return fmt.Errorf("look for an earlier version of a result: %w", err)
		case earlier != nil && result.Precedes(hl7.Status(earlier.Stage), earlier.IssuedAt):
			d.note("segment %d: a later version of this result is already stored", result.Segment)
		case earlier != nil && earlier.ObservationID != nil:
			id, err := d.replace(ctx, stay, *earlier.ObservationID, report)
			if err != nil {
				return err
			}
			version.ObservationID = &id
			moved := version
			moved.At = earlier.At // a resent original must find that it has been replaced, even by a version with another time
			versions = append(versions, version, moved)
		case report == nil:
			versions = append(versions, version)
		default:
			added, reports = append(added, version), append(reports, *report)
		}
	}
	outcomes, err := d.Intake.Record(ctx, d.tx, d.by, intake.Submission{EncounterID: stay, Reports: reports})
	if err != nil {
		return err
	}
	for i, outcome := range outcomes {
		added[i].ObservationID = &outcome.Reading.ID
		if outcome.Reading.Flag == clinical.Implausible {
			d.note("%s is implausible, so it is kept and not scored", outcome.Reading.Measure)
		}
	}
	return store.Finish(d.tx.SaveResultVersions(ctx, append(versions, added...)))
}

// earlierVersion is the same series at the same time. Laboratories also stamp each
// version afresh, so within an order, one that is not simply another final result replaces the last.
func (d *delivery) earlierVersion(ctx context.Context, version db.SaveResultVersionsParams, result hl7.Result) (*db.ResultVersion, error) {
	exact, err := d.tx.ResultVersionAt(ctx, db.ResultVersionAtParams{EncounterID: version.EncounterID, Series: version.Series, At: version.At})
	if !store.IsNoRows(err) {
		return &exact, err
	}
	if !result.Ordered || result.Source == clinical.Monitor {
		return nil, nil
	}
	latest, err := d.tx.LatestResultVersions(ctx, db.LatestResultVersionsParams{EncounterID: version.EncounterID, Series: version.Series})
	if err != nil || len(latest) == 0 {
		return nil, err
	}
	sameSample := !result.Collected.IsZero() && latest[0].CollectedAt.Equal(result.Collected)
	isLaboratory := clinical.Measure(result.Measure).Definition().Lab
	revises := result.Status >= hl7.Corrected
	if sameSample && (revises || isLaboratory && hl7.Status(latest[0].Stage) != result.Status) || revises && isLaboratory && len(latest) == 1 {
		return &latest[0], nil
	}
	return nil, nil
}
