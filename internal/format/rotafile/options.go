package rotafile

import (
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/problem"
)

// Commas says how to read "Smith, John".
type Commas string

// The ways.
const (
	SurnameFirst   Commas = "surname-first"
	SeparatePeople Commas = "separate"
)

// Options supply what a file leaves unsaid.
type Options struct {
	Role      string          `json:"role,omitempty" maxLength:"200" doc:"For shifts that name none."`
	Ward      string          `json:"ward,omitempty" maxLength:"100" doc:"For shifts that name none. Without it or a title that has one, every ward."`
	Hours     string          `json:"hours,omitempty" maxLength:"50" example:"08:00-08:00" doc:"For shifts that have none."`
	Means     []string        `json:"means,omitempty" maxItems:"500" doc:"What the file's own words mean, each as in N=20:00-08:00, SpR=registrar, AL=Ana Lee or SHO=ignore."`
	Month     string          `json:"month,omitempty" example:"2027-03" doc:"For dates that have no month, or no year."`
	DateOrder files.DateOrder `json:"date_order,omitempty" enum:"day-first,month-first"`
	Commas    Commas          `json:"commas,omitempty" enum:"surname-first,separate" doc:"Whether Smith, John is one person or two."`
	Encoding  string          `json:"encoding,omitempty" doc:"Of text that has no byte-order mark."`
	Sheet     string          `json:"sheet,omitempty" doc:"Without one, all that are not hidden."`
	From      string          `json:"from,omitempty" format:"date" doc:"The first day to take and to replace. Defaults to the file's."`
	To        string          `json:"to,omitempty" format:"date" doc:"The last."`
}

// settings are the options, checked.
type settings struct {
	given           label
	month, from, to time.Time
	dateOrder       files.DateOrder
	commas          Commas
	encoding        files.Encoding
	sheet           string
}

func (r *reader) apply(options Options) error {
	r.settings = settings{dateOrder: options.DateOrder, commas: options.Commas, sheet: strings.TrimSpace(options.Sheet)}
	for _, line := range options.Means {
		word, meaning, isPair := strings.Cut(line, "=")
		if !isPair || keyOf(word) == "" {
			return problem.Invalid("means", "%.40q is not a word and its meaning, such as N=20:00-08:00", line)
		}
		r.words.stated[keyOf(word)] = strings.TrimSpace(meaning)
	}
	if options.Encoding != "" {
		if err := r.encoding.UnmarshalText([]byte(options.Encoding)); err != nil {
			return problem.Invalid("encoding", "%v", err)
		}
	}
	if err := r.applyDays(options); err != nil {
		return err
	}
	role := r.words.describe(options.Role)
	if options.Role != "" && (role.role == "" || role.fault != nil) {
		return problem.Invalid("role", "no step of the policy pages %q; its roles are %q", options.Role, r.hospital.Roles)
	}
	ward := r.words.describe(options.Ward)
	if options.Ward != "" && (!ward.hasWard || ward.fault != nil) {
		return problem.Invalid("ward", "%v", noSuchWard(options.Ward))
	}
	times := r.words.describe(options.Hours)
	if options.Hours != "" && (times.hours == nil || times.fault != nil) {
		return problem.Invalid("hours", "%q is not a start and an end on the 24-hour clock, such as 20:00-08:00", options.Hours)
	}
	r.given = label{role: role.role, ward: ward.ward, hasWard: ward.hasWard, hours: times.hours}
	return nil
}

func (r *reader) applyDays(options Options) error {
	for _, option := range []struct {
		name, text, layout string
		into               *time.Time
	}{
		{"month", options.Month, "2006-01", &r.month}, {"from", options.From, time.DateOnly, &r.from}, {"to", options.To, time.DateOnly, &r.to},
	} {
		if option.text == "" {
			continue
		}
		parsed, err := time.Parse(option.layout, option.text)
		if err != nil {
			return problem.Invalid(option.name, "%.20q is not written as %s is", option.text, r.hospital.Now.Format(option.layout))
		}
		*option.into = parsed
	}
	if !r.to.IsZero() && r.to.Before(r.from) {
		return problem.Invalid("to", "is before from")
	}
	return nil
}
