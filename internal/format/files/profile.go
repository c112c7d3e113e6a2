package files

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a named zone must not depend on what the machine has installed
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

//go:embed profiles/*.yaml
var builtIn embed.FS

// Profile says how to read one system's export. What it leaves out is worked out from the file.
type Profile struct {
	// Live says that the readings are current, so that the rows which may need a page are gathered too.
	Live bool `yaml:"-"`
	// Wards asks for each patient's Moves, and Outcome for their Outcomes.
	Wards   bool          `yaml:"-"`
	Outcome OutcomeSource `yaml:"-"`

	// About says what the data are, and whose, for a report.
	About string `yaml:"about"`
	// OutcomeOffsets has the columns of labels that turn to yes some time before the outcome itself.
	OutcomeOffsets map[string]time.Duration `yaml:"outcome_offsets"`
	Ward           Named                    `yaml:"ward"`

	Delimiter string               `yaml:"delimiter"`
	Encoding  Encoding             `yaml:"encoding"`
	Decimal   notation.DecimalMark `yaml:"decimal"`
	Patient   struct {
		Column       string `yaml:"column"`
		FromFileName bool   `yaml:"from_file_name"`
		// MRN is the patient of readings that name none.
		MRN string `yaml:"mrn"`
	} `yaml:"patient"`
	Time struct {
		Named `yaml:",inline"`
		// HoursAfter or MinutesAfter makes the column an offset from this time.
		HoursAfter   time.Time `yaml:"hours_after"`
		MinutesAfter time.Time `yaml:"minutes_after"`
		Zone         Zone      `yaml:"zone"`
		DateOrder    DateOrder `yaml:"date_order"`
		// ShiftBack is in years.
		ShiftBack int `yaml:"shift_back"`
	} `yaml:"time"`
	Contents `yaml:",inline"`
	// Units are for values that come without one.
	Units map[clinical.Measure]string `yaml:"units"`
	// Tables are for an export that has several kinds. A file is read as the first whose columns it has.
	Tables []Table `yaml:"tables"`

	// isListed says that the Contents are those of one of the Tables.
	isListed bool
	// isOfOutcomes says that the table has outcomes, and no readings.
	isOfOutcomes bool
}

// Table is one of the kinds of table in an export.
type Table struct {
	Time     Named `yaml:"time"`
	Contents `yaml:",inline"`
}

// Contents says what a table's columns hold.
type Contents struct {
	Date      Named `yaml:"date"`
	Visit     Named `yaml:"visit"`
	BirthDate Named `yaml:"birth_date"`
	// Age is in whole years, at the row's time.
	Age         Named `yaml:"age"`
	Pregnant    Named `yaml:"pregnant"`
	GaveBirthAt Named `yaml:"gave_birth_at"`
	// Group is the first half of a measure's name, which is then group|measure.
	Group     Named `yaml:"group"`
	Measure   Named `yaml:"measure"`
	Value     Named `yaml:"value"`
	Unit      Named `yaml:"unit"`
	Specimen  Named `yaml:"specimen"`
	Qualifier Named `yaml:"qualifier"`
	Status    struct {
		Named `yaml:",inline"`
		// Void are the export's own statuses for a row that was entered in error.
		Void []string `yaml:"void"`
	} `yaml:"status"`
	Error Named `yaml:"error"`
	Valid Named `yaml:"valid"`
	// Revised is a number that is greatest in the version of a result that stands.
	Revised Named `yaml:"revised"`
	// Ignore lists columns that are not what their names suggest.
	Ignore []string `yaml:"ignore"`
	// Columns are a wide table's, by header. If any are listed, no others are taken.
	Columns map[string]terminology.Mapping `yaml:"columns"`
	// Also gives a column a second measure.
	Also map[string]terminology.Mapping `yaml:"also"`
	// Codes are a sender's own, in a long table's measure column, an OBX or an Observation.
	Codes  map[string]terminology.Mapping `yaml:"codes"`
	Source clinical.Source                `yaml:"source"`
}

