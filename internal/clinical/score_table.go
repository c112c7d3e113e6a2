package clinical

import "math"

// ScoreTable is an early warning score as data: points for each parameter, and levels for their total.
type ScoreTable struct {
	// Name is also the name of the rule under which the score raises alerts.
	Name       ScoreName
	Label      string
	For        Population
	Parameters []Parameter
	// RedAt is the points at which one parameter is red.
	RedAt int
	// Levels are mildest first. Every one that applies has its say.
	Levels []Level
	// SepsisSignAt is the total from which a primary score is a sign of sepsis.
	SepsisSignAt int
	// Own is true of a hospital's table. One that is Retired has left the policy, and is kept for the scores that it gave.
	Own, Retired bool
}

// NeverRed is the RedAt of a table in which no one parameter is singled out.
const NeverRed = math.MaxInt8

// sepsisSignAt is NEWS2's, which Vigil applies to the other national scores too.
const sepsisSignAt = 5

// Parameter is one line of a paper chart.
type Parameter struct {
	// Measure names it. OnOxygen and ACVPU can also be given by other measures, which then need rows.
	Measure Measure
	// Rows are tried in order. A parameter with none adds no points, and a set is complete without it.
	Rows []Row
}

// Row gives the points for one measure's numbers, or for some of its codes.
type Row struct {
	// Measure defaults to the parameter's.
	Measure Measure
	When    Condition
	Bands   Bands
	Codes   map[Code]int
	// Needs is the measure without which these points are only a lower bound.
	Needs Measure
	// Value gives the number that the bands are for. Nil is the value as it is charted.
	Value func(*Reading) float64

	// edges are those of bands that have a Value of their own.
	edges []float64
}

// Edges are the canonical values from which each band's points are given, once a reading has been rounded.
func (r *Row) Edges(measure Measure) []float64 {
	if r.edges != nil {
		return r.edges
	}
	edges := make([]float64, len(r.Bands))
	for i, band := range r.Bands {
		edges[i] = band.From - math.Pow10(-int(chartPlaces(measure)))/2
	}
	return edges
}

// Bands are in rising order, so there can be no gap between them.
type Bands []Band

// Band gives points to the values from its own lowest up to the next band's.
type Band struct {
	From   float64
	Points int
}

// Level is what a score asks of the ward from some total on.
type Level struct {
	From int
	When Condition
	// OfRed is true if When is about one parameter's being red.
	OfRed bool
	// Risk is empty on a level that raises the response and leaves the published risk as it is.
	Risk     Risk
	Severity Severity
	Interval Interval
	// Because names what the total does not show.
	Because  string
	Response string
}

// Interval names a time between sets of observations, as the policy's rounds.intervals does.
type Interval string

// The intervals that belong to no one score.
const (
	AfterAdmission Interval = "after_admission"
	// WhenUnscored is the longest wait after a set that could not be scored in full.
	WhenUnscored Interval = "unscored"
	WhenUrgent   Interval = "medium"
	WhenCritical Interval = "high"
)

// NationalTable is the built-in score for a population.
func NationalTable(population Population) *ScoreTable {
	switch population {
	case Children:
		return &pewsTable
	case MaternityPatients:
		return &maternityTable
	default:
		return &news2Table
	}
}

// Rule is the one under which the score raises alerts.
func (t *ScoreTable) Rule() Rule { return Rule(t.Name) }

// DriftRule is the one under which a rise in the score raises alerts.
func (t *ScoreTable) DriftRule() Rule { return Rule(t.Name) + "_drift" }

// Parameter is nil if the score does not use the measure.
func (t *ScoreTable) Parameter(measure Measure) *Parameter {
	for i := range t.Parameters {
		if t.Parameters[i].Measure == measure {
			return &t.Parameters[i]
		}
	}
	return nil
}

// Verdict is what all the levels that apply to a total come to.
type Verdict struct {
	Risk      Risk
	Severity  Severity
	Intervals []Interval
	Because   string
	Response  string
}

// Judge takes the risk from the last level that names one, and the response from the last of the most severe.
func (t *ScoreTable) Judge(total int, situation Situation) Verdict {
	var verdict Verdict
	for i := range t.Levels {
		level := &t.Levels[i]
		if total < level.From || !level.When.Holds(situation) {
			continue
		}
		if level.Interval != "" {
			verdict.Intervals = append(verdict.Intervals, level.Interval)
		}
		if level.Risk != "" {
			verdict.Risk = level.Risk
		}
		if !verdict.Severity.Above(level.Severity) {
			verdict.Severity = level.Severity
			verdict.Because = level.Because
			verdict.Response = level.Response
		}
	}
	return verdict
}

// Row finds the row for a measure in a situation and, unless it is empty, for a code. It is nil if there is none.
func (p *Parameter) Row(measure Measure, code Code, situation Situation) *Row {
	for i := range p.Rows {
		row := &p.Rows[i]
		isForMeasure := row.Measure == measure || row.Measure == "" && p.Measure == measure
		if isForMeasure && (code == "" || row.has(code)) && row.When.Holds(situation) {
			return row
		}
	}
	return nil
}

func (r *Row) has(code Code) bool {
	_, found := r.Codes[code]
	return found
}

// Points are 0 for a reading that no row scores.
func (p *Parameter) Points(reading *Reading, situation Situation) int {
	row := p.Row(reading.Measure, reading.Value.Code, situation)
	switch {
	case row == nil:
		return 0
	case reading.Value.IsNumber() && row.Value != nil:
		return row.Bands.points(row.Value(reading))
	case reading.Value.IsNumber():
		return row.Bands.points(reading.Charted())
	default:
		return row.Codes[reading.Value.Code]
	}
}

func (b Bands) points(value float64) int {
	points := b[0].Points
	for _, band := range b {
		if value >= band.From {
			points = band.Points
		}
	}
	return points
}

// chartPlaces are the decimal places that a paper chart shows of a measure.
func chartPlaces(measure Measure) int32 {
	switch measure {
	case Temperature:
		return 1
	case OxygenFlow, FiO2:
		return 2
	default:
		return 0
	}
}

// Charted is the value as a paper chart would show it. It is rounded half up in
// decimal, so the float that results is exactly the one that a table's literal gives.
func (r *Reading) Charted() float64 {
	places := chartPlaces(r.Measure)
	steps, isExact := roundToSteps(r.Value.Number, places)
	if r.Comparator == LessThan && isExact {
		steps--
	}
	if r.Comparator == GreaterThan && isExact {
		steps++
	}
	return float64(steps) / math.Pow10(int(places))
}

// PagingLevels are those that the total alone makes urgent or worse, mildest first. A hospital's table may have none.
func (t *ScoreTable) PagingLevels() (edges []Level) {
	for _, level := range t.Levels {
		if level.When == nil && level.Severity.Above(Warning) {
			edges = append(edges, level)
		}
	}
	return edges
}
