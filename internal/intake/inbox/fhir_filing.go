package inbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// filing is the delivery of one Observation. One that came in a Bundle is a message of its own only if it must be found
// again by itself: because it is held, changes an earlier result, or could not otherwise be known for a repeat.
type filing struct {
	*delivery
	parcel *parcel
	sent   *Observation
	// parsed is nil for an Observation with a fault.
	parsed             *fhir.Observation
	fault              error
	subject, encounter fhir.Reference

	result fhir.Result
	rows   []*row
	person intake.Person
	named  *intakedb.OwnersOfStaysRow
	// nameless says that the subject cannot be made out, and that no row needs one.
	nameless bool
	stay     *models.Encounter
	// whole says that all of it could be read, so that what it leaves out is withdrawn.
	whole bool

	// separate says that it has been looked for as a message of its own, and held that its rows have been through hold.
	separate, held bool
	// bundledBefore says that an earlier Bundle charted this very Observation.
	bundledBefore bool
}

func (p *parcel) add(d *delivery, sent *Observation) *filing {
	sent.Filed = Filed{}
	f := &filing{delivery: d, parcel: p, sent: sent, parsed: sent.Parsed}
	if f.parsed == nil {
		f.parsed, f.fault = fhir.ReadObservation(sent.Text)
	}
	if f.parsed != nil {
		f.subject = f.resolve(f.parsed.Subject)
		f.encounter = f.resolve(f.parsed.Encounter)
	}
	p.filings = append(p.filings, f)
	return f
}

func (f *filing) resolve(reference fhir.Reference) fhir.Reference {
	if f.sent.Resolve != nil {
		reference.Reference = f.sent.Resolve(reference).Reference
	}
	return reference
}

// decode turns a fault of the Observation into rows that cannot be read: a sender that is refused seldom sends again.
func (f *filing) decode() {
	decoder := fhir.Decoder{Mapped: f.codes[f.message.Sender].mappingOf, Source: intake.Decide(intake.Origin{}, f.by, nil).Source}
	if f.isCulture() {
		decoder.Mapped = f.Intake.Policy.Current().Treatments.IgnoringCultures(decoder.Mapped)
	}
	if f.parsed == nil {
		f.result = decoder.Salvage(f.sent.Text, f.fault)
	} else {
		var skipped []fhir.Skip
		f.result, skipped, f.fault = decoder.Result(f.parsed)
		for _, skip := range skipped {
			f.note("%s", skip)
		}
	}
	if f.fault != nil {
		f.note("%v", f.fault)
	}
	f.result.Subject = f.resolve(f.result.Subject)
	f.result.Encounter = f.resolve(f.result.Encounter)
	for _, sent := range f.result.Rows {
		f.rows = append(f.rows, f.newRow(sent))
	}
}

// name finds whom the rows are about, and so the keys of their other versions.
func (f *filing) name(ctx context.Context) error {
	if len(f.rows) == 0 {
		return nil
	}
	err := f.findPerson(ctx)
	if problem.Is(err, problem.KindInvalid) && !slices.ContainsFunc(f.rows, needsPatient) {
		f.nameless = true
		return nil
	}
	if err != nil {
		return err
	}
	// The rows share the Observation's names and time, and so one copy of its keys.
	shared := f.versionOfObservation(f.person, &f.result, f.rows[0])
	for _, r := range f.rows {
		r.version = shared
	}
	return nil
}

// holdRows holds the rows that cannot be charted.
func (f *filing) holdRows(ctx context.Context) error {
	if f.nameless {
		for _, r := range f.rows {
			if r.Obstacle == terminology.Unmapped {
				f.noteUnmapped(r)
			}
		}
	}
	if f.parcel.Bundle == nil || len(f.unmapped) > 0 {
		f.held = true
		if err := f.setApart(ctx); err != nil {
			return err
		}
	}
	if f.nameless || len(f.rows) == 0 {
		return f.awaitCodes(ctx)
	}
	who, err := f.findStay(ctx)
	if err != nil {
		return err
	}
	isPlain := f.isPlain(who)
	if isPlain && !f.held {
		return nil
	}
	f.held = true
	if !isPlain {
		if err := f.recogniseRepeat(ctx); err != nil {
			return err
		}
		f.again = f.again || f.bundledBefore
		// A row with no time is placed by when its message first came.
		who, err = f.findStay(ctx)
		if err != nil {
			return err
		}
	}
	if err := f.hold(ctx, who, f.rows); err != nil {
		return err
	}
	return f.awaitCodes(ctx)
}

