package facility

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

const clockLayout = "15:04"

// Trigger is a frequency of report, or a discharge.
type Trigger string

// The triggers. Adhoc is a frequency only: such a report uses the plan for OnDischarge.
const (
	OnDischarge Trigger = "Discharge"
	Daily       Trigger = "Daily"
	Weekly      Trigger = "Weekly"
	Monthly     Trigger = "Monthly"
	Adhoc       Trigger = "Adhoc"
)

// Period runs from local midnight to a second before the next period.
type Period struct {
	Frequency  Trigger
	Measures   []string
	Start, End time.Time
}

// startOfDay is 01:00 where the clocks skip midnight, and the first midnight where they repeat it.
func startOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	wanted := time.Date(year, month, day, 12, 0, 0, 0, zone).Day()
	start := time.Date(year, month, day, 0, 0, 0, 0, zone).Add(-time.Hour)
	for start.Day() != wanted {
		start = start.Add(30 * time.Minute)
	}
	return start.UTC()
}

// PeriodsStarting lists those that begin on the facility's calendar day at a time.
func (f *Facility) PeriodsStarting(at time.Time) []Period {
	zone := f.Zone()
	local := at.In(zone)
	year, month, day := local.Date()
	period := func(frequency Trigger, measures []string, months time.Month, days int) Period {
		next := startOfDay(year, month+months, day+days, zone)
		return Period{Frequency: frequency, Measures: measures, Start: startOfDay(year, month, day, zone), End: next.Add(-time.Second)}
	}
	var periods []Period
	if len(f.Measures.Daily) > 0 {
		periods = append(periods, period(Daily, f.Measures.Daily, 0, 1))
	}
	if len(f.Measures.Weekly) > 0 && local.Weekday() == time.Sunday {
		periods = append(periods, period(Weekly, f.Measures.Weekly, 0, 7))
	}
	if len(f.Measures.Monthly) > 0 && day == 1 {
		periods = append(periods, period(Monthly, f.Measures.Monthly, 1, 0))
	}
	return periods
}

// PeriodsBegun lists those that began after a time, as far back as the longest period.
func (f *Facility) PeriodsBegun(after, now time.Time) (periods []Period) {
	const longestPeriod = 32
	now = now.In(f.Zone())
	for back := range longestPeriod {
		periods = append(periods, f.PeriodsStarting(now.AddDate(0, 0, -back))...)
	}
	return slices.DeleteFunc(periods, func(period Period) bool { return !period.Start.After(after) })
}

// NextOpening is the first time, from one on, at which the server may be asked.
func (f *Facility) NextOpening(from time.Time) time.Time {
	if f.FHIR.Earliest == "" {
		return from
	}
	// Validate has checked both.
	earliest, _ := time.Parse(clockLayout, f.FHIR.Earliest)
	latest, _ := time.Parse(clockLayout, f.FHIR.Latest)
	minuteOf := func(at time.Time) int { return at.Hour()*60 + at.Minute() }
	since := func(at time.Time) int { return (minuteOf(at) - minuteOf(earliest) + 24*60) % (24 * 60) }
	// Stepping by the minute is right on the days that the clocks change.
	zone := f.Zone()
	for since(from.In(zone)) >= since(latest) {
		from = from.Truncate(time.Minute).Add(time.Minute)
	}
	return from
}

// Span reads an ad-hoc report's period, from dates in the facility's zone or from times. It ends no later than now.
func (f *Facility) Span(start, end string, now time.Time) (from, through time.Time, err error) {
	from, err = f.parseBound("start", start, 0, 0)
	if err != nil {
		return time.Time{}, time.Time{}, err
	}
	// A date that ends the period is included, up to its last second.
	through, err = f.parseBound("end", end, 1, -time.Second)
	if err != nil {
		return time.Time{}, time.Time{}, err
	}
	if through.After(now) {
		through = now.Truncate(time.Second)
	}
	return from, through, nil
}

// parseBound takes a time as it is. A date is the start of that day, moved by so many days and an offset.
func (f *Facility) parseBound(field, text string, days int, offset time.Duration) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return startOfDay(date.Year(), date.Month(), date.Day()+days, f.Zone()).Add(offset), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, problem.Invalid(field, "%.40q is neither a date, such as 2026-03-01, nor a time with its offset", text)
	}
	return at.UTC().Truncate(time.Second), nil
}
