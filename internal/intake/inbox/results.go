package inbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// patientResults are what an HL7 message says of one patient.
type patientResults struct {
	sent *hl7.Patient
	// number counts the message's patients from 0.
	number  int
	numbers []intake.Person
	rows    []*row
	// series has a hash for each of the results.
	series    []string
	bySegment map[int]*row
}

func (d *delivery) newPatientResults(number int, sent *hl7.Patient) *patientResults {
	p := &patientResults{sent: sent, number: number, numbers: numbersOf(*sent), bySegment: map[int]*row{}}
	for _, segment := range sent.Rows {
		r := d.newRow(segment.Row)
		r.version = d.versionOfSegment(sent.Identifier, segment, r)
		p.rows = append(p.rows, r)
		p.bySegment[r.Position] = r
	}
	for i := range sent.Results {
		p.series = append(p.series, string(d.key(sent.Results[i].Series)))
	}
	return p
}

// placeRows gives each row the stay that it belongs to, if there is one.
func (d *delivery) placeRows(ctx context.Context, p *patientResults) (namedPatient, error) {
	patient, err := d.find(ctx, p.numbers...)
	if err != nil {
		return namedPatient{}, err
	}
	all := d.staysOf(patient)
	candidates := all.candidates()
	visit := cmp.Or(p.sent.Visit, &hl7.Visit{})
	for _, r := range p.rows {
		r.stay = all.chosen(candidates.ForResult(visit.Number, cmp.Or(r.At, d.message.ReceivedAt)))
	}
	who := newNamedPatient(patient, p.numbers...)
	who.number = p.number
	who.ward = visit.Ward
	return who, nil
}

func (p *patientResults) toChart() []placedResult {
	placed := make([]placedResult, 0, len(p.sent.Results))
	for i := range p.sent.Results {
		result := &p.sent.Results[i]
		if r := p.bySegment[result.Segment]; r.charted() {
			key := resultKey{seriesKey{stay: r.stay.ID, series: p.series[i]}, result.At.UnixMicro()}
			placed = append(placed, placedResult{Result: result, key: key})
		}
	}
	return placed
}

// fileResults puts each of a patient's HL7 results in the stay that it belongs to, and holds the rest.
func (d *delivery) fileResults(ctx context.Context, p *patientResults) error {
	if len(p.rows) == 0 {
		return nil
	}
	who, err := d.placeRows(ctx, p)
	if err != nil {
		return err
	}
	if err := d.hold(ctx, who, p.rows); err != nil {
		return err
	}
	for i := range p.sent.Results {
		if result := &p.sent.Results[i]; result.UncertainTime {
			d.note("segment %d: the time is uncertain, as the clocks changed in that hour", result.Segment)
		}
	}
	if err := d.disownResults(ctx, p); err != nil {
		return err
	}
	results := p.toChart()
	if err := d.loadVersions(ctx, results); err != nil {
		return err
	}
	byStay := map[uuid.UUID][]placedResult{}
	for _, result := range results {
		byStay[result.key.stay] = append(byStay[result.key.stay], result)
	}
	for _, stay := range slices.SortedFunc(maps.Keys(byStay), compareIDs) {
		if err := d.fileInStay(ctx, stay, byStay[stay]); err != nil {
			return err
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
func (d *delivery) fileInStay(ctx context.Context, stay uuid.UUID, results []placedResult) error {
	isPruned, err := d.mayBePruned(ctx, stay, results)
	if err != nil {
		return fmt.Errorf("see whether encounter %s is pruned: %w", stay, err)
	}
	var later []models.ResultVersion
	added := make([]placedResult, 0, len(results))
	rawReadings := make([]clinical.RawReading, 0, len(results))
	for _, result := range results {
		raw := &result.RawReading
		if result.Retracts {
			raw = nil
		}
		earlier, err := d.earlierVersion(ctx, result)
		if err == nil && earlier == nil && isPruned {
			earlier, err = d.prunedVersion(ctx, result)
		}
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
			version := result.row(&id)
			moved := version
			moved.At = earlier.At // a resent original must find that it has been replaced, even by a version with another time
			later = append(later, version, moved)
		case raw == nil:
			later = append(later, result.row(nil))
		default:
			added = append(added, result)
			rawReadings = append(rawReadings, *raw)
		}
	}
	readings, err := d.record(ctx, stay, rawReadings)
	if err != nil {
		return err
	}
	return d.saveVersions(ctx, later, added, readings)
}
