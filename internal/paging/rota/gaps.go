package rota

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
)

// ComingGap is a time in which nobody will hold a role that a page could need.
type ComingGap struct {
	Role     escalation.Role `json:"role"`
	Wards    []string        `json:"wards,omitempty" doc:"Absent when it is vacant on every ward."`
	StartsAt time.Time       `json:"starts_at" doc:"Now, for one that has begun."`
	EndsAt   time.Time       `json:"ends_at" doc:"At most a week from now."`
}

// Where names its wards.
func (g ComingGap) Where() string { return cmp.Or(strings.Join(g.Wards, ", "), "every ward") }

// ComingGaps are those of the next seven days, soonest first.
func (r Rota) ComingGaps(ctx context.Context, db postgres.Querier, now time.Time) ([]ComingGap, error) {
	hospital := r.Policy.Current()
	listed, err := wards.List(ctx, db, hospital)
	if err != nil {
		return nil, err
	}
	known, err := wards.ReadAll(ctx, db, hospital)
	if err != nil {
		return nil, err
	}
	schedule, err := r.Schedule(ctx, db, known, now, now.Add(DaysInWeek*24*time.Hour))
	if err != nil {
		return nil, err
	}
	gaps := []ComingGap{}
	for role, needed := range r.neededRoles(listed) {
		gaps = append(gaps, schedule.gapsOf(role, needed)...)
	}
	slices.SortFunc(gaps, func(a, b ComingGap) int {
		return cmp.Or(a.StartsAt.Compare(b.StartsAt), cmp.Compare(a.Role, b.Role), a.EndsAt.Compare(b.EndsAt))
	})
	return gaps, nil
}

// neededRoles gives the wards on which each role can be called: those that the policy lists or that have patients.
// A fault in Vigil, and a result for someone unknown, are on no ward.
func (r Rota) neededRoles(listed []wards.Summary) map[escalation.Role][]string {
	needed := map[escalation.Role][]string{}
	need := func(ward string, ladders ...escalation.Ladder) {
		for _, step := range slices.Concat(ladders...) {
			for _, role := range step.Roles {
				if role != escalation.Fallback && !slices.Contains(needed[role], ward) {
					needed[role] = append(needed[role], ward)
				}
			}
		}
	}
	watched := slices.DeleteFunc(slices.Clone(listed), func(ward wards.Summary) bool { return !ward.Known && ward.Patients == 0 })
	if len(watched) == 0 {
		watched = []wards.Summary{{}}
	}
	for _, ward := range watched {
		paging := r.Policy.For(ward.Name).Paging
		need(ward.Name, slices.AppendSeq([]escalation.Ladder{paging.Steps}, maps.Values(paging.BySeverity))...)
	}
	// A role that wards hold too is left to them: the hospital need not have a consultant beside each ward's.
	hospital := r.Policy.For("").Paging
	for _, step := range slices.Concat(hospital.StrayResultSteps, hospital.OperatorSteps) {
		for _, role := range step.Roles {
			if len(needed[role]) == 0 {
				need("", escalation.Ladder{{Roles: []escalation.Role{role}}})
			}
		}
	}
	return needed
}

// gapsOf gives the wards that are vacant at the same times one gap between them.
func (s *Schedule) gapsOf(role escalation.Role, needed []string) []ComingGap {
	vacantOn := map[[2]time.Time][]string{}
	for _, ward := range needed {
		for _, period := range s.Periods(Post{role, ward}) {
			if len(period.People) == 0 {
				times := [2]time.Time{period.StartsAt, period.EndsAt}
				vacantOn[times] = append(vacantOn[times], ward)
			}
		}
	}
	var gaps []ComingGap
	for times, names := range vacantOn {
		if slices.Equal(names, []string{""}) || len(names) > 1 && len(names) == len(needed) {
			names = nil
		}
		gaps = append(gaps, ComingGap{Role: role, Wards: names, StartsAt: times[0], EndsAt: times[1]})
	}
	return gaps
}
