// Package rota says who holds each on-call role, from weekly shifts and one-off overrides.
package rota

import (
	"context"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// Rota reads and changes the rota. Each change is audited.
type Rota struct{ Policy *policies.Live }

// Contact is someone who can be paged.
type Contact struct {
	Name  string `json:"name" maxLength:"200"`
	Email string `json:"email,omitempty" maxLength:"254"`
	Phone string `json:"phone,omitempty" maxLength:"50" doc:"A telephone or bleep number, passed on to the webhook."`
}

// Checked tidies what was typed, and refuses what could not be paged.
func (p Contact) Checked() (Contact, error) {
	p = Contact{strings.TrimSpace(p.Name), strings.TrimSpace(p.Email), strings.TrimSpace(p.Phone)}
	if p.Email != "" {
		address, err := mail.ParseAddress(p.Email)
		if err != nil {
			return p, problem.Invalid("email", "%q is not one e-mail address", p.Email)
		}
		p.Email = address.Address
	}
	return p, problem.Require("name", p.Name)
}

// Post is a role, on one ward or on all.
type Post struct {
	Role escalation.Role `json:"role" maxLength:"200" doc:"One that the policy's steps name."`
	Ward string          `json:"ward,omitempty" maxLength:"100" doc:"Without one, every ward."`
}

// OnWard is empty for a post on every ward.
func (p Post) OnWard() string { return p.Ward }

// check refuses a role that nothing pages: a misspelling would leave the real one vacant.
func (r Rota) check(ctx context.Context, tx *postgres.Tx, post Post) (Post, error) {
	roles := r.Policy.Current().Roles()
	typed := strings.TrimSpace(string(post.Role))
	found := slices.Index(roles, escalation.Role(typed))
	if found < 0 {
		found = slices.IndexFunc(roles, func(role escalation.Role) bool { return strings.EqualFold(string(role), typed) })
	}
	if found < 0 {
		return post, problem.Invalid("role", "no step of the policy pages %q; its roles are %q", typed, roles)
	}
	ward, err := wards.RegisterForRota(ctx, tx, r.Policy.Current(), post.Ward)
	return Post{Role: roles[found], Ward: ward}, err
}

// Holders are the people on call, by role. A vacant role is absent.
type Holders map[escalation.Role]Contact

// OnCall says who holds each role for a ward at a time.
func (r Rota) OnCall(ctx context.Context, db postgres.Querier, ward string, at time.Time) (Holders, error) {
	hospital := r.Policy.Current()
	found, err := wards.Find(ctx, db, hospital, ward)
	if err != nil {
		return nil, err
	}
	shifts, err := pagingdb.New(db).ShiftsCovering(ctx, found.Spellings())
	if err != nil {
		return nil, fmt.Errorf("read the rota's shifts: %w", err)
	}
	overrides, err := pagingdb.New(db).OverridesCovering(ctx, pagingdb.OverridesCoveringParams{Spellings: found.Spellings(), At: at})
	if err != nil {
		return nil, fmt.Errorf("read the rota's overrides: %w", err)
	}
	return resolve(shifts, overrides, hospital, at), nil
}

// resolve lays a ward's entries over the hospital's, overrides over shifts, and newer over older.
// A ward's shift goes by its clocks, and one for every ward by the hospital's.
func resolve(shifts []models.RotaShift, overrides []models.RotaOverride, hospital *policy.Policy, at time.Time) Holders {
	holders := Holders{}
	for _, forWard := range []bool{false, true} {
		for _, shift := range shifts {
			local := at.In(hospital.For(shift.Ward).TimeZone.Location)
			if (shift.Ward != "") == forWard && covers(shift, local) {
				holders[shift.Role] = Contact{shift.Person, shift.Email, shift.Phone}
			}
		}
		for _, override := range overrides {
			if (override.Ward != "") == forWard {
				holders[override.Role] = Contact{override.Person, override.Email, override.Phone}
			}
		}
	}
	maps.DeleteFunc(holders, func(_ escalation.Role, person Contact) bool { return person.Name == "" })
	return holders
}

func describe(id uuid.UUID, post Post, person Contact) string {
	return fmt.Sprintf("%s: role %q, ward %q, person %q", id, post.Role, post.Ward, person.Name)
}

func remove(ctx context.Context, tx *postgres.Tx, by auth.Principal, kind string, id uuid.UUID, erase func(context.Context, uuid.UUID) (int64, error)) error {
	removed, err := erase(ctx, id)
	if err != nil {
		return fmt.Errorf("remove %s %s: %w", kind, id, err)
	}
	if removed == 0 {
		return problem.NotFound("there is no %s %s", kind, id)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: postgres.Action("rota.remove_" + kind), Detail: id.String()})
	return nil
}
