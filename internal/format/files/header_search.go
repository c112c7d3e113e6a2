package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// headerWithin is how many rows, blank ones apart, are searched for the header.
const headerWithin = 50

// completeHeader is the rank of a header that has all that a table needs.
const completeHeader = 3

// maxColumns keeps the search for a header quick.
const maxColumns = 2000

// candidate is the row most like a header. Its layout is nil if there are no rows, or one is too wide.
type candidate struct {
	*layout
	profile                        *Profile
	index, line                    int
	hasPatient, hasTime, hasValues bool
	isTooWide                      bool
}

func (t *table) findHeader(profile *Profile) (best candidate) {
	searched := headerWithin
	if t.keys != "" {
		searched = 1
	}
	index := 0
	for r := range t.rows {
		if len(r.cells) > maxColumns {
			return candidate{line: r.line, isTooWide: true}
		}
		found := candidateOf(r.cells, profile)
		found.index = index
		found.line = r.line
		if found.outranks(best) {
			best = found
		}
		index++
		if best.rank() == completeHeader || index == searched {
			break
		}
	}
	return best
}

func candidateOf(header []string, profile *Profile) candidate {
	profile = profile.forHeader(header)
	l := parseHeader(header, profile)
	if profile.isOfOutcomes {
		hasPatient := l.has(patientRole) || l.has(visitRole) || profile.Patient.MRN != ""
		return candidate{layout: l, profile: profile, hasPatient: hasPatient, hasTime: len(l.timeColumns) > 0, hasValues: true}
	}
	return candidate{
		layout: l, profile: profile,
		hasPatient: l.has(patientRole) || profile.Patient.FromFileName || profile.Patient.MRN != "",
		hasTime:    len(l.timeColumns) > 0 || profile.isAtAnchor(),
		hasValues:  l.isLong() || len(l.values) > 0 || l.has(ageRole) || l.isOfTransfers(),
	}
}

// missing words what the candidate lacks.
func (c candidate) missing() (lacks []string) {
	if !c.hasPatient {
		lacks = append(lacks, "no patient column")
	}
	if !c.hasTime {
		lacks = append(lacks, "no time column")
	}
	if !c.hasValues {
		lacks = append(lacks, "no measures (a column for each, or columns of measure and value)")
	}
	return lacks
}

func (c candidate) rank() int { return completeHeader - len(c.missing()) }

// isData keeps a long table's row, which names a measure, from passing for most of a header.
func (c candidate) isData() bool {
	return c.rank() < 2 && slices.ContainsFunc(c.header, func(cell string) bool { return cell != "" && isDigit(rune(cell[0])) })
}

func (c candidate) outranks(other candidate) bool {
	switch {
	case c.isTooWide || other.isTooWide:
		return c.isTooWide && other.rank() < 2 || c.rank() >= 2
	case c.layout == nil || other.layout == nil:
		return c.layout != nil
	case c.isData() != other.isData() && len(c.header) > 1 && len(other.header) > 1:
		return other.isData()
	case c.rank() != other.rank():
		return c.rank() > other.rank()
	default:
		return len(c.header) > len(other.header) // the other is a title, or was cut at the wrong delimiter
	}
}

// headerLack is the refusal of a table whose header lacks something.
type headerLack struct {
	error
	// isOfReadings is false of a table that seems to be about something else.
	isOfReadings bool
}

// check says why the candidate cannot be the header, if it cannot.
func (c candidate) check(t *table) error {
	if c.isTooWide {
		return fmt.Errorf("line %d is over the limit of %d columns", c.line, maxColumns)
	}
	if c.layout == nil {
		return headerLack{error: errors.New("there is no header")}
	}
	subject := fmt.Sprintf("the header on line %d", c.line)
	if t.keys != "" {
		subject = "the list of " + t.keys
	}
	lack := headerLack{isOfReadings: c.hasValues && (c.hasTime || c.has(patientRole))}
	p := c.profile
	// Without its status, a voided row would be taken.
	named := firstMissing(c.names, p.named(patientRole), p.Time.Named, p.Date, p.Status.Named, p.Error, p.Valid, p.Specimen, p.Qualifier)
	switch lacks := c.missing(); {
	case p.isOfOutcomes:
		lack.error = c.lackOfOutcomes(subject)
		if lack.error == nil {
			return nil
		}
	case len(p.Tables) > 0 && !p.isListed:
		lack.error = fmt.Errorf("%s is that of none of the profile's tables. It has %s", subject, c.seen())
	case len(lacks) > 0:
		lack.error = fmt.Errorf("%s has %s. It has %s. %s", subject, strings.Join(lacks, ", and "), c.seen(), c.advice())
	case named != "":
		lack.error = fmt.Errorf("%s lacks the profile's column %q. It has %s", subject, named, c.seen())
	default:
		return nil
	}
	return lack
}

func (c candidate) seen() string {
	var filled []int
	for i, name := range c.header {
		if name != "" {
			filled = append(filled, i)
		}
	}
	return c.quoted(filled)
}

func (c candidate) advice() string {
	for _, name := range builtInNames {
		profile, err := LoadProfile(name)
		if err == nil && candidateOf(c.header, profile).rank() == completeHeader {
			return "It may be read with --profile " + name
		}
	}
	if !c.hasPatient {
		return "Add what is missing, or name it in a --profile. If all the rows are one patient's, give --patient"
	}
	return "Add what is missing, or name it in a --profile"
}
