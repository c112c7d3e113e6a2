// Package access decides which patients someone who is limited to sites or wards may see.
package access

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/access/accessdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// pageLasts is how long a page opens its patient's chart, once its episode has closed, counted from when it was made.
const pageLasts = 24 * time.Hour

// ErrOutside is also the answer about something that does not exist, which therefore cannot be told from it.
var ErrOutside = problem.Forbidden("this patient is not on one of your wards; in an emergency, clinical staff can open the chart with a reason")

// ErrWholeHospital refuses what cannot be divided by ward.
var ErrWholeHospital = problem.Forbidden("this covers the whole hospital, and you are limited to some of its sites or wards")

// Reach is what one person may see at one moment. A nil Reach is everything.
type Reach struct {
	person string
	places wards.Places
	wards  []string
	also   []uuid.UUID
}

// ReadReach makes no query for someone who has no limit.
func ReadReach(ctx context.Context, db postgres.Querier, hospital *policy.Policy, by auth.Principal) (*Reach, error) {
	if by.Limit == nil {
		return nil, nil
	}
	known, err := wards.ReadAll(ctx, db, hospital)
	if err != nil {
		return nil, err
	}
	places := known.Places(by.Limit.Sites, by.Limit.Wards)
	reach := &Reach{person: by.Name, places: places, wards: places.Spellings()}
	now := postgres.Now()
	reach.also, err = accessdb.New(db).SubjectsBeyondWards(ctx, accessdb.SubjectsBeyondWardsParams{
		Person: by.Name, Identity: string(by.Identity), Username: by.Username, Email: by.Email,
		Wards: reach.wards, Now: now, PagedSince: now.Add(-pageLasts),
	})
	if err != nil {
		return nil, fmt.Errorf("read whom %s may see: %w", by.Name, err)
	}
	return reach, nil
}

type reachKey struct{}

// WithReach limits all the work that is done under a context.
func WithReach(ctx context.Context, reach *Reach) context.Context {
	return context.WithValue(ctx, reachKey{}, reach)
}

// ReachOf is that of the caller whose request this is.
func ReachOf(ctx context.Context) *Reach {
	reach, _ := ctx.Value(reachKey{}).(*Reach)
	return reach
}

// Wards are the spellings that a query should keep to. They are nil only if there is no limit.
func (r *Reach) Wards() []string {
	if r == nil {
		return nil
	}
	return r.wards
}

// Also are the stays on other wards that a query should add, and any other subjects that have paged the person.
func (r *Reach) Also() []uuid.UUID {
	if r == nil {
		return nil
	}
	return r.also
}

// Unknown are the names in the limit that cover no ward.
func (r *Reach) Unknown() []string {
	if r == nil {
		return nil
	}
	return r.places.Unknown()
}

// HasWard takes any of a ward's names.
func (r *Reach) HasWard(ward string) bool { return r == nil || r.places.Has(ward) }

// Has takes a stay or another subject, and the ward that it has now.
func (r *Reach) Has(subject uuid.UUID, ward string) bool {
	return r.HasWard(ward) || slices.Contains(r.also, subject)
}

// CheckWard takes an empty name for every ward.
func (r *Reach) CheckWard(ward string) error {
	switch {
	case r.HasWard(ward):
		return nil
	case ward == "":
		return ErrWholeHospital
	default:
		return problem.Forbidden("%.100s is not one of your wards", ward)
	}
}
