package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/format/notation"
)

// sources are the arguments of a command that reads files of readings. A flag outranks the profile.
type sources struct {
	Profile   string                      `placeholder:"NAME" help:"How to read the files: a built-in profile (clif, eicu, physionet2019) or a YAML file."`
	DateOrder files.DateOrder             `placeholder:"ORDER" help:"How to read 03/04/2025: day-first or month-first."`
	TimeZone  files.Zone                  `placeholder:"ZONE" help:"The zone of times without an offset, such as Europe/London. UTC if none is named."`
	ShiftBack int                         `placeholder:"YEARS" help:"Move every date back, for data that de-identification has put in the future."`
	Decimal   notation.DecimalMark        `placeholder:"MARK" help:"How to read 1.200: with a decimal point or comma."`
	Unit      map[clinical.Measure]string `placeholder:"MEASURE=UNIT" help:"The unit of a table's values that state none, as in temperature=Cel."`
	Patient   string                      `placeholder:"MRN" help:"Whose the readings are that name no patient."`
	Encoding  files.Encoding              `placeholder:"NAME" help:"The encoding of text that is not UTF-8, such as windows-1252."`
	Files     []string                    `arg:"" name:"file" help:"CSV, TSV, xlsx, Parquet, HL7 v2, FHIR JSON or NDJSON, gzipped or not; - is standard input."`
}

func (s sources) profile() (*files.Profile, error) {
	p, err := files.LoadProfile(s.Profile)
	if err != nil {
		return nil, err
	}
	p.Time.DateOrder = cmp.Or(s.DateOrder, p.Time.DateOrder)
	p.Time.Zone = cmp.Or(s.TimeZone, p.Time.Zone)
	p.Time.ShiftBack = cmp.Or(s.ShiftBack, p.Time.ShiftBack)
	p.Decimal = cmp.Or(s.Decimal, p.Decimal)
	p.Patient.MRN = cmp.Or(s.Patient, p.Patient.MRN)
	p.Encoding = cmp.Or(s.Encoding, p.Encoding)
	if p.Units == nil {
		p.Units = s.Unit
	}
	maps.Copy(p.Units, s.Unit)
	return p, p.Validate()
}

// readingHeap is where the collector starts to work harder, so that garbage does not take a command past 1 GiB.
const readingHeap = 768 << 20

func (s sources) read(until time.Time, live bool) (*files.Collection, error) {
	profile, err := s.profile()
	if err != nil {
		return nil, err
	}
	profile.Live = live
	return s.readAs(profile, until)
}

// readAs accounts on standard error for everything in the files, and goes on with what it could take.
func (s sources) readAs(profile *files.Profile, until time.Time) (*files.Collection, error) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(readingHeap)
	}
	collection, err := files.Read(s.Files, profile, until)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, rejection := range collection.Rejections {
		lines = append(lines, "not read: "+rejection.String())
	}
	for _, note := range collection.Notes {
		lines = append(lines, "note: "+note.String())
	}
	for _, line := range slices.Concat(lines, collection.Tally.Lines()) {
		fmt.Fprintln(os.Stderr, printable(line))
	}
	return collection, nil
}

func incomplete(collection *files.Collection) error {
	if count := collection.Rejections.Total(); count > 0 {
		return fmt.Errorf("not everything could be read (%d listed above); %d readings were", count, collection.Count())
	}
	return nil
}
