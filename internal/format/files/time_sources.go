package files

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// timeSource is a column, or a date beside a time, from which a row's time can be read.
type timeSource struct {
	// Either may be absent.
	date, clock int
	rank        timeRank
	// borrowsDate says that the date is that of a later time, such as a form's stamp.
	borrowsDate bool
	// isUnlikely says that the column seems to hold no times, whatever its name.
	isUnlikely bool
	style      timeStyle
}

func (t *tableReader) chooseClocks() {
	paired := map[int]bool{}
	for _, column := range t.timeColumns {
		if column.isDate {
			continue
		}
		source := t.newTimeSource(column)
		source.clock = column.index
		if date, found := t.dateFor(column); found {
			source.date = date.index
			source.borrowsDate = !date.isDate
			source.isUnlikely = false
			if date.isDate && (date.event == column.event || date.event == "" || column.event == "") {
				source.rank = min(column.rank, date.rank)
				paired[date.index] = true
			}
		}
		t.clocks = append(t.clocks, source)
	}
	for _, column := range t.timeColumns {
		if column.isDate && !paired[column.index] {
			source := t.newTimeSource(column)
			source.date = column.index
			t.clocks = append(t.clocks, source)
		}
	}
	slices.SortStableFunc(t.clocks, func(a, b timeSource) int { return cmp.Compare(a.order(), b.order()) })
	if len(t.clocks) == 0 {
		t.clocks = append(t.clocks, t.newTimeSource(timeColumn{}))
	}
	t.times = &t.clocks[0].style
	t.noteClock()
}

func (s *timeSource) order() timeRank {
	if s.isUnlikely {
		return s.rank + rankEntered
	}
	return s.rank
}

func (t *tableReader) newTimeSource(column timeColumn) timeSource {
	_, unit := t.profile.anchor()
	source := timeSource{
		date: absent, clock: absent, rank: column.rank,
		isUnlikely: column.content == holdsOther && column.rank != rankNamed && unit == 0,
		style:      timeStyle{stated: t.profile.Time.DateOrder, zone: t.profile.Time.Zone.Location, from1904: t.table.from1904, note: t.note},
	}
	if column.inUTC {
		source.style.zone = time.UTC
	}
	return source
}

// dateFor finds the date of the same event or, for a column that has no dates of its own, the best that there is.
func (t *tableReader) dateFor(clock timeColumn) (timeColumn, bool) {
	for _, fits := range []func(timeColumn) bool{
		func(c timeColumn) bool { return c.isDate && c.event == clock.event },
		func(c timeColumn) bool { return c.isDate && clock.content != holdsDates },
		func(c timeColumn) bool { return c.content == holdsDates && clock.content == holdsClocks },
	} {
		if found := slices.IndexFunc(t.timeColumns, fits); found >= 0 {
			return t.timeColumns[found], true
		}
	}
	return timeColumn{}, false
}

func (t *tableReader) noteClock() {
	best := &t.clocks[0]
	if best.rank == rankNamed {
		return
	}
	var all []int
	for _, column := range t.timeColumns {
		all = append(all, column.index)
	}
	t.noteChoice("time", best.columns(), all)
	if best.borrowsDate {
		t.note(fmt.Sprintf("%s has only times of day, so the dates are taken from %s", t.quoted([]int{best.clock}), t.quoted([]int{best.date})))
	}
	if best.rank == rankEntered {
		t.note(fmt.Sprintf("no column says when a value was observed, so %s stands for that", t.quoted(best.columns())))
	}
}

func (s *timeSource) columns() []int {
	return slices.DeleteFunc([]int{s.date, s.clock}, func(index int) bool { return index == absent })
}

func (s *timeSource) observe(r row) {
	s.style.observe(r.filled(s.date))
	s.style.observe(r.filled(s.clock))
}

func (s *timeSource) isFilled(r row) bool {
	return r.filled(s.clock) != "" || !s.borrowsDate && r.filled(s.date) != ""
}

func (s *timeSource) written(r row) string { return trim(r.filled(s.date) + " " + r.filled(s.clock)) }

func (s *timeSource) read(r row) (moment, error) {
	when, err := s.style.parse(r.filled(s.date), r.filled(s.clock))
	if err != nil || !s.borrowsDate {
		return when, err
	}
	// A round of 23:50 may be submitted at 00:10. A smaller lead is more likely a difference of zones, or a time rounded up.
	const longestLead = 12 * time.Hour
	stamp, err := s.style.parse("", r.filled(s.date))
	if err == nil && !stamp.dayOnly && when.at.Sub(stamp.at) > longestLead {
		date, _ := cutClock(r.filled(s.date))
		day, _ := s.style.parseDate(date, firstReadingSerial) // as it just was
		return s.style.parse(day.AddDate(0, 0, -1).Format(time.DateOnly), r.filled(s.clock))
	}
	return when, nil
}

// clockFor finds the best source that the row fills.
func (t *tableReader) clockFor(r row) int {
	for i := range t.clocks {
		if t.clocks[i].isFilled(r) {
			return i
		}
	}
	return 0
}

func (t *tableReader) timeOf(r row) (moment, error) {
	chosen := t.clockFor(r)
	source := &t.clocks[chosen]
	anchor, unit := t.profile.anchor()
	switch {
	case t.profile.isAtAnchor():
		return moment{at: anchor}, nil
	case unit != 0:
		t.noteFallback(source)
		return offsetFrom(anchor, unit, r.cell(source.clock))
	}
	when, err := source.read(r)
	for i := chosen + 1; i < len(t.clocks) && err == nil && when.dayOnly; i++ {
		if timed, isOnDay := t.clocks[i].readOn(r, when.at); isOnDay {
			source = &t.clocks[i]
			when = timed
		}
	}
	t.noteFallback(source)
	when.dayOnly = when.dayOnly || clinical.Flag(t.field(r, flagRole)) == clinical.DayOnly
	return when, err
}

// readOn gives the source's time, if that has a time of day and falls on a day.
func (s *timeSource) readOn(r row, day time.Time) (moment, bool) {
	when, err := s.read(r)
	if err != nil || when.dayOnly {
		return when, false
	}
	local := when.at
	if s.style.zone != nil {
		local = local.In(s.style.zone)
	}
	return when, local.Format(time.DateOnly) == day.Format(time.DateOnly)
}

func (t *tableReader) noteFallback(used *timeSource) {
	if best := &t.clocks[0]; used != best && used.rank != rankNamed {
		t.note(fmt.Sprintf("the row has no time in %s, so that in %s is taken", t.quoted(best.columns()), t.quoted(used.columns())))
	}
}
