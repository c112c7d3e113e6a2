package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

const fullyConscious, highestComa = 15, 8

var (
	gcsParts    = [...]clinical.Measure{clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor}
	gcsMeasures = []clinical.Measure{clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor, clinical.GCSTotal}
)

// comaAssessment is the GCS of one moment; parts from different times are never summed.
type comaAssessment struct {
	parts [len(gcsParts)]*clinical.Reading
	// total is nil when a part is not testable, or is missing and no total was reported.
	total       *clinical.Reading
	notTestable bool
	// readings are the stored readings behind the assessment; a summed total is not one.
	readings []*clinical.Reading
}

func isOfGCS(r *clinical.Reading) bool { return slices.Contains(gcsMeasures, r.Measure) }

// comaWatch keeps the latest assessment that bears on consciousness.
type comaWatch struct{ latest *comaAssessment }

func (w *comaWatch) observe(m *Moment) {
	if coma := assessGCS(m).atMost(); coma.total != nil || coma.notTestable {
		w.latest = new(coma)
	}
}

// total is nil unless the latest assessment has one that is fresh.
func (w *comaWatch) total(at time.Time, maxAge time.Duration) *clinical.Reading {
	if w.latest == nil {
		return nil
	}
	return fresh(w.latest.total, at, maxAge)
}

func assessGCS(m *Moment) comaAssessment {
	var coma comaAssessment
	if !slices.ContainsFunc(m.Readings, isOfGCS) {
		return coma
	}
	var sum decimal.Decimal
	tested := 0
	for i, measure := range gcsParts {
		if part := m.coded(measure, clinical.NotTestable, clinical.Refused, clinical.NotMeasurable); part != nil {
			coma.parts[i] = part
			coma.notTestable = true
		} else if part := m.furthest(clinical.Low, measure); part != nil {
			coma.parts[i] = part
			sum = sum.Add(part.Value.Number)
			tested++
		} else {
			continue
		}
		coma.readings = append(coma.readings, coma.parts[i])
	}
	if tested == len(gcsParts) {
		coma.total = &clinical.Reading{Measure: clinical.GCSTotal, At: m.At, Value: clinical.Value{Number: sum}, Source: clinical.Manual}
	} else if reported := m.furthest(clinical.Low, clinical.GCSTotal); reported != nil && !coma.notTestable {
		coma.total = reported
		coma.readings = append(coma.readings, reported)
	}
	return coma
}

// The best responses that still mean a patient who needs pain to respond, or does not.
const eyesOpenToPain, withdrawsFromPain = 2, 4

func (c comaAssessment) tested(measure clinical.Measure) *clinical.Reading {
	part := c.parts[slices.Index(gcsParts[:], measure)]
	if part == nil || !part.Value.IsNumber() {
		return nil
	}
	return part
}

// shortfall is a tested part that rules out a total of 15, whatever the others are. It is nil if there is none.
func (c comaAssessment) shortfall() *clinical.Reading {
	for _, measure := range gcsParts {
		if part := c.tested(measure); part != nil && part.Value.Number.LessThan(measure.Definition().Max) {
			return part
		}
	}
	return nil
}

// showsComa judges parts that make no total. Closed eyes prove nothing of a patient who moves with purpose.
func (c comaAssessment) showsComa() bool {
	if motor := c.tested(clinical.GCSMotor); motor != nil {
		return motor.Value.Number.IntPart() <= withdrawsFromPain
	}
	eye := c.tested(clinical.GCSEye)
	return eye != nil && eye.Value.Number.IntPart() <= eyesOpenToPain
}

// atMost is the assessment with the highest total that its parts allow, if they make none and rule out 15.
func (c comaAssessment) atMost() comaAssessment {
	if c.total != nil || len(c.readings) == 0 || c.shortfall() == nil {
		return c
	}
	var highest decimal.Decimal
	for _, measure := range gcsParts {
		best := measure.Definition().Max
		if part := c.tested(measure); part != nil {
			best = part.Value.Number
		}
		highest = highest.Add(best)
	}
	c.total = &clinical.Reading{Measure: clinical.GCSTotal, At: c.shortfall().At, Value: clinical.Value{Number: highest}, Source: clinical.Manual}
	return c
}

func (c comaAssessment) points() int { return int(c.total.Value.Number.IntPart()) }

// asACVPU is the least that a total proves: a GCS under 15 that is no coma says only that the patient is not alert.
func (c comaAssessment) asACVPU() clinical.Code {
	switch {
	case c.points() <= highestComa, c.showsComa():
		return clinical.Pain
	case c.points() < fullyConscious:
		return clinical.Confused
	default:
		return clinical.Alert
	}
}

// notation is as in E3 VNT M5.
func (c comaAssessment) notation() string {
	var parts []string
	for i, letter := range []string{"E", "V", "M"} {
		switch part := c.parts[i]; {
		case part == nil:
		case part.Value.IsNumber():
			parts = append(parts, letter+part.Value.String())
		default:
			parts = append(parts, letter+"NT")
		}
	}
	return strings.Join(parts, " ")
}

// GCS scores each Glasgow Coma Scale assessment.
func GCS() Scorer {
	return Scorer{
		Name:     GCSScorer,
		Scores:   []clinical.ScoreName{clinical.GCS},
		Lookback: lookback(0, gcsMeasures...),
		Start:    func() Tracker { return gcsTracker{} },
	}
}

type gcsTracker struct{}

func (t gcsTracker) Clone() Tracker { return t }

func (gcsTracker) Observe(m Moment) Assessment {
	coma := assessGCS(&m)
	if len(coma.readings) == 0 {
		return Assessment{At: m.At}
	}
	score := newScore(clinical.GCS, m.At)
	for i, reading := range coma.parts {
		name := clinical.PartName(gcsParts[i])
		switch {
		case reading == nil && coma.total == nil:
			score.Missing = append(score.Missing, name)
		case reading == nil: // the total was reported without it
		case reading.Value.IsNumber():
			points := int(reading.Value.Number.IntPart())
			score.Parts = append(score.Parts, clinical.Part{Name: name, Points: &points, Readings: clinical.Cite(m.At, reading)})
		default:
			score.Parts = append(score.Parts, clinical.Part{Name: name, Note: "not testable", Readings: clinical.Cite(m.At, reading)})
			score.Missing = append(score.Missing, name)
		}
	}
	score.Notation = coma.notation()
	if coma.total == nil {
		score.Note = "No total is given unless all three parts were tested together."
		return Assessment{At: m.At, Score: score}
	}
	score.Total = new(coma.points())
	score.Complete = true
	if last := coma.readings[len(coma.readings)-1]; last.Measure == clinical.GCSTotal {
		score.Parts = append(score.Parts, clinical.Part{Name: clinical.PartName(clinical.GCSTotal), Points: score.Total, Readings: clinical.Cite(m.At, last)})
	}
	switch {
	case *score.Total <= highestComa:
		score.Band = "severe"
		score.Response = "Severe impairment (3 to 8): the airway is at risk."
	case *score.Total <= 12:
		score.Band = "moderate"
		score.Response = "Moderate impairment (9 to 12)."
	default:
		score.Band = "mild"
		score.Response = "Mild or no impairment (13 to 15)."
	}
	return Assessment{At: m.At, Score: score}
}
