package inbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// fileResults puts each of a patient's HL7 results in the stay that it belongs to, and holds the rest.
func (d *delivery) fileResults(ctx context.Context, number int, sent hl7.Patient) error {
	if len(sent.Rows) == 0 {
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
	visit := cmp.Or(sent.Visit, &hl7.Visit{})
	who := newSubject(patient, numbers...)
	who.number, who.ward = number, visit.Ward
	rows, bySegment := make([]*row, len(sent.Rows)), map[int]*row{}
	for i, segment := range sent.Rows {
		r := d.newRow(segment.Row)
		r.version = d.versionOfSegment(sent.Identifier, segment, r)
		r.stay = all.forResult(visit.Number, cmp.Or(r.At, d.message.ReceivedAt))
		rows[i], bySegment[r.Position] = r, r
	}
	if err := d.hold(ctx, who, rows); err != nil {
		return err
	}

	byStay := map[uuid.UUID][]hl7.Result{}
	for _, result := range sent.Results {
		if result.UncertainTime {
			d.note("segment %d: the time is uncertain, as the clocks changed in that hour", result.Segment)
		}
		if r := bySegment[result.Segment]; r.charted() {
			byStay[r.stay.ID] = append(byStay[r.stay.ID], result)
		}
	}
	for _, stay := range all {
		if results := byStay[stay.ID]; len(results) > 0 {
			if err := d.fileInStay(ctx, stay.ID, results); err != nil {
				return err
			}
		}
	}
	return nil
}

// versionOfSegment knows a laboratory's result by its order and sample, and a bedside value by its time.
func (d *delivery) versionOfSegment(patient hl7.Identifier, segment hl7.Row, r *row) version {
	key := func(occasion string) []byte { return d.key(patient.MRN, patient.Authority, segment.Series, occasion) }
	v := version{stage: int(segment.Status), issued: segment.Issued, restamped: segment.Ordered && !r.isBedside()}
	switch {
	case !v.restamped:
		v.keys = [][]byte{key(r.Time)}
	case r.At.IsZero():
		v.keys = [][]byte{key("")}
	default:
		// The second finds a version whose time could not be used, which may be what is corrected.
		v.keys = [][]byte{key(cmp.Or(segment.Collected, r.At).UTC().String()), key("")}
	}
	return v
}

// fileInStay records the new results together, so that a set is scored whole.
func (d *delivery) fileInStay(ctx context.Context, stay uuid.UUID, results []hl7.Result) error {
	var versions, added []intakedb.SaveResultVersionsParams
	var reports []clinical.RawReading
	for _, result := range results {
		series := sha256.Sum256([]byte(d.message.Sender + "\x00" + result.Series))
		version := intakedb.SaveResultVersionsParams{
			EncounterID: stay, Series: series[:], At: result.At, CollectedAt: result.Collected, IssuedAt: result.Issued, Stage: int(result.Status),
		}
		report := &result.RawReading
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
	outcomes, err := d.Intake.Record(ctx, d.tx, d.by, intake.Submission{EncounterID: stay, Readings: reports})
	if err != nil {
		return err
	}
	for i, outcome := range outcomes {
		added[i].ObservationID = &outcome.Reading.ID
		if outcome.Reading.Flag == clinical.Implausible {
			d.note("%s is implausible, so it is kept and not scored", outcome.Reading.Measure)
		}
	}
	return postgres.Finish(intakedb.New(d.tx).SaveResultVersions(ctx, append(versions, added...)))
}

// earlierVersion is the same series at the same time. Laboratories also stamp each
// version afresh, so within an order, one that is not simply another final result replaces the last.
func (d *delivery) earlierVersion(ctx context.Context, version intakedb.SaveResultVersionsParams, result hl7.Result) (*models.ResultVersion, error) {
	exact, err := intakedb.New(d.tx).ResultVersionAt(ctx, intakedb.ResultVersionAtParams{EncounterID: version.EncounterID, Series: version.Series, At: version.At})
	if !postgres.IsNoRows(err) {
		return &exact, err
	}
	if !result.Ordered || result.Source == clinical.Monitor {
		return nil, nil
	}
	latest, err := intakedb.New(d.tx).LatestResultVersions(ctx, intakedb.LatestResultVersionsParams{EncounterID: version.EncounterID, Series: version.Series})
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
