package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// cause is why a row is kept among the held results. The values are stored.
type cause string

const (
	unmapped   = cause(terminology.Unmapped)
	unreadable = cause(terminology.Unreadable)
	ignored    = cause(terminology.Ignored)
	// flagged rows are on the chart, and are kept because only their sender calls them critical.
	flagged     cause = "flagged"
	notAdmitted cause = "not_admitted"
)

// awaitsOperator is for what nothing can release but a person who runs the message again.
const awaitsOperator intake.Awaited = "an operator"

// namedPatient is the patient of some rows, as their message names them.
type namedPatient struct {
	// number counts the message's patients from 0.
	number int
	// mrns are those whose admission would give the rows a stay, the chief one first.
	mrns      []string
	birthDate *time.Time
	ward      string
}

// newNamedPatient prefers the birth date in the message to that of the record, which is nil for a patient who has none.
func newNamedPatient(record *models.Patient, numbers ...intake.Person) namedPatient {
	who := namedPatient{mrns: mrnsOf(numbers), birthDate: numbers[0].BirthDate}
	if record != nil {
		who.mrns = append(who.mrns, record.MRN)
		who.birthDate = cmp.Or(who.birthDate, record.BirthDate)
	}
	return who
}

func (p namedPatient) forRules() *clinical.Patient { return &clinical.Patient{BirthDate: p.birthDate} }

// noWard has the hospital's rules. A ward's limits are for those who are known to be on it.
const noWard = ""

func wardOf(stay *models.Encounter) string {
	if stay == nil {
		return noWard
	}
	return stay.Ward
}

// row is one result of a message, on its way to a chart or to the held results.
type row struct {
	terminology.Row
	version
	stay *models.Encounter
	// streamed rows are a monitor's, which repeats itself every few seconds.
	streamed bool

	// cause is empty for a row that needs no keeping.
	cause cause
	// pages says that it is critical, and that no scorer will say so.
	pages bool
	// superseded rows have been withdrawn or corrected, or repeat one that is held already.
	superseded bool
	// replaces says that it is a later version of a held row, and replacesPaged of one that called the ward about this value.
	replaces, replacesPaged bool
	// changed says that this run is the first to hold it for this cause.
	changed bool
	// isHistory says that a flagged row was charted too late for a scorer to page about it.
	isHistory bool
	// overruled says why a clinician's change keeps it off the chart.
	overruled string
}

// charted reports whether anything of the row is to be filed in its stay.
func (r *row) charted() bool {
	hasSomething := r.Obstacle == "" || r.Partial || len(r.StandIns) > 0
	stands := !r.superseded || r.withdraws()
	return r.stay != nil && hasSomething && stands
}

func (r *row) toChart() []clinical.RawReading {
	if !r.charted() {
		return nil
	}
	return slices.Concat(r.Usable(), r.StandIns)
}

// isBedside is false for a laboratory's result, and for a row that may be one.
func (r *row) isBedside() bool {
	if len(r.Readings) > 0 {
		return !clinical.Measure(r.Readings[0].Measure).Definition().Lab
	}
	return len(r.StandIns) > 0 || r.streamed || r.Code.System == terminology.MDC
}

func (r *row) stayID() *uuid.UUID {
	if r.stay == nil {
		return nil
	}
	return &r.stay.ID
}

// readings are the row's, at the time of the message if it has none that can be used.
func (d *delivery) readings(r *row) (readings []clinical.Reading) {
	for _, raw := range r.Readings {
		raw.At = cmp.Or(r.At, d.message.ReceivedAt)
		if reading, err := clinical.Normalize(raw); err == nil && !r.withdraws() {
			readings = append(readings, reading)
		}
	}
	return readings
}

// newRow settles a row's source, and whether its time can be used.
func (d *delivery) newRow(sent terminology.Row) *row {
	r := &row{Row: sent}
	r.Source = intake.Decide(intake.Origin{Source: sent.Source}, d.by, nil).Source
	// A laboratory's interface has a device's token too, so the token alone does not make a row a monitor's.
	meaning, _ := terminology.Lookup(sent.Code)
	isLaboratory := meaning.Measure != "" && meaning.Measure.Definition().Lab
	isVitalSign := meaning.Measure != "" && !isLaboratory || sent.Code.System == terminology.MDC
	r.streamed = r.Source == clinical.Monitor && (isVitalSign || sent.Source == clinical.Monitor && !isLaboratory)
	r.Readings = slices.Clone(sent.Readings)
	for i := range r.Readings {
		r.Readings[i].Source = cmp.Or(r.Readings[i].Source, r.Source)
	}
	if _, err := clinical.CheckTime("time", r.At, d.tx.Now); err != nil {
		r.At = time.Time{}
		r.Partial = false
		r.StandIns = nil
		if r.Obstacle == "" {
			r.Obstruct(err.Error())
			d.note("%s is held back: %v", r.Label, err)
		}
	}
	for _, words := range []*string{&r.Label, &r.Value, &r.Unit, &r.Flag, &r.Time} {
		*words = tidy(*words)
	}
	return r
}

// tidy puts a sender's words on one short line.
func tidy(words string) string {
	const longest = 200
	words = strings.Join(strings.Fields(words), " ")
	if len(words) <= longest {
		return words
	}
	return fmt.Sprintf("%.*s", longest, words)
}

// hold keeps those of one patient's rows that cannot be charted, lets go of those that now can, and pages about the critical ones.
func (d *delivery) hold(ctx context.Context, who namedPatient, rows []*row) error {
	for _, r := range rows {
		d.classify(who, r)
	}
	stored, err := d.storedRows(ctx, rows)
	if err != nil {
		return err
	}
	var ward wardNews
	if !d.again {
		if err := d.replaceVersions(ctx, rows, &ward); err != nil {
			return err
		}
	}
	for _, r := range rows {
		if err := d.keep(ctx, r, stored[r.Position], &ward); err != nil {
			return fmt.Errorf("hold a result: %w", err)
		}
		d.await(who, r)
	}
	if err := d.alertWards(ctx, ward); err != nil {
		return err
	}
	return d.alertStray(ctx, who, rows)
}

