package files

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// resources wait until every file is read, since an Observation may come before its Patient or its amendment.
type resources struct {
	byAddress    map[string]*fhir.Item
	observations []*observation
	// latest has the version in force, under each name that ties versions together.
	latest map[resultKey]*observation
}

type observation struct {
	fhir.Item
	where    place
	replaced bool
}

type resultKey struct {
	subject      string
	system, name string
}

func kindOf(item *fhir.Item) string {
	return fmt.Sprintf("FHIR %.64s", cmp.Or(item.ResourceType, "entry"))
}

func (r *resources) add(c *Collection, item fhir.Item) {
	if r.byAddress == nil {
		r.byAddress = map[string]*fhir.Item{}
		r.latest = map[resultKey]*observation{}
	}
	switch {
	case item.Result != nil:
		r.addObservation(&observation{Item: item, where: c.here})
	case item.Person != nil, item.Stay != nil:
		for _, address := range []string{item.FullURL, fhir.Refer(item.ResourceType, item.ID).Reference} {
			if address != "" {
				r.byAddress[address] = &item
			}
		}
		c.Tally.add(kindOf(&item), Context)
	case item.Skipped[0].Reason == fhir.Unreadable:
		c.Tally.add(kindOf(&item), c.reject(errors.New(item.Skipped[0].Detail)))
	default:
		c.Tally.add(kindOf(&item), NotTracked)
	}
}

func (r *resources) addObservation(o *observation) {
	r.observations = append(r.observations, o)
	var keys []resultKey
	if o.ID != "" {
		keys = append(keys, resultKey{o.Result.Subject.Key(), "", o.ID})
	}
	for _, identifier := range o.Result.Identifiers {
		// A laboratory may give every result of an order the same identifier.
		keys = append(keys, resultKey{o.Result.Subject.Key(), identifier.Token(), o.Result.Code.String()})
	}
	for _, key := range keys {
		r.addVersion(key, o)
	}
}

func (r *resources) addVersion(key resultKey, o *observation) {
	earlier := r.latest[key]
	if earlier == nil || earlier == o {
		r.latest[key] = o
		return
	}
	version := o.Result.Version
	other := earlier.Result.Version
	if version.Precedes(other) {
		o.replaced = true
		return
	}
	if version.Replaces(other, version.Compare(other, false)) {
		earlier.replaced = true
	}
	r.latest[key] = o
}

func (r *resources) find(reference fhir.Reference) *fhir.Item {
	if item := r.byAddress[reference.Reference]; item != nil {
		return item
	}
	if kind, id := reference.Target(); id != "" {
		return r.byAddress[fhir.Refer(kind, id).Reference]
	}
	return nil
}

func (c *Collection) takeObservations() error {
	for _, o := range c.resources.observations {
		c.here = o.where
		c.Tally.add(kindOf(&o.Item), c.takeObservation(o))
		if err := c.checkSize(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Collection) takeObservation(o *observation) Outcome {
	if o.replaced || o.Result.Status.Withdraws() {
		c.note(notInForce)
		return Withdrawn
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
	if len(o.Result.Readings) == 0 && !slices.ContainsFunc(o.Result.Rows, matters) {
		return outcomeOf(0, rejected, otherwise)
	}
	subject, birthDate, err := c.subjectOfResult(o.Result)
	if err != nil {
		return c.reject(err)
	}
	for _, row := range o.Result.Rows {
		c.takeRow(subject, birthDate, row)
	}
	for _, raw := range o.Result.Readings {
		if err := c.take(subject, birthDate, raw); err != nil {
			rejected++
			c.reject(err)
		} else {
			taken++
		}
	}
	return outcomeOf(taken, rejected, otherwise)
}

func (c *Collection) subjectOfResult(result *fhir.Result) (subject Subject, birthDate *time.Time, err error) {
	whose := result.Subject
	_, subject.Visit = result.Encounter.Target()
	if encounter := c.resources.find(result.Encounter); encounter != nil && encounter.Stay != nil {
		subject.Visit = cmp.Or(encounter.Stay.Visit, encounter.ID)
		if whose.Key() == "" {
			whose = encounter.Stay.Subject
		}
		if encounter.Stay.Outpatient {
			subject.Visit = ""
		}
	}
	kind, id := whose.Target()
	switch patient := c.resources.find(whose); {
	case patient != nil && patient.Person != nil:
		subject.MRN = patient.Person.MRN
		subject.Authority = patient.Person.Authority
		birthDate = patient.Person.BirthDate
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
