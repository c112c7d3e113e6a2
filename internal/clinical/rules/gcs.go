package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

const fullyConscious, highestComa = 15, 8

var (
	gcsParts    = [...]clinical.Measure{clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor}
	gcsMeasures = []clinical.Measure{clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor, clinical.GCSTotal}
)

// comaAssessment is the GCS of one moment. Parts from different times are summed only to overrule a total.
type comaAssessment struct {
	parts [len(gcsParts)]*clinical.Reading
	// total is nil when a part is not testable, or is missing and no total was reported that the others allow.
	total *clinical.Reading
	// reported is the total as it was charted, and isDisputed says that the parts cannot add up to it.
	reported    *clinical.Reading
	isDisputed  bool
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
	if !slices.ContainsFunc(m.Readings, isOfGCS) {
		return comaAssessment{}
	}
	entries := comaEntriesOf(m)
	if entries == (comaEntries{}) {
		return comaAssessment{}
	}
	if joined := entries.joined(m.earlierComa, m.At); joined.disagree() {
		entries = joined
	}
	coma := comaAssessment{parts: entries.parts(), reported: entries.reported(), isDisputed: entries.disagree()}
	for _, part := range coma.parts {
		if part != nil {
			coma.readings = append(coma.readings, part)
			coma.notTestable = coma.notTestable || !part.Value.IsNumber()
		}
	}
	hasAllParts := len(coma.readings) == len(gcsParts) && !coma.notTestable
	most := coma.mostOfParts()
	isReportedLower := coma.reported != nil && wholeValue(coma.reported) < most
	switch {
	case hasAllParts && !isReportedLower:
		coma.total = comaTotal(most, m.At)
	case coma.reported != nil && !coma.notTestable && wholeValue(coma.reported) <= most:
		coma.total = coma.reported
	}
	isSum := hasAllParts && !coma.isDisputed
	if coma.reported != nil && !isSum {
		coma.readings = append(coma.readings, coma.reported)
	}
	return coma
}

func comaTotal(points int, at time.Time) *clinical.Reading {
	return &clinical.Reading{Measure: clinical.GCSTotal, At: at, Value: clinical.Value{Number: whole(points)}, Source: clinical.Manual}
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

// mostOfParts takes each part that was not tested at its best.
func (c comaAssessment) mostOfParts() (most int) {
	for _, measure := range gcsParts {
		if part := c.tested(measure); part != nil {
			most += wholeValue(part)
		} else {
			most += bestResponse(measure)
		}
	}
	return most
}

// showsComa judges an assessment that has no total. Closed eyes prove nothing of a patient who moves with purpose.
func (c comaAssessment) showsComa() bool {
	motor := c.tested(clinical.GCSMotor)
	isReportedComa := c.reported != nil && wholeValue(c.reported) <= highestComa
	if isReportedComa && (motor == nil || c.isDisputed) {
		return true
	}
	if motor != nil {
		return wholeValue(motor) <= withdrawsFromPain
	}
	eye := c.tested(clinical.GCSEye)
	return eye != nil && wholeValue(eye) <= eyesOpenToPain
}

// atMost is the assessment with the highest total that it allows, if it has none and rules out 15.
func (c comaAssessment) atMost() comaAssessment {
	if c.total != nil || len(c.readings) == 0 {
		return c
	}
	most := c.mostOfParts()
	if c.reported != nil {
		// A total such as 6T leaves out the part that could not be tested.
		most = min(most, wholeValue(c.reported)+c.bestUntestable())
	}
	if most < fullyConscious {
		c.total = comaTotal(most, slices.MaxFunc(c.readings, compareReadings).At)
	}
	return c
}

func (c comaAssessment) bestUntestable() (best int) {
	for _, part := range c.parts {
		if part != nil && !part.Value.IsNumber() {
			best = max(best, bestResponse(part.Measure))
		}
	}
	return best
}

func (c comaAssessment) points() int { return wholeValue(c.total) }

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

// describe adds the total as it was charted.
func (c comaAssessment) describe() string {
	if c.reported == nil {
		return c.notation()
	}
	return c.notation() + ", charted as " + c.reported.Display()
}

func (c comaAssessment) note() string {
	switch {
	case c.isDisputed && c.total == nil:
		return "The total of " + c.reported.Display() + " does not agree with its parts, and is not given."
	case c.isDisputed:
		return "The total of " + c.reported.Display() + " does not agree with its parts. The lower counts."
	case c.total == nil:
		return "No total is given unless all three parts were tested together."
	default:
		return ""
	}
}

// GCS scores each Glasgow Coma Scale assessment.
func GCS(policy *Policy) Scorer {
	return Scorer{
		Name:     GCSScorer,
		Policy:   policy,
		Scores:   []clinical.ScoreName{clinical.GCS},
		Lookback: lookback(comaSpan, gcsMeasures...),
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
	score := newScore(clinical.GCS, &m)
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
	score.Note = coma.note()
	if coma.total == nil {
		return Assessment{At: m.At, Score: score}
	}
	score.Total = new(coma.points())
	score.Complete = true
	if coma.total == coma.reported {
		total := clinical.Part{Name: clinical.PartName(clinical.GCSTotal), Points: score.Total, Readings: clinical.Cite(m.At, coma.reported)}
		score.Parts = append(score.Parts, total)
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
