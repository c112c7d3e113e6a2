package inbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/versions"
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
	who := newNamedPatient(patient, numbers...)
	who.number = number
	who.ward = visit.Ward
	rows := make([]*row, len(sent.Rows))
	bySegment := map[int]*row{}
	for i, segment := range sent.Rows {
		r := d.newRow(segment.Row)
		r.version = d.versionOfSegment(sent.Identifier, segment, r)
		r.stay = all.forResult(visit.Number, cmp.Or(r.At, d.message.ReceivedAt))
		rows[i] = r
		bySegment[r.Position] = r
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
	v := version{place: versions.Version{Tie: versions.ByTime, Stage: segment.Stage, Issued: segment.Issued}}
	if segment.Ordered && !r.isBedside() {
		v.place.Tie = versions.ByLabOrder
	}
	switch {
	case !v.canBeRestamped():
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
	var saved, added []intakedb.SaveResultVersionsParams
	var rawReadings []clinical.RawReading
	for _, result := range results {
		version := intakedb.SaveResultVersionsParams{
			EncounterID: stay, Series: d.key(result.Series), At: result.At,
			CollectedAt: result.Version.Collected, IssuedAt: result.Version.Issued, Stage: int(result.Version.Stage),
		}
		raw := &result.RawReading
		if result.Version.Stage == versions.Withdrawn {
			raw = nil
		}
		earlier, err := d.earlierVersion(ctx, stay, version.Series, result.Version)
		if err != nil {
			return fmt.Errorf("look for an earlier version of a result: %w", err)
		}
		switch {
		case earlier != nil && result.Version.Precedes(versionOfStored(*earlier)):
			d.note("segment %d: a later version of this result is already stored", result.Segment)
		case earlier != nil && earlier.ObservationID != nil:
			id, err := d.replace(ctx, stay, *earlier.ObservationID, raw)
			if err != nil {
				return err
			}
			version.ObservationID = &id
			moved := version
			moved.At = earlier.At // a resent original must find that it has been replaced, even by a version with another time
			saved = append(saved, version, moved)
		case raw == nil:
			saved = append(saved, version)
		default:
			added = append(added, version)
			rawReadings = append(rawReadings, *raw)
		}
	}
	ids, _, err := d.record(ctx, stay, rawReadings)
	if err != nil {
		return err
	}
	for i := range ids {
		added[i].ObservationID = &ids[i]
	}
	return postgres.Finish(intakedb.New(d.tx).SaveResultVersions(ctx, append(saved, added...)))
}

// earlierVersion tries the result of the same time, else the latest of the same sample, else the latest of all.
// It is nil if the version is of a new result.
func (d *delivery) earlierVersion(ctx context.Context, stay uuid.UUID, series []byte, version versions.Version) (*models.ResultVersion, error) {
	queries := intakedb.New(d.tx)
	sameTime, err := queries.ResultVersionAt(ctx, intakedb.ResultVersionAtParams{EncounterID: stay, Series: series, At: version.At})
	if err == nil {
		return &sameTime, nil
	}
	if !postgres.IsNoRows(err) {
		return nil, err
	}
	if version.Tie == versions.ByTime {
		return nil, nil // this spares a monitor's stream the second query
	}
	latest, err := queries.LatestResultVersions(ctx, intakedb.LatestResultVersionsParams{
		EncounterID: stay, Series: series, CollectedAt: version.Collected,
	})
	if err != nil || len(latest) == 0 {
		return nil, err
	}
	earlier := versionOfStored(latest[0])
	if !version.Replaces(earlier, version.Compare(earlier, len(latest) == 1)) {
		return nil, nil
	}
	return &latest[0], nil
}

func versionOfStored(stored models.ResultVersion) versions.Version {
	return versions.Version{Stage: versions.Stage(stored.Stage), At: stored.At, Collected: stored.CollectedAt, Issued: stored.IssuedAt}
}
