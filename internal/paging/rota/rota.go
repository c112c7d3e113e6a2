// Package rota says who holds each on-call role, from weekly shifts, imported ones and overrides.
package rota

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// Rota reads and changes the rota. Each change is audited.
type Rota struct{ Policy *policies.Live }

// Post is a role, on one ward or on all.
type Post struct {
	Role escalation.Role `json:"role" maxLength:"200" doc:"One that the policy's steps name."`
	Ward string          `json:"ward,omitempty" maxLength:"100" doc:"One that the policy lists, or that has had a patient. Without one, every ward."`
}

// OnWard is empty for a post on every ward.
func (p Post) OnWard() string { return p.Ward }

func (p Post) String() string { return string(p.Role) + " on " + cmp.Or(p.Ward, "every ward") }

// check refuses a role that nothing pages, and a ward that is nowhere: a misspelling would leave the real post vacant.
// An entry may stay on the ward that it had.
func (r Rota) check(ctx context.Context, tx *postgres.Tx, post Post, hadWard string) (Post, error) {
	hospital := r.Policy.Current()
	role, isPaged := FindRole(hospital, string(post.Role))
	if !isPaged {
		return post, problem.Invalid("role", "no step of the policy pages %q; its roles are %q", strings.TrimSpace(string(post.Role)), hospital.Roles())
	}
	known, err := wards.Read(ctx, tx, hospital, post.Ward, hadWard)
	if err != nil {
		return post, err
	}
	name := known.Name(post.Ward)
	if name == "" && post.Ward != "" {
		return post, problem.Invalid("ward", "is blank: name a ward, or leave it out for every ward")
	}
	if name != "" && name != known.Name(hadWard) && !known.Exists(name) {
		return post, problem.Invalid("ward", "there is no ward %q: check its spelling or, if it has had no patient yet, list it under wards in the policy", name)
	}
	ward, err := wards.RegisterForRota(ctx, tx, hospital, post.Ward)
	return Post{Role: role, Ward: ward}, err
}

// FindRole gives the policy's spelling of a role.
func FindRole(hospital *policy.Policy, typed string) (escalation.Role, bool) {
	roles := hospital.Roles()
	typed = strings.TrimSpace(typed)
	found := slices.Index(roles, escalation.Role(typed))
	if found < 0 {
		found = slices.IndexFunc(roles, func(role escalation.Role) bool { return strings.EqualFold(string(role), typed) })
	}
	if found < 0 {
		return "", false
	}
	return roles[found], true
}

// Holders are the people on call, by role. A vacant role is absent.
type Holders map[escalation.Role][]Contact

// OnCall says who holds each role for a ward at a time.
func (r Rota) OnCall(ctx context.Context, db postgres.Querier, ward string, at time.Time) (Holders, error) {
	found, err := wards.Find(ctx, db, r.Policy.Current(), ward)
	if err != nil {
		return nil, err
	}
	schedule, err := r.readSchedule(ctx, db, oneWard(found), at, at.Add(time.Microsecond))
	if err != nil {
		return nil, err
	}
	holders := Holders{}
	for post := range schedule.spans {
		if held := schedule.HoldersOf(Post{Role: post.Role, Ward: found.Name}, at); len(held) > 0 {
			holders[post.Role] = held
		}
	}
	return holders, nil
}

func describe(id uuid.UUID, post Post, contacts ...Contact) string {
	names := make([]string, len(contacts))
	for i, contact := range contacts {
		names[i] = contact.Name
	}
	return fmt.Sprintf("%s: role %q, ward %q, person %q", id, post.Role, post.Ward, strings.Join(names, ", "))
}

// checkLocked explains why an entry could not be locked, or refuses a change that was made from another version of it.
func checkLocked(err error, kind string, id uuid.UUID, stored, seen int) error {
	switch {
	case postgres.IsNoRows(err):
		return problem.NotFound("there is no %s %s", kind, id)
	case err != nil:
		return fmt.Errorf("read %s %s: %w", kind, id, err)
	case seen != anyVersion && seen != stored:
		return problem.Conflict("version", "someone has changed this %s since you read it; read it again", kind)
	default:
		return nil
	}
}

// anyVersion will do to remove an entry, but not to change one.
const anyVersion = 0

var errNoVersion = problem.Invalid("version", "give the version that you read, so that nobody else's change is lost")
