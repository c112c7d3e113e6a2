// Package upgrade_test checks that what an earlier release stored opens whole in this build, and goes on.
// It uses only what the manual shows to users, and knows no table.
package upgrade_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/cli"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// releases are the commits whose data must open. Add each as it is released.
var releases = []string{"d74c0fc"}

// A story leaves something behind in the earlier release, and returns the check to make after the upgrade.
type story func(before *site) (check func(after *site))

// stories are told in this order, and checked in it.
var stories = []struct {
	name string
	tell story
}{
	{"report", reportUnderWay},
	{"stuck report", stuckReport},
	{"REST", chartByREST},
	{"HL7", chartByHL7},
	{"FHIR", chartByFHIR},
	{"bundle", openBundle},
	{"summary", draftSummary},
	{"case", parkedCase},
	{"lake", lakeFiles},
	{"search", searchIndex},
	// Last, so that its next step falls due after the release has stopped.
	{"escalation", runningEscalation},
}

func TestMain(m *testing.M) { wardtest.Main(m, cli.Main) }

func TestUpgrade(t *testing.T) {
	if os.Getenv("VIGIL_TEST_UPGRADE") != "1" {
		t.Skip("VIGIL_TEST_UPGRADE is not 1")
	}
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) { upgradeFrom(t, buildRelease(t, commit)) })
	}
}

func upgradeFrom(t *testing.T, release string) {
	// The test binary doubles as this build's vigil.
	current, err := os.Executable()
	require.NoError(t, err)
	hospital := newHospital(t)
	before := hospital.start(t, release)
	checks := make([]func(*site), len(stories))
	for i, story := range stories {
		checks[i] = story.tell(before)
		// The release must go on working after the first story has been copied, and the rest must be copied later.
		if i == 0 {
			migration := wardtest.SpawnBuild(t, current, []string{"VIGIL_POSTGRES=" + before.Postgres}, "migrate", "--ahead")
			require.Zero(t, migration.Wait(), migration.Stderr.String())
		}
	}
	recorded := takeRecord(before)
	before.stop()

	after := hospital.start(t, current)
	t.Run("record", func(t *testing.T) { recorded.check(after.in(t)) })
	for i, story := range stories {
		t.Run(story.name, func(t *testing.T) { checks[i](after.in(t)) })
	}
	t.Run("workflows", func(t *testing.T) { checkWorkflowsWereReplaced(after.in(t)) })
	t.Run("nothing failed", func(t *testing.T) { checkNothingFailed(after.in(t)) })
	after.stop()
}
