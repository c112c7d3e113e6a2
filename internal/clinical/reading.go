package clinical

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// Source says where a reading came from, and so whether a person vouches for it.
type Source string

// The sources. Only a Monitor's values are unverified.
const (
	Manual     Source = "manual"
	Laboratory Source = "lab"
	Monitor    Source = "monitor"
)

// LongestStreamGap tells an arterial line or a temperature probe from a cuff or a spot check, which never report this often.
const LongestStreamGap = 30 * time.Second

// Flag says why a reading is kept but not scored.
type Flag string

// The flags.
const (
	Unflagged   Flag = ""
	Implausible Flag = "implausible"
	DayOnly     Flag = "day_only"
)

// RawReading is a reading as its sender wrote it.
type RawReading struct {
	Measure string
	// Value is a number, perhaps after a comparator, or a code.
	Value string
	Unit  string
	At    time.Time
	// DayOnly says that the sender gave a date and no time.
	DayOnly bool
	// Source defaults to Manual. Only a bedside measure can come from a Monitor.
	Source Source
	// UnitImplied says that the sender goes by the API's word that a weight with no unit is in kilograms. Feeds and files do not.
	UnitImplied bool
}

// Reading is one checked observation, in its canonical unit.
type Reading struct {
	ID            uuid.UUID
	Measure       Measure
	At            time.Time
	Value         Value
	Comparator    Comparator
	ReportedValue string
	ReportedUnit  string
	Source        Source
	Flag          Flag

	// Seq is the encounter's change that stored the reading.
	Seq int64
	// Live readings may page: they were no backfill, and were the newest of their measure on arrival.
	Live bool
	// Backfill readings are history. One that is neither live nor a backfill came late.
	Backfill bool
	// RecordedAt is when Vigil stored it.
	RecordedAt time.Time
}

// MayPageAfter reports whether a reading can still call someone once its patient has been discharged. A laboratory's result
// can. So can a vital sign taken since, which says that the patient has not left.
func (r *Reading) MayPageAfter(discharge time.Time) bool {
	return r.Measure.Definition().Lab || r.At.After(discharge)
}

const maxUnitLength = 64

// Normalize checks a raw reading and converts it. An implausible value is no error: it is kept and flagged.
func Normalize(raw RawReading) (Reading, error) { return InUse().Normalize(raw) }

// Normalize goes by this catalogue, whichever is in use.
func (c *Catalogue) Normalize(raw RawReading) (Reading, error) {
	definition, err := c.Parse(raw.Measure)
	if err != nil {
		return Reading{}, err
	}
	if len(raw.Unit) > maxUnitLength {
		return Reading{}, problem.Invalid("unit", "a unit has at most %d characters", maxUnitLength)
	}
	reading := Reading{
		Measure:       definition.Measure,
		At:            raw.At.UTC().Truncate(time.Microsecond), // what Postgres keeps
		ReportedValue: strings.TrimSpace(raw.Value),
		ReportedUnit:  strings.TrimSpace(raw.Unit),
	}
	if reading.Source, err = definition.source(raw.Source); err != nil {
		return Reading{}, err
	}
	if raw.DayOnly {
		reading.Flag = DayOnly
	}
	if reading.Value.Code, err = definition.ParseCode(reading.ReportedValue); err != nil {
		return Reading{}, err
	}
	if !reading.Value.IsNumber() {
		return reading, nil
	}

	comparator, digits := cutComparator(reading.ReportedValue)
	number, err := ParseNumber(digits)
	if err != nil {
		return Reading{}, err
	}
	unit, err := definition.ParseUnit(reading.ReportedUnit)
	if err != nil {
		return Reading{}, err
	}
	if !raw.UnitImplied && definition.isInDoubt(reading.ReportedUnit) {
		return Reading{}, definition.lacksUnit()
	}
	reading.Comparator = comparator
	reading.Value.Number = definition.ToCanonical(number, unit)
	if !definition.plausible(reading.Value.Number) {
		reading.Flag = Implausible
	}
	return reading, nil
}

func (d *Definition) source(stated Source) (Source, error) {
	switch {
	case stated != "" && stated != Manual && stated != Laboratory && stated != Monitor:
		return "", problem.Invalid("source", "unknown source %.40q: use manual, lab or monitor", stated)
	case d.Lab && stated != Manual:
		return Laboratory, nil
	case stated == "", stated == Monitor && d.judgedByAPerson():
		return Manual, nil
	default:
		return stated, nil
	}
}

// judgedByAPerson measures are a person's word, whichever device passes them on.
func (d *Definition) judgedByAPerson() bool {
	return d.Kind == ConsciousnessLevel || d.Unit == Points || d.Measure == CapillaryRefill || d.Measure == RespiratoryDistress
}

func (d *Definition) plausible(number decimal.Decimal) bool {
	return Compare(number, d.Min) >= 0 && Compare(number, d.Max) <= 0 && (!d.IsOfGCS() || number.IsInteger())
}

