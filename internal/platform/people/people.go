// Package people keeps one record of each member of staff, which the rota, pages and their sign-in all refer to.
package people

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Person is someone who is on the rota, or has signed in.
type Person struct {
	ID       uuid.UUID `json:"id" readOnly:"true"`
	Name     string    `json:"name" maxLength:"200"`
	Also     []string  `json:"also,omitempty" maxItems:"50" doc:"Other names by which a rota may have them, such as initials."`
	Email    string    `json:"email,omitempty" maxLength:"254"`
	Phone    string    `json:"phone,omitempty" maxLength:"50"`
	Channels []string  `json:"channels,omitempty" readOnly:"true" doc:"Those that they prefer, in order."`
	SignsIn  bool      `json:"signs_in" readOnly:"true" doc:"Whether a sign-in is known to be theirs."`
	Username string    `json:"username,omitempty" readOnly:"true" doc:"The name that that sign-in had at first."`
	Version  int       `json:"version" doc:"A change must give the one that it was made from."`
}

// View describes a stored person.
func View(row models.Person) Person {
	return Person{
		ID: row.ID, Name: row.Name, Also: row.Also, Email: row.Email, Phone: row.Phone, Channels: row.Channels,
		SignsIn: row.Identity != nil, Username: row.Username, Version: row.Version,
	}
}

// ByID gives, for the id of someone who has been merged, the person who was kept.
func ByID(ctx context.Context, db postgres.Querier, ids []uuid.UUID) (map[uuid.UUID]Person, error) {
	rows, err := peopledb.New(db).PeopleByID(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read people: %w", err)
	}
	found := make(map[uuid.UUID]Person, len(rows))
	for _, row := range rows {
		found[row.GivenID] = View(row.Person)
	}
	return found, nil
}

// Get is ByID for one.
func Get(ctx context.Context, db postgres.Querier, id uuid.UUID) (Person, error) {
	row, err := read(ctx, db, id)
	return View(row), err
}

func read(ctx context.Context, db postgres.Querier, id uuid.UUID) (models.Person, error) {
	rows, err := peopledb.New(db).PeopleByID(ctx, []uuid.UUID{id})
	if err != nil {
		return models.Person{}, fmt.Errorf("read person %s: %w", id, err)
	}
	if len(rows) == 0 {
		return models.Person{}, problem.NotFound("there is no person %s", id)
	}
	return rows[0].Person, nil
}

// Update stores a person's names, address, number and channels, unless they have changed since its version.
func Update(ctx context.Context, tx *postgres.Tx, by auth.Principal, changed Person) (Person, error) {
	details, err := Details{Name: changed.Name, Email: changed.Email, Phone: changed.Phone}.Checked()
	if err != nil {
		return Person{}, err
	}
	row, err := read(ctx, tx, changed.ID)
	if err != nil {
		return Person{}, err
	}
	if row.ID != changed.ID {
		return Person{}, problem.Conflict("", "this person has been merged into %s", row.Name)
	}
	also := changed.Also
	if row.Name != details.Name {
		// A spreadsheet may go on using the old name.
		also = append(slices.Clone(also), row.Name)
	}
	row.Name = details.Name
	row.Also = otherNames(row.Name, also)
	row.Email = details.Email
	row.Phone = details.Phone
	row.Channels = append([]string{}, changed.Channels...)
	row.Version = changed.Version
	row, err = save(ctx, tx, row)
	if err != nil {
		return Person{}, err
	}
	audit(ctx, tx, by, "rota.change_person", row)
	return View(row), nil
}

// Merge makes one person of two. It keeps the one who signs in, since their devices and settings are theirs alone.
func Merge(ctx context.Context, tx *postgres.Tx, by auth.Principal, id, otherID uuid.UUID) (Person, error) {
	if err := lock(ctx, tx); err != nil {
		return Person{}, err
	}
	kept, err := read(ctx, tx, id)
	if err != nil {
		return Person{}, err
	}
	other, err := read(ctx, tx, otherID)
	if err != nil {
		return Person{}, err
	}
	switch {
	case kept.ID == other.ID:
		return View(kept), nil
	case kept.Identity != nil && other.Identity != nil:
		return Person{}, problem.Conflict("", "%s and %s each have a sign-in of their own, so they cannot be merged", kept.Name, other.Name)
	case other.Identity != nil:
		kept, other = other, kept
	}
	names := slices.Concat([]string{kept.Name, other.Name}, kept.Also, other.Also)
	if hasOnlyUsername(kept) {
		kept.Name = other.Name
	}
	kept.Also = otherNames(kept.Name, names)
	kept.Email = cmp.Or(kept.Email, other.Email)
	kept.Phone = cmp.Or(kept.Phone, other.Phone)
	if err := peopledb.New(tx).MergePerson(ctx, peopledb.MergePersonParams{ID: other.ID, Kept: kept.ID}); err != nil {
		return Person{}, fmt.Errorf("merge person %s: %w", other.ID, err)
	}
	kept, err = save(ctx, tx, kept)
	if err != nil {
		return Person{}, err
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "rota.merge_people", Detail: fmt.Sprintf("%s %q into %s %q", other.ID, other.Name, kept.ID, kept.Name)})
	return View(kept), nil
}

// hasOnlyUsername is true of someone who signed in before anybody gave their name.
func hasOnlyUsername(row models.Person) bool { return row.Name == row.Username && len(row.Also) == 0 }

func lock(ctx context.Context, tx *postgres.Tx) error {
	if err := peopledb.New(tx).LockPeople(ctx); err != nil {
		return fmt.Errorf("wait for other changes to people: %w", err)
	}
	return nil
}

func insert(ctx context.Context, tx *postgres.Tx, person peopledb.InsertPersonParams) (models.Person, error) {
	person.ID = uuid.Must(uuid.NewV7())
	row, err := peopledb.New(tx).InsertPerson(ctx, person)
	if err != nil {
		return row, fmt.Errorf("add a person: %w", err)
	}
	return row, nil
}

func save(ctx context.Context, tx *postgres.Tx, row models.Person) (models.Person, error) {
	saved, err := peopledb.New(tx).UpdatePerson(ctx, peopledb.UpdatePersonParams{
		ID: row.ID, Version: row.Version, Name: row.Name, Also: row.Also, Email: row.Email, Phone: row.Phone, Channels: row.Channels,
		Identity: row.Identity, Username: row.Username,
	})
	if postgres.IsNoRows(err) {
		return saved, problem.Conflict("version", "this person's details have changed since you read them; read them again")
	}
	if err != nil {
		return saved, fmt.Errorf("store person %s: %w", row.ID, err)
	}
	return saved, nil
}

func audit(ctx context.Context, tx *postgres.Tx, by auth.Principal, action postgres.Action, row models.Person) {
	detail := fmt.Sprintf("%s: name %q, e-mail %q, phone %q, channels %q", row.ID, row.Name, row.Email, row.Phone, row.Channels)
	tx.Audit(ctx, postgres.Entry{By: by, Action: action, Detail: detail})
}
