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
	// Channels are tried first for the step's roles.
	Channels Choice `json:"channels,omitempty"`
}

// Ladder is who is called, in order. It has at least one step, and the last repeats.
type Ladder []Step

// Equal reports whether two ladders call the same roles at the same pace.
func (l Ladder) Equal(other Ladder) bool {
	return slices.EqualFunc(l, other, func(a, b Step) bool { return a.Wait == b.Wait && slices.Equal(a.Roles, b.Roles) })
}

// ChannelsOf gives the choice of the last step, up to a number, that names any of someone's roles.
func (l Ladder) ChannelsOf(roles []Role, upTo int) Choice {
	for _, step := range slices.Backward(l[:min(upTo, len(l))]) {
		if slices.ContainsFunc(roles, func(role Role) bool { return slices.Contains(step.Roles, role) }) {
			return step.Channels
		}
	}
	return nil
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
	for _, lower := range l[:min(move.Step, len(l))-1] {
		plan.add(without(lower.Roles, reached), held)
	}
	if move.Cause == MoreSevere {
		// Those who were paged already have this page request in hand.
		plan.add(without(l.step(move.Step).Roles, reached), held)
	} else {
		plan.Step = l.firstStaffedStep(move.Step, held)
		for number := move.Step; number <= plan.Step; number++ {
			plan.add(l.step(number).Roles, held)
		}
		if !l.isStaffed(plan.Step, held) {
			plan.Roles = including(plan.Roles, Fallback)
		}
	}
	plan.Final = plan.Step >= len(l)
	plan.AnswerBy = state.Now.Add(l.step(plan.Step).Wait)
	if !state.HasCallOut() {
		return plan
	}
	last := state.Last
	if last.Final && move.Cause.cutsAStepShort() {
		plan.Roles = including(plan.Roles, Fallback)
	}
	if last.Step == plan.Step && last.AnswerBy.Before(plan.AnswerBy) {
		plan.AnswerBy = last.AnswerBy
	}
	return plan
}

// add pages the roles that someone holds, and notes the others as vacant.
func (p *Plan) add(roles []Role, held func(Role) bool) {
	for _, role := range roles {
		if held(role) {
			p.Roles = including(p.Roles, role)
		} else {
			p.Vacant = including(p.Vacant, role)
		}
	}
}

// firstStaffedStep looks from a step upward, and gives the last if nobody holds any.
func (l Ladder) firstStaffedStep(from int, held func(Role) bool) int {
	number := from
	for number < len(l) && !l.isStaffed(number, held) {
		number++
	}
	return number
}

func (l Ladder) isStaffed(number int, held func(Role) bool) bool {
	return slices.ContainsFunc(l.step(number).Roles, held)
}

func without(roles, others []Role) []Role {
	return slices.DeleteFunc(slices.Clone(roles), func(role Role) bool { return slices.Contains(others, role) })
}

func (l Ladder) step(number int) Step { return l[min(number, len(l))-1] }

func including(roles []Role, role Role) []Role {
	if slices.Contains(roles, role) {
		return roles
	}
	return append(roles, role)
}
