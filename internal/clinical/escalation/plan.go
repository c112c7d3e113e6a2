package escalation

import (
	"slices"
	"time"
)

// Role is a job that someone holds, such as "registrar".
type Role string

// Fallback is the role that is always held. It is paged when a ladder has nobody left to offer.
const Fallback Role = "fallback"

// Step is one rung of a Ladder.
type Step struct {
	Roles []Role        `json:"roles"`
	Wait  time.Duration `json:"wait"`
}

// Ladder is who is called, in order. It has at least one step, and the last repeats.
type Ladder []Step

// Equal reports whether two ladders call the same roles at the same pace.
func (l Ladder) Equal(other Ladder) bool {
	return slices.EqualFunc(l, other, func(a, b Step) bool { return a.Wait == b.Wait && slices.Equal(a.Roles, b.Roles) })
}

// Plan is whom a call pages.
type Plan struct {
	Step     int
	Final    bool
	AnswerBy time.Time
	Roles    []Role
	// Vacant are the roles that were skipped because nobody holds them.
	Vacant []Role
}

// Plan carries out a MakeCall move. It pages the step's roles, and those of lower
// steps that have not been reached, as after a transfer. A step with nobody in it
// gives way to the next at once. Only a new step restarts the clock.
func (l Ladder) Plan(state State, move Move, reached []Role, held func(Role) bool) Plan {
	plan := Plan{Step: move.Step}
	onlyAdds := move.Cause == MoreSevere
	add := func(step Step, again bool) (anyone bool) {
		for _, role := range step.Roles {
			switch {
			case !again && slices.Contains(reached, role):
			case held(role):
				plan.Roles, anyone = including(plan.Roles, role), true
			default:
				plan.Vacant = including(plan.Vacant, role)
			}
		}
		return anyone
	}
	for _, lower := range l[:min(plan.Step, len(l))-1] {
		add(lower, false)
	}
	for !add(l.step(plan.Step), !onlyAdds) && !onlyAdds {
		if plan.Step >= len(l) {
			plan.Roles = including(plan.Roles, Fallback)
			break
		}
		plan.Step++
	}
	plan.Final, plan.AnswerBy = plan.Step >= len(l), state.Now.Add(l.step(plan.Step).Wait)
	last := state.Last
	if last.Final && last.PageRequest > state.Answered && (move.Cause == Declined || move.Cause == Undelivered || move.Cause == Escalated) {
		plan.Roles = including(plan.Roles, Fallback)
	}
	if last.PageRequest > state.Answered && last.Step == plan.Step && last.AnswerBy.Before(plan.AnswerBy) {
		plan.AnswerBy = last.AnswerBy
	}
	return plan
}

func (l Ladder) step(number int) Step { return l[min(number, len(l))-1] }

func including(roles []Role, role Role) []Role {
	if slices.Contains(roles, role) {
		return roles
	}
	return append(roles, role)
}
