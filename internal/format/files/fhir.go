package files

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// resources wait until every file is read, since an Observation may come before its Patient or its amendment.
type resources struct {
	byAddress map[string]referent
	referents int
	// words counts the bytes of text in byAddress.
	words        int
	observations queue[observation]
	versions     *ledger
	specimens    fhir.Specimens
}

func newResources(s *scratch) resources {
	return resources{byAddress: map[string]referent{}, observations: newQueue[observation](s), versions: newLedger(s)}
}

// referent is as much of a Patient or an Encounter as an Observation needs.
type referent struct {
	person *fhir.Person
	visit  *visit
}

type visit struct {
	number, misfiled string
	subject          fhir.Reference
}

func referentOf(item *fhir.Item) referent {
	if person := item.Person; person != nil {
		likeliest := slices.Clone(person.Misfiled[:min(len(person.Misfiled), 1)])
		return referent{person: &fhir.Person{MRN: person.MRN, Authority: person.Authority, BirthDate: person.BirthDate, Misfiled: likeliest}}
	}
	kept := &visit{number: cmp.Or(item.Stay.Visit, item.ID), misfiled: cmp.Or(item.Stay.Misfiled...), subject: item.Stay.Subject.Bare()}
	if item.Stay.Outpatient {
		kept.number = ""
		kept.misfiled = ""
	}
	return referent{visit: kept}
}

// addressBytes is about what an entry of byAddress and its referent cost, besides their text.
const addressBytes = 192

func (r referent) words() int {
	if r.person != nil {
		misfiled := cmp.Or(r.person.Misfiled...)
		return len(r.person.MRN) + len(r.person.Authority) + len(misfiled.MRN) + len(misfiled.Authority)
	}
	if r.visit == nil {
		return 0
	}
	subject := r.visit.subject
	return len(r.visit.number) + len(r.visit.misfiled) + len(subject.Reference) + len(subject.Identifier.System) + len(subject.Identifier.Value)
}

func (r *resources) addReferent(item *fhir.Item) {
	known := len(r.byAddress)
	kept := referentOf(item)
	address := fhir.Refer(item.ResourceType, item.ID).Reference
	earlier := r.byAddress[address]
	r.byAddress[address] = kept
	if item.FullURL != "" {
		r.byAddress[item.FullURL] = kept
	}
	if len(r.byAddress) > known {
		r.referents++
		r.words += len(address) + len(item.FullURL) + kept.words()
		r.words += addressBytes * (len(r.byAddress) - known)
	} else {
		r.words += max(kept.words()-earlier.words(), 0)
	}
}

// observation is as much of one as is needed to take it.
type observation struct {
	File string
	Line int
	Kind string
	// Number is its place in the ledger.
	Number             int
	List               listID
	Withdraws          bool
	Subject, Encounter fhir.Reference
	Readings           []clinical.RawReading
	Rows               []terminology.Row
	Skipped            []fhir.Skip
	// Text is kept if its specimen may be elsewhere in the files.
	Text    []byte
	FullURL string
}

func kindOf(item *fhir.Item) string {
	return fmt.Sprintf("FHIR %.64s", cmp.Or(item.ResourceType, "entry"))
}

func (c *Collection) addResource(item fhir.Item) {
	if item.ResourceType.DescribesSpecimens() {
		c.resources.specimens.Add(item.FullURL, item.Text)
	}
	switch {
	case item.Result != nil:
		c.addObservation(&item)
	case item.Person != nil, item.Stay != nil:
		c.resources.addReferent(&item)
		c.Tally.add(kindOf(&item), Context)
	case item.Skipped[0].Reason == fhir.OnePage:
		c.note(item.Skipped[0].Detail)
	case item.Skipped[0].Reason == fhir.Unreadable:
		c.Tally.add(kindOf(&item), c.reject(errors.New(item.Skipped[0].Detail)))
	case item.ResourceType.IsTreatment():
		c.note(treatmentsPassedOver)
		c.Tally.add(kindOf(&item), NotTracked)
	default:
		c.Tally.add(kindOf(&item), NotTracked)
	}
}