// FlagInvertedPressures flags each diastolic pressure that is not below a systolic of the same time.
func FlagInvertedPressures(readings []Reading) {
	lowestSystolic := map[time.Time]decimal.Decimal{}
	for i := range readings {
		if r := &readings[i]; r.Measure == SystolicBP && r.Scorable() && r.Value.IsNumber() {
			if lowest, seen := lowestSystolic[r.At]; !seen || r.Value.Number.LessThan(lowest) {
				lowestSystolic[r.At] = r.Value.Number
			}
		}
	}
	for i := range readings {
		if r := &readings[i]; r.Measure == DiastolicBP && r.Value.IsNumber() {
			if systolic, seen := lowestSystolic[r.At]; seen && r.Value.Number.GreaterThanOrEqual(systolic) {
				r.Flag = Implausible
			}
		}
	}
}

// Verified reports whether a person or a laboratory stands behind the value.
func (r *Reading) Verified() bool { return r.Source != Monitor }

var lightestAdult = Number("20")

// IsAdultWeight is false of a weight that is plausible only in a child, and so must not set an adult's doses.
func (r *Reading) IsAdultWeight() bool { return r.Amount().GreaterThanOrEqual(lightestAdult) }

// IsDose reports whether the value is a drug's rate.
func (r *Reading) IsDose() bool {
	unit := r.Unit()
	return unit == MicrogramPerKilogramMinute || unit == UnitPerMinute
}

// Unit is the canonical unit of the value; a code has none.
func (r *Reading) Unit() Unit {
	if !r.Value.IsNumber() {
		return ""
	}
	return r.Measure.Definition().Unit
}

// Scorable reports whether the rules may use the reading. A bound that admits
// a healthy value, such as lactate "<5", proves neither illness nor health.
func (r *Reading) Scorable() bool {
	switch {
	case r.Flag != Unflagged:
		return false
	case r.Measure == CapillaryRefill && r.Charted() <= 2:
		return r.Comparator != GreaterThan && r.Comparator != AtLeast // "under 2" is how a normal one is charted
	case r.Comparator == Exactly:
		return true
	}
	typical := r.Measure.Definition().typical
	switch {
	case typical == nil:
		return true
	case r.Comparator == LessThan, r.Comparator == AtMost:
		return r.Value.Number.LessThanOrEqual(*typical)
	default:
		return r.Value.Number.GreaterThanOrEqual(*typical)
	}
}

// Amount is the number to score: for a bound, the least extreme value that it allows.
func (r *Reading) Amount() decimal.Decimal { return r.Comparator.nudge(r.Value.Number) }

// tabulatedUnits are those in which rules are published, besides the canonical ones.
var tabulatedUnits = []Unit{MicromolePerLitre, MilligramPerDecilitre, Kilopascal}

// AsReported is Amount in the sender's unit, if rules have a column for that, and otherwise in the canonical one.
func (r *Reading) AsReported() (decimal.Decimal, Unit) {
	definition := r.Measure.Definition()
	_, digits := cutComparator(r.ReportedValue)
	number, numberErr := ParseNumber(digits)
	unit, unitErr := definition.ParseUnit(r.ReportedUnit)
	if numberErr != nil || unitErr != nil || !slices.Contains(tabulatedUnits, unit) {
		return r.Amount(), definition.Unit
	}
	return r.Comparator.nudge(number), unit
}

var hair = decimal.New(1, -convertedPlaces)

func (c Comparator) nudge(bound decimal.Decimal) decimal.Decimal {
	switch c {
	case LessThan:
		return bound.Sub(hair)
	case GreaterThan:
		return bound.Add(hair)
	default:
		return bound
	}
}

// conceivable are ranges that a dying patient can reach, though a slip of the finger is likelier.
var conceivable = map[Measure]struct{ least, most decimal.Decimal }{
	HeartRate:       {Number("0"), Number("340")},
	RespiratoryRate: {Number("0"), Number("140")},
	SpO2:            {Number("10"), Number("100")},
	SystolicBP:      {Number("0"), Number("340")},
	Temperature:     {Number("13"), Number("47")},
}

// MayBeTrue reports whether an implausible value must be acted on until it is checked.
// A laboratory's always must, since it was measured and not typed.
func (r *Reading) MayBeTrue() bool {
	if r.Measure.Definition().Lab {
		return true
	}
	span, isVitalSign := conceivable[r.Measure]
	return isVitalSign && r.Value.Number.GreaterThanOrEqual(span.least) && r.Value.Number.LessThanOrEqual(span.most)
}

// AssumedUnit is the unit that Vigil took a number to be in, if another was as likely.
func (r *Reading) AssumedUnit() Unit {
	if !r.Measure.Definition().isInDoubt(r.ReportedUnit) {
		return ""
	}
	return r.Unit()
}

// ForRules is the reading as the rules may use it, or nil.
func (r *Reading) ForRules() *Reading {
	if r.Scorable() {
		return r
	}
	definition := r.Measure.Definition()
	switch {
	case r.Flag != Implausible || r.Source != Manual || definition.Lab:
		return nil
	case definition.Kind == GCSPart && r.Value.Number.IsZero():
		// That is how many charts mark a part that could not be tested.
		return r.recoded(NotTestable)
	case r.MayBeTrue():
		// A pressure of 0 that a person has charted is not scored, but the normal one before it must not go on standing in.
		return r.recoded(Unconfirmed)
	default:
		return nil
	}
}

func (r *Reading) recoded(code Code) *Reading {
	recoded := *r
	recoded.Value = Value{Code: code}
	recoded.Comparator = ""
	return &recoded
}
