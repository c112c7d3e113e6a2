package rules

import (
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

const fullyConscious = 15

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

func assessGCS(m Moment) comaAssessment {
	var coma comaAssessment
	var sum decimal.Decimal
	tested := 0
	for i, measure := range gcsParts {
		if part := m.coded(measure, clinical.NotTestable, clinical.Refused, clinical.NotMeasurable); part != nil {
			coma.parts[i], coma.notTestable = part, true
		} else if part := m.furthest(clinical.Low, measure); part != nil {
			coma.parts[i], sum = part, sum.Add(part.Value.Number)
			tested++
		} else {
			continue
		}
		coma.readings = append(coma.readings, coma.parts[i])
	}
	if tested == len(gcsParts) {
		coma.total = &clinical.Reading{Measure: clinical.GCSTotal, At: m.At, Value: clinical.Value{Number: sum}, Source: clinical.Manual}
	} else if reported := m.furthest(clinical.Low, clinical.GCSTotal); reported != nil && !coma.notTestable {
		coma.total, coma.readings = reported, append(coma.readings, reported)
	}
	return coma
}

func (c comaAssessment) points() int { return int(c.total.Value.Number.IntPart()) }

// GCS scores each Glasgow Coma Scale assessment.
func GCS() Scorer {
	return Scorer{Name: GCSScorer, Scores: []clinical.ScoreName{clinical.GCS}, Lookback: lookback(0, gcsMeasures...), Start: func() Tracker { return gcsTracker{} }}
}

type gcsTracker struct{}

func (t gcsTracker) Clone() Tracker { return t }

func (gcsTracker) Observe(m Moment) Assessment {
	coma := assessGCS(m)
	if len(coma.readings) == 0 {
		return Assessment{At: m.At}
	}
	score := newScore(clinical.GCS, m.At)
	var notation []string
	for i, reading := range coma.parts {
		name, letter := clinical.PartName(gcsParts[i]), "EVM"[i:i+1]
		if reading == nil {
			if coma.total == nil {
				score.Missing = append(score.Missing, name)
			}
			continue
		}
		part := clinical.Part{Name: name, Readings: clinical.Cite(m.At, reading)}
		if reading.Value.IsNumber() {
			part.Points = new(int(reading.Value.Number.IntPart()))
			notation = append(notation, letter+reading.Value.String())
		} else {
			part.Note = "not testable"
			notation, score.Missing = append(notation, letter+"NT"), append(score.Missing, name)
		}
		score.Parts = append(score.Parts, part)
	}
	score.Notation = strings.Join(notation, " ")
	if coma.total == nil {
		score.Note = "No total is given unless all three parts were tested together."
		return Assessment{At: m.At, Score: score}
	}
	score.Total, score.Complete = new(coma.points()), true
	if last := coma.readings[len(coma.readings)-1]; last.Measure == clinical.GCSTotal {
		score.Parts = append(score.Parts, clinical.Part{Name: clinical.PartName(clinical.GCSTotal), Points: score.Total, Readings: clinical.Cite(m.At, last)})
	}
	switch {
	case *score.Total <= 8:
		score.Band, score.Response = "severe", "Severe impairment (3 to 8): the airway is at risk."
	case *score.Total <= 12:
		score.Band, score.Response = "moderate", "Moderate impairment (9 to 12)."
	default:
		score.Band, score.Response = "mild", "Mild or no impairment (13 to 15)."
	}
	return Assessment{At: m.At, Score: score}
}
