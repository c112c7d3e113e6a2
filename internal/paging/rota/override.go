package rota

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Override sets a post's shifts aside for a while, as for a swap or sick leave.
type Override struct {
	ID uuid.UUID `json:"id,omitzero" readOnly:"true"`
	Post
	Person   *Contact  `json:"person,omitempty" doc:"Without one, the role is vacant."`
	StartsAt time.Time `json:"starts_at,omitzero" doc:"Defaults to now."`
	EndsAt   time.Time `json:"ends_at"`
}

// OverrideOf describes a stored override.
func OverrideOf(row models.RotaOverride) Override {
	override := Override{ID: row.ID, Post: Post{row.Role, row.Ward}, StartsAt: row.StartsAt, EndsAt: row.EndsAt}
	if row.Person != "" {
		override.Person = &Contact{row.Person, row.Email, row.Phone}
	}
	return override
}

// AddOverride puts an override on the rota.
func (r Rota) AddOverride(ctx context.Context, tx *postgres.Tx, by auth.Principal, override Override) (Override, error) {
	post, err := r.check(ctx, tx, override.Post)
	if err != nil {
		return Override{}, err
	}
	var person Contact
	if override.Person != nil {
		person, err = override.Person.Checked()
		if err != nil {
			return Override{}, problem.Within("person", err)
		}
	}
	row := models.RotaOverride{
		ID: uuid.Must(uuid.NewV7()), Role: post.Role, Ward: post.Ward, Person: person.Name, Email: person.Email, Phone: person.Phone,
		StartsAt: cmp.Or(override.StartsAt.UTC(), tx.Now), EndsAt: override.EndsAt.UTC(),
	}
	if !row.EndsAt.After(row.StartsAt) || !row.EndsAt.After(tx.Now) {
		return Override{}, problem.Invalid("ends_at", "must be after the start, and in the future")
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "rota.add_override", Detail: describe(row.ID, post, person)})
	return OverrideOf(row), pagingdb.New(tx).InsertOverride(ctx, pagingdb.InsertOverrideParams(row))
}

// RemoveOverride takes an override off the rota.
func (Rota) RemoveOverride(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) error {
	return remove(ctx, tx, by, "override", id, pagingdb.New(tx).DeleteOverride)
}
