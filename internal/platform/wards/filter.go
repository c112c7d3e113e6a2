package wards

import (
	"context"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
)

// Filter finds a ward's records. The zero value is for every ward.
type Filter struct {
	Name string
	// Formerly are the other names that it has had in Postgres, before the policy renamed it.
	Formerly []string
	// replaced are spellings that only the rota, events or search can still have.
	replaced []string
}

// Spellings are all that the rota or an event can have for the ward.
func (f Filter) Spellings() []string {
	if f.Name == "" {
		return nil
	}
	return slices.Concat([]string{f.Name}, f.Formerly, f.replaced)
}

// Find gives the filter for a ward as somebody typed it.
func Find(ctx context.Context, db postgres.Querier, hospital *policy.Policy, typed string) (Filter, error) {
	known, err := Read(ctx, db, hospital, typed)
	if err != nil {
		return Filter{}, err
	}
	return known.filter(typed), nil
}

func (d Directory) filter(typed string) Filter {
	found := Filter{Name: d.Name(typed), Formerly: []string{}}
	for _, row := range d.related(found.Name) {
		if d.Name(row.Name) != found.Name {
			continue
		}
		for _, spelling := range row.Spellings {
			if spelling != found.Name {
				found.Formerly = append(found.Formerly, spelling)
			}
		}
		found.replaced = append(found.replaced, row.Replaced...)
	}
	return found
}

// Renamed gives today's name for each stored one that differs from it.
func (d Directory) Renamed() map[string]string {
	names := map[string]string{}
	for _, rows := range d.seen {
		for _, row := range rows {
			name := d.Name(row.Name)
			for _, spelling := range row.Spellings {
				if spelling != name {
					names[spelling] = name
				}
			}
		}
	}
	return names
}