// isPlain reports whether no row is to be held, and none has a version that ever was.
func (f *filing) isPlain(who namedPatient) bool {
	for _, r := range f.rows {
		judged := *r
		f.classify(who, &judged)
		if judged.cause != "" || slices.ContainsFunc(r.keys, func(key []byte) bool { return !f.isUnheld(key) }) {
			return false
		}
	}
	return true
}

// standAlone makes a message of the Observation, with the Bundle's own names for patients and stays replaced.
func (f *filing) standAlone() {
	if f.message.Raw != nil {
		return
	}
	f.message.Raw = f.sent.Text
	if f.sent.Resolve != nil {
		f.message.Raw = fhir.Rereference(f.sent.Text, f.sent.Resolve)
	}
	f.message.Fingerprint = fingerprintOf(f.sent.Updates, f.message.Raw)
}

// setApart looks for the Observation among the messages, and among those that came with it.
func (f *filing) setApart(ctx context.Context) error {
	if f.separate {
		return nil
	}
	f.separate = true
	f.standAlone()
	key := keyOf(&f.message)
	if twin := f.parcel.setApart[key]; twin != nil && !twin.stored {
		f.message = twin.message
		f.again = true
		return nil
	}
	f.parcel.setApart[key] = f
	return f.recognise(ctx)
}

// recogniseRepeat finds whether the Observation has come before, alone or in a Bundle.
func (f *filing) recogniseRepeat(ctx context.Context) error {
	if err := f.setApart(ctx); err != nil {
		return err
	}
	if f.again || f.stay == nil || f.rows[0].At.IsZero() {
		return nil
	}
	sets, err := f.observationSetsAt(ctx, f.stay.ID, f.rows[0].At)
	digest := f.digest()
	f.bundledBefore = slices.ContainsFunc(sets, func(set models.ResultSet) bool { return slices.Contains(set.Keys, digest) })
	return err
}

// digest stands for the Observation as it was sent, among those of one stay and time.
func (f *filing) digest() int64 {
	hash := sha256.New()
	hash.Write([]byte(f.message.Sender))
	hash.Write(f.sent.Updates[:])
	hash.Write(f.substance())
	return shortKey(hash.Sum(nil))
}

// substance is the Observation's text. But a volume with no identifier would be counted twice if it came again in other words.
func (f *filing) substance() []byte {
	isNamed := len(f.result.Identifiers) > 0 || f.sent.Updates != uuid.Nil
	if isNamed || f.parsed == nil || !slices.ContainsFunc(f.result.Readings, addsUp) {
		return f.sent.Text
	}
	return fmt.Append(nil, f.result.ID, f.result.Code, f.parsed.BodySite.Codes(), f.parsed.BodySite.Text, f.result.Readings[0].Value)
}

// finish stores the Observation's message, or reports false if its Bundle stands for it.
func (f *filing) finish(ctx context.Context) (bool, error) {
	f.sent.Filed.Notes = f.notes
	received.WithLabelValues(string(FHIR), string(f.status())).Inc()
	switch {
	case f.held:
		return true, f.store(ctx, f.status())
	case !f.separate, f.bundledBefore && !f.cited:
		return false, nil
	case f.stored: // it has been counted, and what it waits for stands
		return true, nil
	default:
		return true, f.store(ctx, f.status())
	}
}

// needsPatient is false for a row that Vigil may never track, which must not cost a Bundle its other entries.
func needsPatient(r *row) bool {
	return r.Critical || r.Obstacle != terminology.Unmapped && r.Obstacle != terminology.Ignored
}

// versionOfObservation adds the code to each identifier, since a laboratory may give a whole order one.
func (d *delivery) versionOfObservation(person intake.Person, result *fhir.Result, r *row) version {
	var names []string
	for _, identifier := range result.Identifiers {
		names = append(names, identifier.Token())
	}
	if result.ID != "" {
		names = append(names, "id "+result.ID)
	}
	v := version{place: result.Version}
	if len(names) == 0 {
		names = []string{r.Time}
	}
	for _, name := range names {
		if result.Code.Code != "" {
			v.keys = append(v.keys, d.key(person.MRN, person.Authority, name, result.Code.String()))
		}
		// A version with no coding is known by its text.
		v.keys = append(v.keys, d.key(person.MRN, person.Authority, name, result.Label))
	}
	return v
}
