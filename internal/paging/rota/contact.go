package rota

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// Contact is someone who can be paged.
type Contact struct {
	ID    uuid.UUID `json:"id,omitzero" doc:"One of the people at /people. Without it, they are found by name and e-mail address, or added."`
	Name  string    `json:"name" required:"false" maxLength:"200"`
	Email string    `json:"email,omitempty" maxLength:"254"`
	Phone string    `json:"phone,omitempty" maxLength:"50" doc:"A telephone or bleep number. One that is not the person's own holds for this entry alone."`
}

// Checked tidies what was typed, and refuses what could not be paged.
func (c Contact) Checked() (Contact, error) {
	details, err := c.details().Checked()
	return Contact{ID: c.ID, Name: details.Name, Email: details.Email, Phone: details.Phone}, err
}

func (c Contact) details() people.Details {
	return people.Details{Name: c.Name, Email: c.Email, Phone: c.Phone}
}

// Holder is a person as an entry stores them: with only the address and the number that are not their own.
type Holder struct {
	ID    uuid.UUID `json:"id"`
	Email string    `json:"email,omitempty"`
	Phone string    `json:"phone,omitempty"`
}

// HolderOf stores what checked details say beyond their person's record.
func HolderOf(person people.Person, details people.Details) Holder {
	holder := Holder{ID: person.ID}
	if !strings.EqualFold(details.Email, person.Email) {
		holder.Email = details.Email
	}
	if details.Phone != person.Phone {
		holder.Phone = details.Phone
	}
	return holder
}

// resolve finds or adds the person whom a contact means.
func resolve(ctx context.Context, tx *postgres.Tx, by auth.Principal, everyone *people.Directory, contact Contact) (Holder, error) {
	if contact.ID == uuid.Nil {
		details, err := contact.details().Checked()
		if err != nil {
			return Holder{}, err
		}
		person, err := everyone.Resolve(ctx, by, details)
		return HolderOf(person, details), err
	}
	person, err := identify(ctx, tx, contact)
	if err != nil {
		return Holder{}, err
	}
	contact.Name = person.Name
	details, err := contact.details().Checked()
	return HolderOf(person, details), err
}

// identify refuses a name that was changed while the id was left, which would page the wrong person.
func identify(ctx context.Context, tx *postgres.Tx, contact Contact) (people.Person, error) {
	person, err := people.Get(ctx, tx, contact.ID)
	switch {
	case problem.Is(err, problem.KindNotFound):
		return person, problem.Invalid("id", "there is no person %s", contact.ID)
	case err != nil:
		return person, err
	case contact.Name != "" && !person.IsCalled(contact.Name):
		return person, problem.Invalid("id", "is %s's, not %s's: leave it out to find someone by name", person.Name, contact.Name)
	default:
		return person, nil
	}
}

// roll has the people of some stored entries.
type roll struct {
	ids    []uuid.UUID
	people map[uuid.UUID]people.Person
}

// note decodes an entry's holders, and has them read with the rest.
func (r *roll) note(stored []byte) ([]Holder, error) {
	var holders []Holder
	if err := json.Unmarshal(stored, &holders); err != nil {
		return nil, fmt.Errorf("read the holders of a rota entry: %w", err)
	}
	for _, holder := range holders {
		r.ids = append(r.ids, holder.ID)
	}
	return holders, nil
}

func (r *roll) read(ctx context.Context, db postgres.Querier) (err error) {
	r.people, err = people.ByID(ctx, db, r.ids)
	return err
}

func (r *roll) contact(holder Holder) Contact {
	person := r.people[holder.ID]
	return Contact{ID: person.ID, Name: person.Name, Email: cmp.Or(holder.Email, person.Email), Phone: cmp.Or(holder.Phone, person.Phone)}
}

func (r *roll) contacts(holders []Holder) []Contact {
	contacts := make([]Contact, len(holders))
	for i, holder := range holders {
		contacts[i] = r.contact(holder)
	}
	return contacts
}