func (d *delivery) classify(who namedPatient, r *row) {
	isFlagged := r.Critical && !r.withdraws()
	switch {
	case r.Obstacle == terminology.Ignored:
		// A monitor has alarms of its own, so there the operator's choice stands.
		r.pages = isFlagged && !r.streamed
		if r.pages || r.withdraws() {
			r.cause = ignored
		}
	case r.Obstacle != "":
		r.cause = cause(r.Obstacle)
		r.pages = isFlagged || len(d.Intake.Dangers(wardOf(r.stay), who.forRules(), d.readings(r))) > 0
	default:
		r.pages = isFlagged && d.onlySenderCallsCritical(who, r)
		if r.stay == nil {
			r.cause = notAdmitted
		} else if r.pages {
			r.cause = flagged
		}
	}
}

// onlySenderCallsCritical is for laboratory values. Vital signs are left to the scores, which know the patient's age and targets.
func (d *delivery) onlySenderCallsCritical(who namedPatient, r *row) bool {
	readings := d.readings(r)
	return len(readings) > 0 && readings[0].Measure.Definition().Lab && len(d.Intake.Dangers(wardOf(r.stay), who.forRules(), readings)) == 0
}

// storedRows gives what earlier runs of the message kept, by position, and marks the rows that have since been superseded.
func (d *delivery) storedRows(ctx context.Context, rows []*row) (map[int]*models.HeldResult, error) {
	if !d.again {
		return nil, nil
	}
	all, err := intakedb.New(d.tx).HeldResultsOfMessage(ctx, d.message.ID)
	if err != nil {
		return nil, fmt.Errorf("read the held results of message %s: %w", d.message.ID, err)
	}
	stored := map[int]*models.HeldResult{}
	for i := range all {
		stored[all[i].Position] = &all[i]
	}
	for _, r := range rows {
		r.superseded = stored[r.Position] != nil && stored[r.Position].Superseded
	}
	return stored, nil
}

// keep brings the table into line with a row. Before is nil if no earlier run kept it.
func (d *delivery) keep(ctx context.Context, r *row, before *models.HeldResult, ward *wardNews) error {
	if before != nil && before.Superseded {
		return nil
	}
	if before != nil && !r.pages {
		ward.ended(*before)
	}
	if r.cause == "" && before == nil {
		return nil
	}
	if r.cause == "" {
		return intakedb.New(d.tx.Later).DeleteHeldResult(ctx, before.ID)
	}
	// A withdrawal is shown only if it cannot be carried out.
	if r.withdraws() && (r.cause != unreadable || r.replaces) {
		r.superseded = true
	}
	r.changed = before == nil || cause(before.Cause) != r.cause
	if r.pages && !r.superseded && r.stay != nil && !hasPaged(r, before) {
		ward.add(r)
	}
	held := intakedb.SaveHeldResultParams{
		ID: uuid.Must(uuid.NewV7()), MessageID: d.message.ID, Position: r.Position, EncounterID: r.stayID(), ResultKey: r.keys[0],
		Cause: string(r.cause), Reason: r.reason(), Code: r.code(), Label: r.Label, Value: r.Value, Unit: r.Unit, Flag: r.Flag, StatedTime: r.Time,
		Critical: r.pages, Superseded: r.superseded, Stage: int(r.place.Stage), IssuedAt: r.place.Issued, HeldAt: d.tx.Now,
	}
	if !r.At.IsZero() {
		held.EffectiveAt = &r.At
	}
	delete(d.unheld, string(held.ResultKey))
	return intakedb.New(d.tx.Later).SaveHeldResult(ctx, held)
}

// hasPaged reports whether the ward has been called about this value, by an earlier run or for an earlier version.
func hasPaged(r *row, before *models.HeldResult) bool {
	return before != nil && r.wasPagedAs(*before) || r.replacesPaged
}

func (r *row) wasPagedAs(held models.HeldResult) bool {
	return held.Critical && r.sharesStay(held) && r.sharesValue(held)
}

func (r *row) code() string {
	if r.Code.Code == "" {
		return ""
	}
	return fmt.Sprintf("%.200s", r.Code)
}

func (r *row) reason() string {
	switch r.cause {
	case unmapped:
		return WhyUnmapped(r.Code)
	case ignored:
		return cmp.Or(r.overruled, "Vigil does not track it")
	case flagged:
		if r.isHistory {
			return "it came before the policy knew its code"
		}
		return "it is within Vigil's own critical limits"
	case notAdmitted:
		return "the patient is not admitted"
	default:
		if r.withdraws() {
			return "its withdrawal cannot be read: " + r.Detail
		}
		return r.Detail
	}
}

// await notes what would let a later run use the row.
func (d *delivery) await(who namedPatient, r *row) {
	if r.cause == "" || r.superseded && (!r.withdraws() || r.cause == unreadable || r.cause == ignored) {
		return
	}
	if r.cause == unmapped {
		d.noteUnmapped(r)
	}
	if r.cause == unreadable {
		d.awaits = append(d.awaits, awaitsOperator)
	}
	if r.stay == nil && !slices.Contains(d.awaits, intake.AwaitsPatient(who.mrns[0])) {
		for _, mrn := range who.mrns {
			d.awaits = append(d.awaits, intake.AwaitsPatient(mrn))
		}
		d.note("the patient is not admitted; the results are held, and will be attached")
	}
}