func (c *Collection) addObservation(item *fhir.Item) {
	result := item.Result
	subject := shortened(result.Subject.Key())
	code := shortened(result.Code.String())
	var keys []string
	if item.ID != "" {
		keys = append(keys, keyOf(subject, "", item.ID))
	}
	for _, identifier := range result.Identifiers {
		// A laboratory may give every result of an order the same identifier.
		keys = append(keys, keyOf(subject, identifier.Token(), code))
	}
	waiting := observation{
		File: c.here.file, Line: c.here.line, Kind: kindOf(item), Number: c.resources.versions.add(result.Version, keys...),
		Withdraws: result.Status.Withdraws(), Subject: result.Subject.Bare(), Encounter: result.Encounter.Bare(),
	}
	if len(keys) == 0 {
		waiting.List = c.list
	}
	if item.Text != nil {
		waiting.Text = item.Text
		waiting.FullURL = item.FullURL
	}
	c.keepValues(&waiting, item)
	c.resources.observations.add(&waiting)
}

func (c *Collection) keepValues(o *observation, item *fhir.Item) {
	o.Readings = inUTC(item.Result.Readings)
	o.Skipped = item.Skipped
	o.Rows = nil
	for r := range item.Result.Rows {
		if row := &item.Result.Rows[r]; c.rowMatters(row) {
			o.Rows = append(o.Rows, rowInUTC(*row))
		}
	}
}

// judgeBySpecimen reads an Observation again, if the files have turned out to hold its specimen.
func (c *Collection) judgeBySpecimen(o *observation) error {
	if o.Text == nil {
		return nil
	}
	text, hasSpecimen := c.resources.specimens.Enclose(o.FullURL, o.Text)
	if !hasSpecimen {
		return nil
	}
	items, err := c.fhirDecoder().Decode(text)
	if err != nil {
		return err
	}
	if items[0].Result == nil {
		return errors.New(items[0].Skipped[0].Detail)
	}
	c.keepValues(o, &items[0])
	return nil
}

// replacedObservations sets each version against the one in force under the same key.
func replacedObservations(entries iter.Seq[ledgerEntry]) (replaced []int) {
	type occasion struct {
		key string
		at  int64
	}
	inForce := map[string]ledgerEntry{}
	// passed are results whose key has since been used for another time. A file that is given twice repeats them too.
	passed := map[occasion]ledgerEntry{}
	for entry := range entries {
		at := occasion{entry.key, entry.version.At.UnixMicro()}
		earlier, hasEarlier := inForce[entry.key]
		sameTime, wasPassed := passed[at]
		if wasPassed {
			passed[occasion{earlier.key, earlier.version.At.UnixMicro()}] = earlier
			delete(passed, at)
			earlier = sameTime
			inForce[entry.key] = earlier
		}
		version := entry.version
		switch {
		case !hasEarlier || earlier.result == entry.result:
		case version.Precedes(earlier.version):
			replaced = append(replaced, entry.result)
			continue
		case version.Replaces(earlier.version, version.Compare(earlier.version, false)):
			replaced = append(replaced, earlier.result)
		default:
			passed[occasion{earlier.key, earlier.version.At.UnixMicro()}] = earlier
		}
		inForce[entry.key] = entry
	}
	return replaced
}

func (r *resources) find(reference fhir.Reference) referent {
	if found, isKnown := r.byAddress[reference.Reference]; isKnown {
		return found
	}
	if kind, id := reference.Target(); id != "" {
		return r.byAddress[fhir.Refer(kind, id).Reference]
	}
	return referent{}
}

