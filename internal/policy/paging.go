package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/problem"
)

// Paging says who is called about an episode, and what they are told.
type Paging struct {
	Steps              escalation.Ladder                       `json:"steps"`
	BySeverity         SeverityLadders                         `json:"by_severity"`
	StrayResultSteps   escalation.Ladder                       `json:"stray_result_steps"`
	OperatorSteps      escalation.Ladder                       `json:"operator_steps"`
	Callback           string                                  `json:"callback"`
	Shadow             bool                                    `json:"shadow"`
	NamePatients       bool                                    `json:"name_patients"`
	ReassessWithin     map[clinical.Severity]time.Duration     `json:"reassess_within"`
	GiveUpAfter        time.Duration                           `json:"give_up_after"`
	BackstopAfter      time.Duration                           `json:"backstop_after"`
	LinkLifetime       time.Duration                           `json:"link_lifetime"`
	Channels           escalation.Choice                       `json:"channels"`
	ChannelsBySeverity map[clinical.Severity]escalation.Choice `json:"channels_by_severity"`
	NextChannelAfter   time.Duration                           `json:"next_channel_after"`
	StormAfter         int                                     `json:"storm_after"`
	StormHold          time.Duration                           `json:"storm_hold"`
	// Wards is set only as a file is read, when each becomes its ward's Paging.
	Wards map[string]Paging `json:"wards"`
}

// SeverityLadders replace the usual steps for episodes of a severity.
type SeverityLadders map[clinical.Severity]escalation.Ladder

// Ladder gives the steps for an episode.
func (p Paging) Ladder(audience triage.Audience, severity clinical.Severity) escalation.Ladder {
	switch {
	case audience == triage.ForOperator:
		return p.OperatorSteps
	case audience == triage.ForStrayResult:
		return p.StrayResultSteps
	case len(p.BySeverity[severity]) > 0:
		return p.BySeverity[severity]
	default:
		return p.Steps
	}
}

// criticalSteps call the registrar at once, as the response to a critical score says to.
var criticalSteps = escalation.Ladder{
	{Roles: []escalation.Role{"nurse in charge", "registrar"}, Wait: 5 * time.Minute},
	{Roles: []escalation.Role{"consultant", "critical care outreach"}, Wait: 10 * time.Minute},
}

// addCriticalSteps leaves alone a hospital that has its own steps, whose roles may be others.
// A copy of the built-in steps, as in the file that `vigil policy` prints, is not its own.
func (p *Paging) addCriticalSteps(builtIn escalation.Ladder) {
	if _, own := p.BySeverity[clinical.Critical]; own || !p.Steps.Equal(builtIn) {
		return
	}
	ladders := SeverityLadders{clinical.Critical: criticalSteps}
	maps.Copy(ladders, p.BySeverity)
	p.BySeverity = ladders
}

// Roles lists, in order, every role that a step names and the rota must fill.
func (p Paging) Roles() []escalation.Role {
	var roles []escalation.Role
	for _, step := range p.allSteps() {
		roles = append(roles, step.Roles...)
	}
	slices.Sort(roles)
	return slices.DeleteFunc(slices.Compact(roles), func(role escalation.Role) bool { return role == escalation.Fallback })
}

func (p Paging) allSteps() []escalation.Step {
	return slices.Concat(slices.AppendSeq([]escalation.Ladder{p.Steps, p.StrayResultSteps, p.OperatorSteps}, maps.Values(p.BySeverity))...)
}

// InShadow reports whether the pages that Vigil decides on are recorded and not sent. The operator's always go.
func (p Paging) InShadow(audience triage.Audience) bool {
	return audience != triage.ForOperator && p.Shadow
}

func (p Paging) validate() error {
	mistakes := []error{
		validateLadder("steps", p.Steps), p.BySeverity.validate(),
		validateLadder("stray_result_steps", p.StrayResultSteps), validateLadder("operator_steps", p.OperatorSteps),
		between("give_up_after", p.GiveUpAfter, time.Second, 5*time.Minute),
		between("backstop_after", p.BackstopAfter, time.Second, time.Hour),
		between("link_lifetime", p.LinkLifetime, time.Second, day),
		p.validateChannels(),
	}
	for _, severity := range slices.Sorted(maps.Keys(p.ReassessWithin)) {
		field := "reassess_within." + string(severity)
		mistakes = append(mistakes, validateSeverity(field, severity), between(field, p.ReassessWithin[severity], time.Second, day))
	}
	return firstMistake(mistakes...)
}

func (l SeverityLadders) validate() error {
	for _, severity := range slices.Sorted(maps.Keys(l)) {
		field := "by_severity." + string(severity)
		if err := firstMistake(validateSeverity(field, severity), validateLadder(field, l[severity])); err != nil {
			return err
		}
	}
	return nil
}

func validateSeverity(field string, severity clinical.Severity) error {
	if err := severity.Validate(); err != nil {
		return problem.Invalid(field, "%v", err)
	}
	return nil
}

func validateLadder(field string, ladder escalation.Ladder) error {
	if len(ladder) == 0 {
		return problem.Invalid(field, "an escalation needs at least one step")
	}
	for i, step := range ladder {
		field := fmt.Sprintf("%s[%d]", field, i)
		if len(step.Roles) == 0 {
			return problem.Invalid(field, "a step needs at least one role")
		}
		for _, role := range step.Roles {
			if err := problem.Require(field+".roles", string(role)); err != nil {
				return err
			}
		}
		if err := firstMistake(between(field+".wait", step.Wait, time.Second, time.Hour), validateChoice(field+".channels", step.Channels)); err != nil {
			return err
		}
	}
	return nil
}
