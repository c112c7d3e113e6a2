package escalation

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
)

func minute(n int) time.Time { return time.Date(2026, 3, 1, 12, n, 0, 0, time.UTC) }

// callOut is two minutes into the first call, which has five.
func callOut() State {
	place := Place{Ward: "4B", Bed: "12"}
	return State{
		Now: minute(2), Place: place, MovedAt: minute(1), Severity: clinical.Urgent, PageRequest: 1,
		Last: Call{Number: 1, PageRequest: 1, Place: place, Severity: clinical.Urgent, Step: 1, MadeAt: minute(0), AnswerBy: minute(5)},
	}
}

func TestNext(t *testing.T) {
	call := func(cause Cause, step, due int) Move {
		return Move{Action: MakeCall, Cause: cause, Step: step, Due: minute(due)}
	}
	wait := func(until int) Move { return Move{Action: Wait, Due: minute(until)} }
	requested := func(s *State) {
		s.PageRequest = 2
		s.RequestedAt = minute(1)
	}
	escalated := func(s *State) {
		s.EscalatedCall = 2
		s.EscalatedAt = minute(1)
	}
	at := func(n int) func(*State) { return func(s *State) { s.Now = minute(n) } }
	answered := func(s *State) { s.Answered = 1 }
	reassess := func(s *State) { s.ReassessBy = minute(30) }
	failed := func(s *State) { s.Last.FailedAt = minute(0).Add(20 * time.Second) }
	final := func(s *State) { s.Last.Final = true }
	secondStep := func(s *State) { s.Last.Step = 2 }
	type changes = []func(*State)

	for name, test := range map[string]struct {
		given changes
		want  Move
	}{
		"a call is out":                {nil, wait(5)},
		"nobody answers":               {changes{at(5)}, call(Unanswered, 2, 5)},
		"declined":                     {changes{func(s *State) { s.Last.DeclinedAt = minute(1) }}, call(Declined, 2, 1)},
		"undelivered":                  {changes{func(s *State) { s.Last.FailedAt = minute(1) }}, call(Undelivered, 2, 1)},
		"the last step pauses":         {changes{final, failed, at(0)}, wait(1)},
		"and then repeats":             {changes{final, failed}, call(Undelivered, 2, 1)},
		"staff escalate":               {changes{escalated}, call(Escalated, 2, 1)},
		"worse, on the same step":      {changes{secondStep, requested}, call(Requested, 2, 1)},
		"worse, and the step is over":  {changes{requested, at(6)}, call(Unanswered, 2, 1)},
		"worse after an answer":        {changes{secondStep, answered, requested}, call(Requested, 1, 1)},
		"escalated before any call":    {changes{secondStep, answered, requested, escalated}, call(Escalated, 2, 1)},
		"another ward":                 {changes{func(s *State) { s.Ward = "ICU" }}, call(Transferred, 1, 1)},
		"another bed":                  {changes{func(s *State) { s.Bed = "3" }}, call(BedChanged, 1, 1)},
		"readmitted to the same ward":  {changes{func(s *State) { s.Last.Place.Discharged = true }}, call(Transferred, 1, 1)},
		"a more severe alert joins":    {changes{func(s *State) { s.Severity = clinical.Critical }}, call(MoreSevere, 1, 0)},
		"less severe":                  {changes{func(s *State) { s.Last.Severity = clinical.Critical }}, wait(5)},
		"answered":                     {changes{answered, at(59)}, Move{Action: Wait}},
		"answered, and not reassessed": {changes{answered, reassess}, wait(30)},
		"reassessment is overdue":      {changes{answered, reassess, at(30)}, Move{Action: RequestPageAgain, Due: minute(30)}},
		"closed":                       {changes{at(9), func(s *State) { s.Closed = true }}, Move{Action: Finish}},
	} {
		state := callOut()
		for _, change := range test.given {
			change(&state)
		}
		assert.Equal(t, test.want, state.Next(), name)
	}
}

func TestPlan(t *testing.T) {
	const nurse, registrar, consultant, outreach Role = "nurse", "registrar", "consultant", "outreach"
	type roles = []Role
	ladder := Ladder{
		{Roles: roles{nurse}, Wait: 5 * time.Minute},
		{Roles: roles{registrar}, Wait: 5 * time.Minute},
		{Roles: roles{consultant, outreach}, Wait: 10 * time.Minute},
	}
	onStep := func(step int) Call { return Call{PageRequest: 1, Step: step, Final: step >= 3, AnswerBy: minute(5)} }
	lower := roles{nurse, registrar}

	for name, test := range map[string]struct {
		last            Call
		cause           Cause
		step            int
		reached, vacant roles
		want            Plan
	}{
		"the first call": {
			cause: Requested, step: 1,
			want: Plan{Step: 1, AnswerBy: minute(7), Roles: roles{nurse}},
		},
		"the next step restarts the clock": {
			last: onStep(1), cause: Unanswered, step: 2, reached: roles{nurse},
			want: Plan{Step: 2, AnswerBy: minute(7), Roles: roles{registrar}},
		},
		"news keeps the clock": {
			last: onStep(2), cause: Requested, step: 2, reached: lower,
			want: Plan{Step: 2, AnswerBy: minute(5), Roles: roles{registrar}},
		},
		"a transfer reaches the lower steps too": {
			last: onStep(2), cause: Transferred, step: 2,
			want: Plan{Step: 2, AnswerBy: minute(5), Roles: lower},
		},
		"more severe only adds": {
			last: onStep(2), cause: MoreSevere, step: 2, reached: roles{nurse},
			want: Plan{Step: 2, AnswerBy: minute(5), Roles: roles{registrar}},
		},
		"more severe, with nobody to add": {
			last: onStep(2), cause: MoreSevere, step: 2, reached: lower,
			want: Plan{Step: 2, AnswerBy: minute(5)},
		},
		"a vacant step is skipped": {
			cause: Requested, step: 1, vacant: roles{nurse},
			want: Plan{Step: 2, AnswerBy: minute(7), Roles: roles{registrar}, Vacant: roles{nurse}},
		},
		"one holder is enough": {
			last: onStep(2), cause: Unanswered, step: 3, reached: lower, vacant: roles{outreach},
			want: Plan{Step: 3, Final: true, AnswerBy: minute(12), Roles: roles{consultant}, Vacant: roles{outreach}},
		},
		"nobody is left": {
			last: onStep(1), cause: Unanswered, step: 2, reached: roles{nurse}, vacant: roles{registrar, consultant, outreach},
			want: Plan{Step: 3, Final: true, AnswerBy: minute(12), Roles: roles{Fallback}, Vacant: roles{registrar, consultant, outreach}},
		},
		"the last step repeats": {
			last: onStep(3), cause: Unanswered, step: 4, reached: lower,
			want: Plan{Step: 4, Final: true, AnswerBy: minute(12), Roles: roles{consultant, outreach}},
		},
		"declining the last step adds the fallback": {
			last: onStep(3), cause: Declined, step: 4, reached: lower,
			want: Plan{Step: 4, Final: true, AnswerBy: minute(12), Roles: roles{consultant, outreach, Fallback}},
		},
	} {
		held := func(role Role) bool { return !slices.Contains(test.vacant, role) }
		state := State{Now: minute(2), Last: test.last}
		assert.Equal(t, test.want, ladder.Plan(state, Move{Cause: test.cause, Step: test.step}, test.reached, held), name)
	}
}