func (c *Collection) takeObservations() error {
	c.resources.versions.settle(replacedObservations)
	for o := range c.resources.observations.all() {
		c.here = place{o.File, o.Line}
		c.list = o.List
		c.Tally.add(o.Kind, c.takeObservation(o))
		if err := c.checkSize(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Collection) takeObservation(o *observation) Outcome {
	if c.resources.versions.replaced[o.Number] || o.Withdraws {
		c.note(notInForce)
		return Withdrawn
	}
	if err := c.judgeBySpecimen(o); err != nil {
		return c.reject(err)
	}
	var taken, rejected int
	otherwise := NotTracked
	for _, skip := range o.Skipped {
		switch skip.Reason {
		case fhir.Unreadable:
			rejected++
			c.reject(errors.New(skip.Detail))
		case fhir.UnmappedCode:
			c.noteUnmapped(skip.Code.String(), skip.Label)
		case fhir.NoValue:
			c.note(skip.Detail + " has no value")
			otherwise = NoValue
		default:
			c.note(skip.String())
		}
	}
	matters := func(row terminology.Row) bool { return len(row.StandIns) > 0 || c.profile.Live && row.MayPage() }
	if len(o.Readings) == 0 && !slices.ContainsFunc(o.Rows, matters) {
		return outcomeOf(0, rejected, otherwise)
	}
	subject, birthDate, err := c.subjectOfResult(o)
	if err != nil {
		return c.reject(err)
	}
	for _, row := range o.Rows {
		c.takeRow(subject, birthDate, row)
	}
	for _, raw := range o.Readings {
		if err := c.take(subject, birthDate, raw); err != nil {
			rejected++
			c.reject(err)
		} else {
			taken++
		}
	}
	if c.isLatest(subject) {
		c.noteMisfiling(c.latest.patient, o)
	}
	return outcomeOf(taken, rejected, otherwise)
}

func (c *Collection) subjectOfResult(result *observation) (subject Subject, birthDate *time.Time, err error) {
	whose := result.Subject
	_, encounterID := result.Encounter.Target()
	subject.Visit = cmp.Or(strings.TrimSpace(result.Encounter.Identifier.Value), encounterID)
	if encounter := c.resources.find(result.Encounter).visit; encounter != nil {
		subject.Visit = encounter.number
		if whose.Key() == "" {
			whose = encounter.subject
		}
	}
	kind, id := whose.Target()
	switch person := c.resources.find(whose).person; {
	case person != nil:
		subject.MRN = person.MRN
		subject.Authority = person.Authority
		birthDate = person.BirthDate
	case whose.Identifier.Value != "":
		subject.MRN = whose.Identifier.Value
		subject.Authority = fhir.Authority(whose.Identifier.System)
	case !slices.Contains([]fhir.Type{"", fhir.TypePatient}, kind):
		err = fmt.Errorf("the subject is a %.40s, not a Patient", kind)
	case id != "", strings.HasPrefix(whose.Reference, "urn:"):
		c.note("the Patient is not in the files, so its id stands for the record number")
		subject.MRN = cmp.Or(id, whose.Reference)
		subject.Authority = fhir.ResourceIDAuthority
	case whose.Reference != "":
		err = fmt.Errorf("the subject %.100q is neither an address such as Patient/123 nor an identifier", whose.Reference)
	}
	return subject, birthDate, err
}

// noteMisfiling tells a patient the numbers that an earlier import of the same files may have used.
func (c *Collection) noteMisfiling(patient *Patient, o *observation) {
	if patient.Misfiled != nil {
		return
	}
	var misfiled Subject
	whose := o.Subject
	_, misfiled.Visit = o.Encounter.Target()
	if encounter := c.resources.find(o.Encounter).visit; encounter != nil {
		misfiled.Visit = encounter.misfiled
		if whose.Key() == "" {
			whose = encounter.subject
		}
	}
	if misfiled.Visit == patient.Visit {
		misfiled.Visit = ""
	}
	if person := c.resources.find(whose).person; person != nil && len(person.Misfiled) > 0 {
		misfiled.MRN = person.Misfiled[0].MRN
		misfiled.Authority = person.Misfiled[0].Authority
	}
	if misfiled != (Subject{}) {
		c.keep(&misfiled.MRN, &misfiled.Authority, &misfiled.Visit)
		patient.Misfiled = &misfiled
	}
}