// Named gives the header of a column whose name is none of the usual ones.
type Named struct {
	Column string `yaml:"column"`
	// Or lists others to use in its absence. For a time or a value, that is also in a row that leaves it blank.
	Or []string `yaml:"or"`
}

func (n Named) folded() []string {
	if n.Column == "" {
		return nil
	}
	return foldAll(append([]string{n.Column}, n.Or...))
}

// builtInNames are those of the files in profiles.
var builtInNames = []string{"clif", "eicu", "physionet2019"}

// LoadProfile reads a built-in profile by name, or a YAML file. No name gives the plain profile.
func LoadProfile(name string) (*Profile, error) {
	profile := &Profile{}
	if name == "" {
		return profile, nil
	}
	text, err := builtIn.ReadFile("profiles/" + name + ".yaml")
	if err != nil {
		text, err = limit.ReadYAML(name)
		if err != nil {
			return nil, fmt.Errorf("profile %q is neither built in (%s) nor a file: %w", name, strings.Join(builtInNames, ", "), err)
		}
	}
	if err := profile.parse(text); err != nil {
		return nil, fmt.Errorf("profile %s: %w", name, err)
	}
	return profile, nil
}

func (p *Profile) parse(written []byte) error {
	text, _, err := transform.Bytes(p.Encoding.decoder(), written)
	if err != nil {
		return err
	}
	if err := limit.CheckYAML(string(text)); err != nil {
		return err
	}
	if err := limit.DecodeYAML(string(text), p); err != nil {
		return err
	}
	return p.Validate()
}

const maxShiftBack = 1000

// Validate refuses a profile that could only fail on every row.
func (p *Profile) Validate() error {
	switch {
	case utf8.RuneCountInString(p.Delimiter) > 1:
		return errors.New(`the delimiter must be one character; a tab is "\t", in double quotes`)
	case p.Decimal != "" && p.Decimal != notation.DecimalPoint && p.Decimal != notation.DecimalComma:
		return fmt.Errorf("the decimal mark is %s or %s, not %.40q", notation.DecimalPoint, notation.DecimalComma, p.Decimal)
	case p.Time.DateOrder != "" && p.Time.DateOrder != DayFirst && p.Time.DateOrder != MonthFirst:
		return fmt.Errorf("the date order is %s or %s, not %.40q", DayFirst, MonthFirst, p.Time.DateOrder)
	case p.Time.ShiftBack < 0 || p.Time.ShiftBack > maxShiftBack:
		return fmt.Errorf("times can be shifted back by 0 to %d years, not %d", maxShiftBack, p.Time.ShiftBack)
	case !p.Time.HoursAfter.IsZero() && !p.Time.MinutesAfter.IsZero():
		return errors.New("the time has hours_after or minutes_after, not both")
	}
	for measure, unit := range p.Units {
		if err := notation.Check(terminology.Mapping{Measure: measure, Unit: unit}); err != nil {
			return fmt.Errorf("units: %w", err)
		}
	}
	for i := range p.Tables {
		if err := p.Tables[i].validate(); err != nil {
			return fmt.Errorf("table %d: %w", i+1, err)
		}
	}
	return p.validate()
}

