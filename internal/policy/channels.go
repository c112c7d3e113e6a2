package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/problem"
)

// ChannelsFor joins the choices that bear on a page. The hospital's for the step and the severity come before the person's own.
func (p Paging) ChannelsFor(
	audience triage.Audience, severity clinical.Severity, step int, roles []escalation.Role, own escalation.Choice,
) escalation.Choice {
	ladder := p.Ladder(audience, severity)
	var usualStep escalation.Choice
	if ladder.Equal(criticalSteps) {
		// A hospital that only added channels to the built-in steps means them for its critical pages too.
		usualStep = p.Steps.ChannelsOf(roles, len(p.Steps))
	}
	return slices.Concat(ladder.ChannelsOf(roles, step), p.ChannelsBySeverity[severity], usualStep, own, p.Channels)
}

// Channels lists, in order, every channel that is chosen anywhere.
func (p *Policy) Channels() []escalation.Channel {
	var chosen escalation.Choice
	for _, local := range p.Locals() {
		chosen = append(chosen, local.Paging.Channels...)
		for _, choice := range local.Paging.ChannelsBySeverity {
			chosen = append(chosen, choice...)
		}
		for _, step := range local.Paging.allSteps() {
			chosen = append(chosen, step.Channels...)
		}
	}
	names := slices.Concat(chosen.Stages()...)
	slices.Sort(names)
	return slices.Compact(names)
}

func (p Paging) validateChannels() error {
	if p.StormAfter < 1 {
		return problem.Invalid("storm_after", "must be at least 1, since a first page is never held; storm_hold: 0s turns bundling off")
	}
	mistakes := []error{
		validateChoice("channels", p.Channels),
		between("next_channel_after", p.NextChannelAfter, time.Second, 5*time.Minute),
		between("storm_hold", p.StormHold, 0, time.Minute),
	}
	for _, severity := range slices.Sorted(maps.Keys(p.ChannelsBySeverity)) {
		field := "channels_by_severity." + string(severity)
		mistakes = append(mistakes, validateSeverity(field, severity), validateChoice(field, p.ChannelsBySeverity[severity]))
	}
	return firstMistake(mistakes...)
}

func validateChoice(field string, choice escalation.Choice) error {
	for _, name := range slices.Concat(choice.Stages()...) {
		if err := name.Validate(); err != nil {
			return problem.Invalid(field, "%v, as in [push+sms, voice]; its URL belongs in --page-channel", err)
		}
	}
	return nil
}
