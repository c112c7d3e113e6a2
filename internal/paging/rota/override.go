package rota

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Override changes who holds a post for a while, as for a swap or sick leave.
type Override struct {
	ID uuid.UUID `json:"id,omitzero" readOnly:"true"`
	Post
	Person    *Contact  `json:"person,omitempty" doc:"Without one, nobody takes the place of those who are set aside."`
	InsteadOf *Contact  `json:"instead_of,omitempty" doc:"Sets aside only this holder, whenever they would be on. Without it or extra, all are set aside."`
	Extra     bool      `json:"extra,omitempty" doc:"Sets nobody aside."`
	StartsAt  time.Time `json:"starts_at,omitzero" doc:"Defaults to now."`
	EndsAt    time.Time `json:"ends_at"`
	Version   int       `json:"version,omitempty" doc:"A change must give the one that it was made from."`
	NotOn     []string  `json:"not_on,omitempty" readOnly:"true" doc:"For an override on every ward: those whose own entries are paged instead, for some of its time."`
}

// AddOverride puts an override on the rota.
func (r Rota) AddOverride(ctx context.Context, tx *postgres.Tx, by auth.Principal, override Override) (Override, error) {
	row, err := r.overrideRow(ctx, tx, by, override, models.RotaOverride{ID: uuid.Must(uuid.NewV7()), StartsAt: tx.Now})
	if err != nil {
		return Override{}, err
	}
	if err := pagingdb.New(tx).InsertOverride(ctx, pagingdb.InsertOverrideParams(row)); err != nil {
		return Override{}, fmt.Errorf("store an override: %w", err)
	}
	return r.auditOverride(ctx, tx, by, "rota.add_override", row)
}

// ChangeOverride replaces an override, unless it has changed since the version given.
func (r Rota) ChangeOverride(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, override Override) (Override, error) {
	if override.Version == anyVersion {
		return Override{}, errNoVersion
	}
	was, err := pagingdb.New(tx).LockOverride(ctx, id)
	if err := checkLocked(err, "override", id, was.Version, override.Version); err != nil {
		return Override{}, err
	}
	row, err := r.overrideRow(ctx, tx, by, override, was)
	if err != nil {
		return Override{}, err
	}
	if err := pagingdb.New(tx).UpdateOverride(ctx, pagingdb.UpdateOverrideParams(row)); err != nil {
		return Override{}, fmt.Errorf("store override %s: %w", id, err)
	}
	return r.auditOverride(ctx, tx, by, "rota.change_override", row)
}

// RemoveOverride takes an override off the rota. A version of 0 is any.
func (r Rota) RemoveOverride(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, version int) error {
	was, err := pagingdb.New(tx).LockOverride(ctx, id)
	if err := checkLocked(err, "override", id, was.Version, version); err != nil {
		return err
	}
	if err := pagingdb.New(tx).DeleteOverride(ctx, id); err != nil {
		return fmt.Errorf("remove override %s: %w", id, err)
	}
	_, err = r.auditOverride(ctx, tx, by, "rota.remove_override", was)
	return err
}

func (r Rota) auditOverride(ctx context.Context, tx *postgres.Tx, by auth.Principal, action postgres.Action, row models.RotaOverride) (Override, error) {
	shown, err := r.describeOverrides(ctx, tx, []models.RotaOverride{row}, tx.Now)
	if err != nil {
		return Override{}, err
	}
	override := shown[0]
	detail := describe(override.ID, override.Post, *cmp.Or(override.Person, &Contact{}))
	if override.InsteadOf != nil {
		detail += fmt.Sprintf(", instead of %q", override.InsteadOf.Name)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: action, Detail: detail})
	return override, nil
}

// overrideRow checks an override, and gives the row that follows one.
func (r Rota) overrideRow(ctx context.Context, tx *postgres.Tx, by auth.Principal, override Override, was models.RotaOverride) (models.RotaOverride, error) {
	post, err := r.check(ctx, tx, override.Post, was.Ward)
	if err != nil {
		return was, err
	}
	row := models.RotaOverride{
		ID: was.ID, Version: was.Version + 1, Role: post.Role, Ward: post.Ward, Extra: override.Extra,
		StartsAt: cmp.Or(override.StartsAt.UTC(), was.StartsAt), EndsAt: override.EndsAt.UTC(),
	}
	switch {
	case !row.EndsAt.After(row.StartsAt) || !row.EndsAt.After(tx.Now):
		return row, problem.Invalid("ends_at", "must be after the start, and in the future")
	case override.Extra && (override.Person == nil || override.InsteadOf != nil):
		return row, problem.Invalid("extra", "needs a person, who is instead of nobody")
	}
	everyone, err := people.OpenDirectory(ctx, tx)
	if err != nil {
		return row, err
	}
	if override.InsteadOf != nil {
		away, err := resolve(ctx, tx, by, everyone, *override.InsteadOf)
		if err != nil {
			return row, problem.Within("instead_of", err)
		}
		if len(everyone.Added) > 0 {
			return row, problem.Invalid("instead_of", "the rota has nobody called %q", everyone.Added[0])
		}
		row.InsteadOf = &away.ID
	}
	holders := []Holder{}
	if override.Person != nil {
		holder, err := resolve(ctx, tx, by, everyone, *override.Person)
		if err != nil {
			return row, problem.Within("person", err)
		}
		holders = append(holders, holder)
	}
	row.Holders, err = json.Marshal(holders)
	return row, err
}
