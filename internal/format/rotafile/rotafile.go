// Package rotafile reads the spreadsheets and calendars in which rotas are kept. It guesses nothing that could page the wrong person:
// what can be read in two ways is refused, with its cell.
package rotafile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	// MaxBytes leaves room for a file in base64 within one request.
	MaxBytes  = 4 << 20
	maxShifts = 20_000
	// mostSaid bounds the problems, and the notes, that one reading reports.
	mostSaid = 20
	// longestShift is beyond any real one, so more is a mistyped date.
	longestShift = 32 * day
	day          = 24 * time.Hour
)

var errTooManyShifts = problem.TooLarge("file", "it has over %d shifts: split it, or give from and to", maxShifts)

// Hospital is what a file's words can refer to.
type Hospital struct {
	Roles []escalation.Role
	// Wards gives the name of a ward for each of its spellings.
	Wards     map[string]string
	Zone      func(ward string) *time.Location
	HasPerson func(name string) bool
	Now       time.Time
}

// Post is a role, on one ward or on all.
type Post struct {
	Role escalation.Role
	Ward string
}

// Person is as the file has them.
type Person struct{ Name, Email, Phone string }

// Shift is one person's turn at a post.
type Shift struct {
	Post
	Person   Person
	From, To time.Time
	// Place is the cell or the event that gave it.
	Place string
	// Event names a calendar's event and occurrence.
	Event string
}

// Span includes its start and not its end.
type Span struct{ From, To time.Time }

// Has reports whether a time is within it.
func (s Span) Has(at time.Time) bool { return !at.Before(s.From) && at.Before(s.To) }

// Rota is what a file says.
type Rota struct {
	Shifts []Shift
	// Covers are the days for which it gives all of a post's shifts, even if that is none.
	Covers map[Post][]Span
	// Notes say what was assumed, or not read.
	Notes []string

	// events are those of which it gives every occurrence within the window, and single occurrences.
	events map[string]bool
	window Span
}

// Earliest is the start of the first shift on which the file can have a say.
func (r *Rota) Earliest(now time.Time) time.Time {
	starts := []time.Time{cmp.Or(r.window.From, now)}
	for _, shift := range r.Shifts {
		starts = append(starts, shift.From)
	}
	for _, spans := range r.Covers {
		for _, span := range spans {
			starts = append(starts, span.From)
		}
	}
	return slices.MinFunc(starts, time.Time.Compare)
}

// Restates reports whether the file has the last word on a shift that a calendar's event once gave.
func (r *Rota) Restates(event string, start time.Time) bool {
	uid, _, _ := strings.Cut(event, occurrenceMark)
	return event != "" && r.window.Has(start) && (r.events[uid] || r.events[event])
}

type reader struct {
	Rota
	hospital Hospital
	settings
	words *vocabulary
	// hasSheetsByWard makes a sheet that names no ward doubtful.
	hasSheetsByWard bool
	// problems has one place for each cause, since an unknown code may be in every row.
	problems []string
	causes   map[string]bool
}

// Read gives a file's shifts only if it can read them all. Otherwise it says where it could not, and why.
func Read(ctx context.Context, raw []byte, options Options, hospital Hospital) (*Rota, error) {
	if len(raw) > MaxBytes {
		return nil, problem.TooLarge("file", "it is over the limit of %d MiB", MaxBytes>>20)
	}
	r := &reader{hospital: hospital, words: newVocabulary(hospital), causes: map[string]bool{}}
	r.Covers = map[Post][]Span{}
	if err := r.apply(options); err != nil {
		return nil, err
	}
	if err := r.read(ctx, raw); err != nil {
		return nil, err
	}
	if len(r.problems) > 0 {
		return nil, problem.Invalid("file", "%s", strings.Join(r.problems, "\n"))
	}
	return &r.Rota, nil
}

