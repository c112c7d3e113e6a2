package backtest

import (
	"iter"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/inorder"
	"github.com/vigil-health/vigil/internal/policy"
)

// Page is one decision to call someone, however many people that reaches.
type Page struct {
	// At is the time of the readings behind it.
	At   time.Time
	Ward string
	// Rules are those that asked for an answer, worst first. The rest is as the first has it.
	Rules    []clinical.Rule
	Severity clinical.Severity
	Reason   triage.Reason
	Summary  string
}

// Course is what one policy would have made of a stay.
type Course struct {
	Pages []Page
	// Alerts counts those that were raised, whether or not they paged.
	Alerts map[clinical.Rule]int
	// Judged are the hospital's own rules that had all their inputs at some time.
	Judged []clinical.Rule
}

// Replayed is a stay with its Course under each of some policies.
type Replayed struct {
	Stay
	record
	Courses []Course
}

// Replay takes the stays through the policies on every core, and gives them in their order. A stay's readings are gone through once.
// It leaves out the scorers that cannot page, and so their Alerts.
func Replay(stays iter.Seq[Stay], policies ...*policy.Policy) iter.Seq[Replayed] {
	scorers := make([][]rules.Scorer, len(policies))
	for i, hospital := range policies {
		scorers[i] = pagingScorers(hospital)
	}
	return replayWith(stays, policies, scorers)
}

// onlyWarning is all that two costly scorers can find of a patient in whom nobody has suspected infection, which no file says.
var onlyWarning = map[string]clinical.Rule{rules.SOFAScorer: clinical.RuleSOFARise, rules.SepsisScorer: clinical.RuleInfectionQuestion}

func pagingScorers(hospital *policy.Policy) []rules.Scorer {
	return slices.DeleteFunc(rules.Scorers(&hospital.Rules), func(scorer rules.Scorer) bool {
		rule, onlyWarns := onlyWarning[scorer.Name]
		pagesForIt := func(local *policy.Local) bool { return local.Alerts.Pages(rule, clinical.Warning) }
		return onlyWarns && !slices.ContainsFunc(hospital.Locals(), pagesForIt)
	})
}

// replayWith takes the scorers of each policy.
func replayWith(stays iter.Seq[Stay], policies []*policy.Policy, scorers [][]rules.Scorer) iter.Seq[Replayed] {
	return inorder.Map(stays, func(stay Stay) Replayed {
		replayed := Replayed{Stay: stay}
		recorders := make([]*recorder, len(policies))
		for i, hospital := range policies {
			recorders[i] = newRecorder(stay, hospital, scorers[i])
		}
		for stretch := range stay.stretches() {
			replayed.extend(stay, stretch)
			for _, recorder := range recorders {
				recorder.read(stretch)
			}
		}
		for _, recorder := range recorders {
			replayed.Courses = append(replayed.Courses, recorder.finish())
		}
		return replayed
	})
}

// nameOfWard is the policy's, for a ward that it knows by any name.
func nameOfWard(hospital *policy.Policy, written string) string {
	if ward := hospital.Ward(written); ward != nil {
		return ward.Name
	}
	return written
}
