package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func (r *rereading) isDecided(probed *row) bool {
	return probed.Code == r.Code && probed.Obstacle == terminology.Ignored
}

// unspoken stands for a row that is no result under the mapping in force, so that it is held no longer.
func unspoken(probed *row) *row {
	silent := *probed
	silent.Critical = false
	return &silent
}

func (r *rereading) statementsOfHL7(message models.InboundMessage) (statements []*statement, others []string) {
	probed := r.deliverUnder(r.probe, message).decodeHL7()
	var isMentioned bool
	for _, patient := range probed.patients {
		for _, sent := range patient.rows {
			isMentioned = isMentioned || r.isDecided(sent)
			others = append(others, otherReadings(patient.numbers[0], sent)...)
		}
	}
	if !isMentioned {
		return nil, others
	}
	var readings []*decodedHL7
	for _, codes := range slices.Concat([]codeMap{r.inForce}, r.former) {
		readings = append(readings, r.deliverUnder(codes, message).decodeHL7())
	}
	for number, patient := range probed.patients {
		// Rows that only their order tells apart are different results.
		ordinals := map[string]int{}
		for n, sent := range patient.rows {
			if !r.isDecided(sent) {
				continue
			}
			segment := patient.sent.Rows[n]
			s := r.statementOfSegment(readings, number, segment, sent)
			occurrence := fmt.Sprint(segment.Series, segment.Time, segment.Stage)
			ordinals[occurrence]++
			s.name = strconv.Itoa(ordinals[occurrence])
			statements = append(statements, s)
		}
	}
	return statements, others
}

// statementOfSegment takes the message as each mapping reads it, the one in force first.
func (r *rereading) statementOfSegment(readings []*decodedHL7, number int, segment hl7.Row, probed *row) *statement {
	patient := readings[0].patients[number]
	own := cmp.Or(patient.bySegment[segment.Position], unspoken(probed))
	alone := *patient
	alone.rows = []*row{own}
	s := &statement{delivery: r.deliverUnder(r.inForce, readings[0].message), person: patient.numbers, rows: alone.rows, isTied: true}
	s.notes = readings[0].notes
	s.ties = hl7Ties{statement: s, patient: patient}
	s.locate = func(ctx context.Context) (namedPatient, error) { return s.placeRows(ctx, &alone) }
	for _, reading := range readings {
		read := reading.patients[number].bySegment[segment.Position]
		if read == nil {
			continue
		}
		s.known = append(s.known, readingsOf(read)...)
		if len(segment.Measures) == 0 {
			segment.Measures = read.Measures
		}
	}
	segment.At = own.At
	s.place = segment.Version()
	switch s.place.Tie {
	case versions.ByLabOrder:
		s.kin = segment.Series
	case versions.ByBedsideOrder:
		s.kin = fmt.Sprint(segment.Series, cmp.Or(segment.Collected, own.At).UnixMicro())
	default:
		s.kin = fmt.Sprint(segment.Series, own.At.UnixMicro())
	}
	return s
}

// hl7Ties are the rows of result_versions.
type hl7Ties struct {
	*statement
	patient *patientResults
}

func (t hl7Ties) results(stay uuid.UUID) (placed []placedResult) {
	for n := range t.patient.sent.Results {
		result := &t.patient.sent.Results[n]
		if result.Segment == t.rows[0].Position {
			key := resultKey{seriesKey{stay: stay, series: t.patient.series[n]}, result.At.UnixMicro()}
			placed = append(placed, placedResult{Result: result, key: key})
		}
	}
	return placed
}

func (t hl7Ties) linked(ctx context.Context, result *versionedResult) (readings []uuid.UUID, isOvertaken bool, err error) {
	results := t.results(t.stay().ID)
	if err := t.loadVersions(ctx, results); err != nil {
		return nil, false, err
	}
	for _, placed := range results {
		stored, err := t.earlierVersion(ctx, placed)
		if err != nil {
			return nil, false, fmt.Errorf("look for another version of a result: %w", err)
		}
		if stored == nil {
			continue
		}
		// One of another time is this result's only if it is of the same sample, and its message has yet to be found.
		isUnfound := !slices.ContainsFunc(result.family, func(other *statement) bool { return other.at().Equal(stored.At) })
		if !stored.At.Equal(placed.At) && (!isUnfound || !stored.CollectedAt.Equal(placed.Version.Collected)) {
			continue
		}
		isOvertaken = isOvertaken || placed.Version.Precedes(versionOfStored(*stored))
		if stored.ObservationID != nil {
			readings = append(readings, *stored.ObservationID)
		}
	}
	return readings, isOvertaken, nil
}

// link leaves a row at the time of each version, so that a resent original finds that it has been replaced.
func (t hl7Ties) link(ctx context.Context, v *revision) error {
	var later []models.ResultVersion
	for _, placed := range t.results(v.home.ID) {
		var reading *uuid.UUID
		if id, isCharted := v.readings[clinical.Measure(placed.Measure)]; isCharted {
			reading = &id
		} else if !placed.Retracts {
			continue
		}
		for _, other := range v.versions {
			stored := placed.row(reading)
			stored.At = cmp.Or(other.rows[0].At, placed.At)
			later = append(later, stored)
		}
	}
	return t.saveVersions(ctx, later, nil, nil)
}
