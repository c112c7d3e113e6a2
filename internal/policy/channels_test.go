package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestChoicesOfChannelAreJoinedInOrder(t *testing.T) {
	hospital, err := policy.Parse(`paging:
  channels: [webhook]
  channels_by_severity: {critical: [Voice + sms]}
  steps:
    - {roles: [nurse in charge], wait: 5m, channels: [push]}
    - {roles: [registrar], wait: 5m, channels: [slack]}
    - {roles: [consultant, critical care outreach], wait: 10m}
  wards: {4B: {channels_by_severity: {urgent: [teams]}}}
`)
	require.NoError(t, err)
	chosen := func(ward string, severity clinical.Severity, step int, role escalation.Role) escalation.Choice {
		return hospital.For(ward).Paging.ChannelsFor(triage.ForWard, severity, step, []escalation.Role{role}, escalation.Choice{"own"})
	}
	assert.Equal(t, escalation.Choice{"push", "own", "webhook"}, chosen("7A", clinical.Urgent, 1, "nurse in charge"))
	assert.Equal(t, escalation.Choice{"push", "teams", "own", "webhook"}, chosen("4B", clinical.Urgent, 9, "nurse in charge"), "told late, as after a transfer")
	assert.Equal(t, escalation.Choice{"Voice + sms", "slack", "own", "webhook"}, chosen("4B", clinical.Critical, 1, "registrar"))
	assert.Len(t, hospital.Paging.Ladder(triage.ForWard, clinical.Critical)[0].Roles, 2, "choosing channels does not cost the critical steps")
	assert.Equal(t, []escalation.Channel{"push", "slack", "sms", "teams", "voice", "webhook"}, hospital.Channels())
}

func TestMistakesInChoosingChannels(t *testing.T) {
	for text, says := range map[string]string{
		"paging: {channels: [sms+]}":                                       "paging.channels",
		"paging: {steps: [{roles: [a], wait: 1m, channels: [sms voice]}]}": "paging.steps[0].channels",
		"paging: {channels_by_severity: {grave: [sms]}}":                   "grave",
		"paging: {storm_after: 0}":                                         "a first page is never held",
		"paging: {storm_hold: 1h}":                                         "storm_hold",
		"wards: {4B: {paging: {next_channel_after: 5s}}}":                  "next_channel_after",
	} {
		_, err := policy.Parse(text)
		assert.ErrorContains(t, err, says, text)
	}
}