func (r *reader) read(ctx context.Context, raw []byte) error {
	if bytes.HasPrefix(raw, []byte("PK\x03\x04")) {
		sheets, err := r.readWorkbook(raw)
		if err != nil {
			return err
		}
		return r.readSheets(ctx, sheets)
	}
	text, err := r.decode(raw)
	if err != nil {
		return err
	}
	if calendarStart.Match(text) {
		return r.readCalendar(ctx, bytes.TrimSpace(text))
	}
	only, err := readDelimited(text)
	if err != nil {
		return err
	}
	return r.readSheets(ctx, []*sheet{only})
}

func (r *reader) decode(raw []byte) ([]byte, error) {
	if bytes.HasPrefix(raw, []byte("\xd0\xcf\x11\xe0")) {
		return nil, problem.Invalid("file", "this is an .xls workbook, or one with a password: save it as .xlsx without one, or as CSV")
	}
	text, err := r.encoding.Decode(raw)
	switch {
	case err != nil:
		return nil, problem.Invalid("file", "it cannot be decoded: %v", err)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, problem.Invalid("file", "it is empty")
	case bytes.IndexByte(text, 0) >= 0, bytes.HasPrefix(text, []byte("%PDF")), bytes.HasPrefix(text, []byte("<")):
		return nil, problem.Invalid("file", "this is not .xlsx, CSV or iCalendar. If it is text in UTF-16, give the encoding utf-16le")
	case bytes.ContainsRune(text, utf8.RuneError):
		line := bytes.Count(text[:bytes.IndexRune(text, utf8.RuneError)], []byte("\n")) + 1
		return nil, problem.Invalid("file", "line %d is not UTF-8, so a name would be misspelt: give the encoding, such as windows-1252, or save it as CSV UTF-8", line)
	default:
		return text, nil
	}
}

func (r *reader) refuse(place string, cause error) {
	if r.causes[cause.Error()] || len(r.problems) == mostSaid {
		return
	}
	r.causes[cause.Error()] = true
	r.problems = append(r.problems, place+": "+cause.Error())
}

func (r *reader) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(r.Notes) < mostSaid && !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// add keeps a shift that starts within the days that were asked for.
func (r *reader) add(shift Shift) {
	switch length := shift.To.Sub(shift.From); {
	case !r.within(shift.Ward, Span{shift.From, shift.From.Add(time.Second)}).Has(shift.From):
	case length <= 0:
		r.refuse(shift.Place, errors.New("the shift does not end after it starts"))
	case length > longestShift:
		r.refuse(shift.Place, fmt.Errorf("the shift lasts over %d days: check its dates", longestShift/day))
	case len(r.Shifts) <= maxShifts:
		r.Shifts = append(r.Shifts, shift)
	}
}

// within cuts a span to the days that were asked for.
func (r *reader) within(ward string, span Span) Span {
	asked := r.stretched(ward, span)
	if asked.From.After(span.From) {
		span.From = asked.From
	}
	if asked.To.Before(span.To) {
		span.To = asked.To
	}
	return span
}

// stretched moves a span's ends to any that were asked for.
func (r *reader) stretched(ward string, span Span) Span {
	zone := r.hospital.Zone(ward)
	if !r.from.IsZero() {
		span.From = at(r.from, 0, zone)
	}
	if !r.to.IsZero() {
		span.To = at(r.to, minutesInDay, zone)
	}
	return span
}

// cover records that the file gives all of a post's shifts that start on some days.
func (r *reader) cover(post Post, first, last time.Time) {
	zone := r.hospital.Zone(post.Ward)
	r.Covers[post] = append(r.Covers[post], r.stretched(post.Ward, Span{at(first, 0, zone), at(last, minutesInDay, zone)}))
}

// checkSize stops work on a file that is already too large, or that nobody waits for.
func (r *reader) checkSize(ctx context.Context) error {
	if len(r.Shifts) > maxShifts {
		return errTooManyShifts
	}
	return ctx.Err()
}
