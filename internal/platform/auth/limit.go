package auth

import (
	"slices"
	"strings"
)

// Everywhere lifts a limit that has it as a site or a ward.
const Everywhere = "*"

// Limit keeps someone to the patients of some sites and wards. One that names none keeps them from all.
type Limit struct {
	Sites []string `json:"sites"`
	Wards []string `json:"wards"`
}

// NewLimit gives nil, which is no limit, only if a name is Everywhere.
func NewLimit(sites, wards []string) *Limit {
	limit := &Limit{Sites: sites, Wards: wards}
	if slices.Contains(limit.Places(), Everywhere) {
		return nil
	}
	return limit
}

// Places are the sites, and then the wards.
func (l *Limit) Places() []string { return slices.Concat(l.Sites, l.Wards) }

func (l *Limit) String() string {
	switch {
	case l == nil:
		return "every ward"
	case len(l.Places()) == 0:
		return "no ward"
	default:
		return strings.Join(l.Places(), ", ")
	}
}
