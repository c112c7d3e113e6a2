package hl7

import (
	"regexp"
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

// Time is an instant, and what is known about it. The zero value means that none was sent.
type Time struct {
	time.Time
	// DayOnly times are the start of a day, month or year that was given without an hour.
	DayOnly bool
	// Uncertain times fell in an hour that the clocks repeated or skipped.
	Uncertain bool
	// Placed times had no offset of their own.
	Placed bool
}

// Date is the day as the sender wrote it, at midnight UTC.
func (t Time) Date() time.Time { return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC) }

// timeForm captures the digits, the fraction and the offset.
var timeForm = regexp.MustCompile(`^(\d{4}(?:\d\d){0,5})(\.\d{1,9})?([+-]\d{4})?$`)

// clock places a message's times.
type clock struct {
	// zone is for times with no offset: MSH-7's if it has one, else the sender's.
	zone     *time.Location
	received time.Time
}

// fastClock is how far a sender's clock may run ahead without a repeated hour being mistaken for its twin.
const fastClock = 5 * time.Minute

func (c clock) read(name string, f field) (Time, error) {
	const layout = "20060102150405"
	text := f.part(1).short()
	if text == "" {
		return Time{}, nil
	}
	malformed := func() error {
		return problem.Invalid(name, "%.40q is not a time of the form YYYYMMDDHHMMSS+ZZZZ", text)
	}
	parts := timeForm.FindStringSubmatch(text)
	if parts == nil {
		return Time{}, malformed()
	}
	digits := parts[1]
	fraction := parts[2]
	offset := parts[3]
	form := layout[:len(digits)]
	if offset != "" {
		form += "-0700"
	}
	written, err := time.ParseInLocation(form, digits+fraction+offset, time.UTC)
	if err != nil {
		return Time{}, malformed()
	}
	at := Time{Time: written, DayOnly: len(digits) <= len("20060102")}
	switch {
	case offset != "", at.DayOnly && c.zone == nil:
	case c.zone == nil:
		return Time{}, problem.Invalid(name, "the time has no offset, and no time zone is set for its sender")
	default:
		at.Time, at.Uncertain = c.place(written)
		at.Placed = true
	}
	return at, nil
}

// place finds the instant of a wall-clock time. Of two, it takes the later
// unless that is still to come; in a skipped hour it moves forward.
func (c clock) place(wall time.Time) (at time.Time, uncertain bool) {
	under := func(shift time.Duration) (time.Time, bool) {
		_, offset := wall.Add(shift).In(c.zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second).In(c.zone)
		_, actual := instant.Zone()
		return instant, actual == offset
	}
	first, firstExists := under(-24 * time.Hour)
	second, secondExists := under(24 * time.Hour)
	switch {
	case first.Equal(second), firstExists && !secondExists:
		return first, false
	case !firstExists && secondExists:
		return second, false
	case secondExists && !second.After(c.received.Add(fastClock)):
		return second, true
	default:
		return first, true
	}
}