func (c *Contents) validate() error {
	if c.Source != "" && c.Source != clinical.Manual && c.Source != clinical.Laboratory && c.Source != clinical.Monitor {
		return fmt.Errorf("the source is manual, lab or monitor, not %.40q", c.Source)
	}
	for _, meanings := range []map[string]terminology.Mapping{c.Columns, c.Also, c.Codes} {
		for name, meaning := range meanings {
			if err := notation.Check(meaning); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// forHeader gives the profile of the first of the Tables that a header is of, or else the profile itself.
func (p *Profile) forHeader(header []string) *Profile {
	if len(p.Tables) == 0 {
		return p
	}
	names := foldAll(header)
	for i := range p.Tables {
		if table := &p.Tables[i]; table.describes(names) {
			listed := *p
			listed.Contents = table.Contents
			if table.Time.Column != "" {
				listed.Time.Named = table.Time
			}
			listed.isListed = true
			return &listed
		}
	}
	return p
}

func (t *Table) describes(header []string) bool {
	if firstMissing(header, t.Time, t.Group, t.Measure, t.Value, t.Age) != "" {
		return false
	}
	return len(t.Columns) == 0 || len(columnsNamed(header, foldAll(slices.Collect(maps.Keys(t.Columns))))) > 0
}

// firstMissing gives the name of the first of some columns that a folded header lacks.
func firstMissing(header []string, columns ...Named) string {
	for _, named := range columns {
		if named.Column != "" && len(columnsNamed(header, named.folded())) == 0 {
			return named.Column
		}
	}
	return ""
}

// anchor gives the time that the table's times are offsets from, and their unit. The unit is 0 if they are no offsets.
func (p *Profile) anchor() (time.Time, time.Duration) {
	switch {
	case !p.Time.HoursAfter.IsZero():
		return p.Time.HoursAfter, time.Hour
	case !p.Time.MinutesAfter.IsZero():
		return p.Time.MinutesAfter, time.Minute
	default:
		return time.Time{}, 0
	}
}

// isAtAnchor is true of a listed table that needs no time, such as one of admissions.
func (p *Profile) isAtAnchor() bool {
	_, unit := p.anchor()
	return p.isListed && unit != 0 && p.Time.Column == ""
}

// mappingOf finds a sender's own code, written as system|code or as the code alone.
func (p *Profile) mappingOf(code terminology.Code) (terminology.Mapping, bool) {
	mapping, isMapped := p.Codes[code.String()]
	if !isMapped {
		mapping, isMapped = p.Codes[code.Code]
	}
	return mapping, isMapped
}

// shift moves by whole days, not calendar years: a leap day must not change the time between two readings.
func (p *Profile) shift(at time.Time) time.Time {
	if p.Time.ShiftBack == 0 {
		return at.UTC()
	}
	const daysInYear = 365.2425
	return at.UTC().AddDate(0, 0, -int(math.Round(float64(p.Time.ShiftBack)*daysInYear)))
}

// Zone is where times without an offset were written.
type Zone struct{ Location *time.Location }

// UnmarshalText reads an IANA name, or a fixed offset such as +05:30.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	z.Location, err = parseOffset(string(text))
	if err == nil {
		return nil
	}
	z.Location, err = time.LoadLocation(string(text))
	if err != nil {
		return fmt.Errorf("unknown time zone %.40q: give a name such as Europe/London, or an offset such as +05:30", text)
	}
	return nil
}

// Encoding is that of text without a byte-order mark. The zero value is UTF-8.
type Encoding struct{ named encoding.Encoding }

// UnmarshalText reads any name that browsers know.
func (e *Encoding) UnmarshalText(name []byte) (err error) {
	e.named, err = htmlindex.Get(string(name))
	if err != nil {
		return fmt.Errorf("unknown encoding %.40q: give a name such as windows-1252", name)
	}
	return nil
}

func (e Encoding) decoder() transform.Transformer {
	if e.named != nil {
		return unicode.BOMOverride(e.named.NewDecoder())
	}
	return unicode.BOMOverride(quickUTF8{unicode.UTF8.NewDecoder()})
}

// quickUTF8 copies valid text whole. The decoder goes a byte at a time, which is a third of the time to count a file.
type quickUTF8 struct{ transform.Transformer }

func (q quickUTF8) Transform(to, from []byte, atEOF bool) (written, read int, err error) {
	if len(from) <= len(to) && utf8.Valid(from) {
		return copy(to, from), len(from), nil
	}
	return q.Transformer.Transform(to, from, atEOF)
}

func (e Encoding) text(raw content) content {
	return func() io.Reader { return transform.NewReader(raw(), e.decoder()) }
}
