package people

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Directory finds people by what a rota says of them. Nobody else adds a person until its transaction ends.
type Directory struct {
	// Added are the names of those whom it did not have.
	Added []string

	tx              *postgres.Tx
	byName, byEmail map[string][]*models.Person
}

// OpenDirectory reads everyone.
func OpenDirectory(ctx context.Context, tx *postgres.Tx) (*Directory, error) {
	if err := lock(ctx, tx); err != nil {
		return nil, err
	}
	rows, err := peopledb.New(tx).AllPeople(ctx)
	if err != nil {
		return nil, fmt.Errorf("read people: %w", err)
	}
	d := &Directory{tx: tx, byName: map[string][]*models.Person{}, byEmail: map[string][]*models.Person{}}
	for i := range rows {
		d.index(&rows[i])
	}
	return d, nil
}

func (d *Directory) index(row *models.Person) {
	put := func(index map[string][]*models.Person, key string) {
		if key != "" && !slices.Contains(index[key], row) {
			index[key] = append(index[key], row)
		}
	}
	for _, key := range View(*row).nameKeys() {
		put(d.byName, key)
	}
	put(d.byEmail, strings.ToLower(row.Email))
}

// Has reports whether anyone has a name.
func (d *Directory) Has(name string) bool { return len(d.byName[nameKey(name)]) > 0 }

// Resolve finds the person whom some checked details mean, or adds them.
func (d *Directory) Resolve(ctx context.Context, by auth.Principal, details Details) (Person, error) {
	row, err := d.find(details)
	if err != nil {
		return Person{}, err
	}
	if row == nil {
		added, err := insert(ctx, d.tx, peopledb.InsertPersonParams{Name: details.Name, Email: details.Email, Phone: details.Phone})
		if err != nil {
			return Person{}, err
		}
		d.index(&added)
		d.Added = append(d.Added, added.Name)
		return View(added), nil
	}
	// A person's address is where every ward's pages go, so someone with a limit does not change it.
	if by.Limit == nil {
		if err := d.complete(ctx, by, row, details); err != nil {
			return Person{}, err
		}
	}
	return View(*row), nil
}

// find gives nil for someone new.
func (d *Directory) find(details Details) (*models.Person, error) {
	named := d.byName[nameKey(details.Name)]
	if details.Email != "" {
		addressed := d.byEmail[strings.ToLower(details.Email)]
		// An address alone may be a ward's mailbox, unless somebody signs in with it.
		both := those(addressed, func(row *models.Person) bool { return slices.Contains(named, row) })
		sure := slices.Concat(those(both, signsIn), both, those(addressed, signsIn))
		if len(sure) > 0 {
			return sure[0], nil
		}
		named = those(named, func(row *models.Person) bool { return row.Email == "" })
	}
	if len(named) > 1 && details.Phone != "" {
		if numbered := those(named, func(row *models.Person) bool { return row.Phone == details.Phone }); len(numbered) == 1 {
			return numbered[0], nil
		}
	}
	switch len(named) {
	case 0:
		return nil, nil
	case 1:
		return named[0], nil
	default:
		return nil, problem.Invalid("name", "%d people are called %q (%s): give an e-mail address or a fuller name, or merge them if they are one",
			len(named), details.Name, tellApart(named))
	}
}

// complete fills in what was not known of a person, and changes nothing that was.
func (d *Directory) complete(ctx context.Context, by auth.Principal, row *models.Person, details Details) error {
	fuller := *row
	fuller.Email = cmp.Or(row.Email, details.Email)
	if hasOnlyUsername(*row) && !View(*row).IsCalled(details.Name) {
		fuller.Name = details.Name
	}
	if fuller.Email == row.Email && fuller.Name == row.Name {
		return nil
	}
	saved, err := save(ctx, d.tx, fuller)
	if err != nil {
		return err
	}
	*row = saved
	d.index(row)
	audit(ctx, d.tx, by, "rota.change_person", saved)
	return nil
}

func signsIn(row *models.Person) bool { return row.Identity != nil }

func those(rows []*models.Person, keep func(*models.Person) bool) []*models.Person {
	return slices.DeleteFunc(slices.Clone(rows), func(row *models.Person) bool { return !keep(row) })
}

func tellApart(rows []*models.Person) string {
	var marks []string
	for _, row := range rows {
		marks = append(marks, cmp.Or(row.Email, row.Phone, "id "+row.ID.String()))
	}
	return strings.Join(marks, ", ")
}
