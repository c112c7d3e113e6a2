package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// fileSender stands for whoever imports a file, so that a colleague who imports it again pages nobody.
const fileSender = "import"

// FileRow is a result of a live file that may need a page which no score will raise. It is stored as JSON.
type FileRow struct {
	System   string               `json:"system,omitempty" maxLength:"500"`
	Code     string               `json:"code,omitempty" maxLength:"500"`
	Label    string               `json:"label,omitempty" maxLength:"500"`
	Value    string               `json:"value,omitempty" maxLength:"500"`
	Unit     string               `json:"unit,omitempty" maxLength:"500"`
	Flag     string               `json:"flag,omitempty" maxLength:"500" doc:"The sender's flag, such as HH."`
	Time     string               `json:"time,omitempty" maxLength:"500" doc:"As the sender wrote it."`
	Critical bool                 `json:"critical,omitempty" doc:"The sender calls it critical."`
	At       time.Time            `json:"effective_at,omitzero" required:"false" doc:"Left out if the time cannot be read."`
	DayOnly  bool                 `json:"day_only,omitempty"`
	Source   clinical.Source      `json:"source,omitempty" enum:"manual,lab,monitor"`
	Obstacle terminology.Obstacle `json:"obstacle,omitempty" enum:"unmapped,unreadable,ignored" doc:"Left out for a result that can be read."`
	Reason   string               `json:"reason,omitempty" maxLength:"500"`
	Readings []FileReading        `json:"readings,omitempty" maxItems:"10" doc:"What the value reads as, if it can be read."`
}

// FileReading is a FileRow's value for one measure.
type FileReading struct {
	Measure string `json:"measure" maxLength:"500"`
	Value   string `json:"value" maxLength:"500"`
	Unit    string `json:"unit,omitempty" maxLength:"500"`
}

// NewFileRow shortens what is too long to send.
func NewFileRow(row terminology.Row) FileRow {
	short := func(words string) string { return fmt.Sprintf("%.500s", strings.ReplaceAll(words, "\x00", "")) }
	sent := FileRow{
		System: short(string(row.Code.System)), Code: short(row.Code.Code), Label: short(row.Label),
		Value: short(row.Value), Unit: short(row.Unit), Flag: short(row.Flag), Time: short(row.Time),
		Critical: row.Critical, At: row.At, DayOnly: row.DayOnly, Obstacle: row.Obstacle, Reason: short(row.Detail),
	}
	if slices.Contains([]clinical.Source{clinical.Manual, clinical.Laboratory, clinical.Monitor}, row.Source) {
		sent.Source = row.Source
	}
	for _, raw := range row.Readings {
		sent.Readings = append(sent.Readings, FileReading{Measure: raw.Measure, Value: short(raw.Value), Unit: short(raw.Unit)})
	}
	return sent
}

// fileMessage is one patient's rows.
type fileMessage struct {
	MRN       string    `json:"mrn"`
	Authority string    `json:"authority,omitempty"`
	Rows      []FileRow `json:"rows"`
}

// ReceiveFileRows holds, and pages about, those of a patient's rows that are critical. Rows that came before change nothing.
func (i Inbox) ReceiveFileRows(ctx context.Context, tx *postgres.Tx, by auth.Principal, patient intake.Person, rows []FileRow) error {
	raw, err := json.Marshal(fileMessage{MRN: patient.MRN, Authority: patient.Authority, Rows: rows})
	if err != nil {
		return fmt.Errorf("encode a file's rows: %w", err)
	}
	d := i.newBatch(tx).deliver(models.InboundMessage{
		ID: uuid.Must(uuid.NewV7()), Format: string(File), Sender: fileSender, Role: by.Role, Event: "rows",
		Fingerprint: fingerprintOf(uuid.Nil, raw), Raw: raw, ReceivedAt: tx.Now,
	})
	if err := d.lockPatients(ctx, patient.MRN); err != nil {
		return err
	}
	if err := d.recognise(ctx); err != nil {
		return err
	}
	return d.runFile(ctx)
}

