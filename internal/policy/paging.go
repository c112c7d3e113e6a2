package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/problem"
)

// Paging says who is called about an episode, and what they are told.
type Paging struct {
	Steps            escalation.Ladder                   `json:"steps"`
	BySeverity       SeverityLadders                     `json:"by_severity"`
	StrayResultSteps escalation.Ladder                   `json:"stray_result_steps"`
	OperatorSteps    escalation.Ladder                   `json:"operator_steps"`
	Callback         string                              `json:"callback"`
	Shadow           bool                                `json:"shadow"`
	Wards            map[string]WardPaging               `json:"wards"`
	NamePatients     bool                                `json:"name_patients"`
	ReassessWithin   map[clinical.Severity]time.Duration `json:"reassess_within"`
	GiveUpAfter      time.Duration                       `json:"give_up_after"`
	BackstopAfter    time.Duration                       `json:"backstop_after"`
	LinkLifetime     time.Duration                       `json:"link_lifetime"`
}

// SeverityLadders replace the usual steps for episodes of a severity.
type SeverityLadders map[clinical.Severity]escalation.Ladder

// WardPaging is where one ward differs from the hospital.
type WardPaging struct {
	Steps      escalation.Ladder `json:"steps"`
	BySeverity SeverityLadders   `json:"by_severity"`
	Callback   string            `json:"callback"`
	Shadow     *bool             `json:"shadow"`
}

// ward ignores case, as feeds and people do not agree on it.
func (p Paging) ward(name string) WardPaging {
	for key, ward := range p.Wards {
		if strings.EqualFold(key, name) {
			return ward
		}
	}
	return WardPaging{}
}

// Ladder gives the most specific steps for an episode.
func (p Paging) Ladder(audience triage.Audience, ward string, severity clinical.Severity) escalation.Ladder {
	switch audience {
	case triage.ForOperator:
		return p.OperatorSteps
	case triage.ForStrayResult:
		return p.StrayResultSteps
	default:
		own := p.ward(ward)
		for _, ladder := range []escalation.Ladder{own.BySeverity[severity], own.Steps, p.BySeverity[severity]} {
			if len(ladder) > 0 {
				return ladder
			}
		}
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
	ladders := slices.AppendSeq([]escalation.Ladder{p.Steps, p.StrayResultSteps, p.OperatorSteps}, maps.Values(p.BySeverity))
	for _, ward := range p.Wards {
		ladders = slices.AppendSeq(append(ladders, ward.Steps), maps.Values(ward.BySeverity))
	}
	var roles []escalation.Role
	for _, step := range slices.Concat(ladders...) {
		roles = append(roles, step.Roles...)
	}
	slices.Sort(roles)
	return slices.DeleteFunc(slices.Compact(roles), func(role escalation.Role) bool { return role == escalation.Fallback })
}

// InShadow reports whether the pages that Vigil decides on are recorded and not sent. The operator's always go.
func (p Paging) InShadow(audience triage.Audience, ward string) bool {
	return audience != triage.ForOperator && *cmp.Or(p.ward(ward).Shadow, &p.Shadow)
}

// CallbackFor is the number to ring about a ward's patient.
func (p Paging) CallbackFor(ward string) string { return cmp.Or(p.ward(ward).Callback, p.Callback) }

func (p Paging) validate() error {
	mistakes := []error{
		validateLadder("steps", p.Steps), p.BySeverity.validate(),
		validateLadder("stray_result_steps", p.StrayResultSteps), validateLadder("operator_steps", p.OperatorSteps),
		between("give_up_after", p.GiveUpAfter, time.Second, 5*time.Minute),
		between("backstop_after", p.BackstopAfter, time.Second, time.Hour),
		between("link_lifetime", p.LinkLifetime, time.Second, day),
	}
	for _, severity := range slices.Sorted(maps.Keys(p.ReassessWithin)) {
		field := "reassess_within." + string(severity)
		mistakes = append(mistakes, validateSeverity(field, severity), between(field, p.ReassessWithin[severity], time.Second, day))
	}
	names := slices.Sorted(maps.Keys(p.Wards))
	for i, name := range names {
		ward, field := p.Wards[name], "wards."+name
		if slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
			mistakes = append(mistakes, problem.Invalid(field, "the ward is listed twice; case does not tell wards apart"))
		}
		if ward.Steps != nil {
			mistakes = append(mistakes, validateLadder(field+".steps", ward.Steps))
		}
		mistakes = append(mistakes, problem.Within(field, ward.BySeverity.validate()))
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
		if err := between(field+".wait", step.Wait, time.Second, time.Hour); err != nil {
			return err
		}
	}
	return nil
}