func (d *delivery) runFile(ctx context.Context) error {
	var message fileMessage
	if err := json.Unmarshal(d.message.Raw, &message); err != nil {
		return fmt.Errorf("decode a file's rows: %w", err)
	}
	if err := d.load(ctx, d.readCodes(ctx, d.message.Sender)); err != nil {
		return err
	}
	person := intake.Person{MRN: message.MRN, Authority: message.Authority}
	patient, err := d.find(ctx, person)
	if err != nil {
		return err
	}
	// The file's readings went to the stay that was under way when it came, whatever their times.
	stay := d.staysOf(patient).forResult("", d.message.ReceivedAt)
	who := newNamedPatient(patient, person)
	var rows []*row
	for position, sent := range message.Rows {
		r := d.newFileRow(person, position, sent)
		r.stay = stay
		if r.Critical || len(d.Intake.Dangers(wardOf(r.stay), who.forRules(), d.readings(r))) > 0 {
			rows = append(rows, r)
		}
	}
	if err := d.hold(ctx, who, rows); err != nil {
		return err
	}
	var rawReadings []clinical.RawReading
	for _, r := range rows {
		rawReadings = append(rawReadings, r.toChart()...)
	}
	if len(rawReadings) > 0 {
		if _, err := d.record(ctx, stay.ID, rawReadings); err != nil {
			return err
		}
	}
	if err := d.awaitCodes(ctx); err != nil {
		return err
	}
	return d.settle(ctx, d.status())
}

func (d *delivery) newFileRow(person intake.Person, position int, sent FileRow) *row {
	r := d.newRow(sent.row(position, d.codes[d.message.Sender].mappingOf))
	r.version = version{
		keys:  [][]byte{d.key(person.MRN, person.Authority, r.code(), r.Label, r.Time)},
		place: versions.Version{Tie: versions.Anonymous, Stage: versions.Final},
	}
	return r
}

// isMappable is false of a row that the importer has charted itself, or has left out on purpose.
func (f FileRow) isMappable() bool {
	return f.Obstacle == terminology.Unmapped || f.Obstacle == terminology.Unreadable
}

// row reads the value afresh, by the mapping that an operator may have given its code since.
func (f FileRow) row(position int, mapped terminology.Mapper) terminology.Row {
	row := terminology.Row{
		Position: position, Code: terminology.NewCode(f.System, f.Code), Label: f.Label, Value: f.Value, Unit: f.Unit, Flag: f.Flag, Time: f.Time,
		Critical: f.Critical, Source: f.Source, At: f.At, DayOnly: f.DayOnly, Obstacle: f.Obstacle, Detail: f.Reason,
	}
	var readings []clinical.RawReading
	for _, reading := range f.Readings {
		readings = append(readings, clinical.RawReading{Measure: reading.Measure, Value: reading.Value, Unit: reading.Unit})
	}
	mapping, isMapped := mapped(row.Code)
	if isMapped && f.isMappable() {
		if mapping.Measure == "" {
			row.Obstacle = terminology.Ignored
			return row
		}
		row.Obstacle = ""
		value, err := new(notation.Numbers).Read(mapping.Meaning(), f.Value, f.Unit)
		if err != nil {
			row.Obstruct(err.Error())
			return row
		}
		readings = value.Readings
	}
	for _, raw := range readings {
		raw.At = f.At
		raw.DayOnly = f.DayOnly
		raw.Source = f.Source
		checked, err := clinical.Normalize(raw)
		if err != nil {
			row.Obstruct(err.Error())
			return row
		}
		raw.Measure = string(checked.Measure)
		row.Readings = append(row.Readings, raw)
	}
	if row.Obstacle == "" && (len(row.Readings) == 0 || f.At.IsZero()) {
		row.Obstruct(cmp.Or(f.Reason, "it needs both a value and a time"))
	}
	return row
}
