package discharge_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func TestAResponseOrANoteAfterTheDischargeMakesANewVersion(t *testing.T) {
	h := sendHome(t)
	ctx := t.Context()
	responses := response.Service{Policy: h.hospital.Policy}
	h.Record("170m potassium=7.5")
	h.prepare()
	drafted := h.read(0).Version

	var slip response.Receipt
	h.hospital.Do(func(tx *postgres.Tx) (err error) {
		slip, err = responses.ToStay(ctx, tx, registrar, h.ID, nil, response.Report{Step: response.Outcome, Choice: "followed_up", Note: "<Rang>\x01 home"})
		return err
	})
	assert.True(t, h.read(0).Outdated)
	unfinished, err := discharge.Unfinished(ctx, h.hospital.DB)
	require.NoError(t, err)
	assert.Contains(t, unfinished[h.ID], "/draft/")
	h.prepare()
	summary := h.read(0)
	assert.Equal(t, drafted+1, summary.Version)
	assert.False(t, summary.Outdated)
	require.Len(t, summary.Changes, 1)
	assert.Contains(t, summary.Changes[0].Now, "Synthetic registrar · Outcome: Patient or their doctor told — <Rang>  home")
	for _, format := range []discharge.Format{discharge.HTML, discharge.FHIR} {
		written, err := summary.Write(format, time.UTC)
		require.NoError(t, err)
		assert.Regexp(t, "(?s)What staff found and did.*Patient or their doctor told", string(written))
		assert.NotContains(t, string(written), "<Rang>")
	}

	h.hospital.Do(func(tx *postgres.Tx) error {
		if _, err := responses.Withdraw(ctx, tx, registrar, h.ID, slip.ID, ""); err != nil {
			return err
		}
		_, err := alerts.Service{Policy: h.hospital.Policy}.Acknowledge(ctx, tx, consultant, h.Alerts("potassium_high")[0].ID, triage.Reply{Note: "Coming back in"})
		return err
	})
	h.prepare()
	steps := h.read(0).ResponseSteps
	require.Len(t, steps, 1)
	assert.Equal(t, "Coming back in", steps[0].Note)
}

func TestSettingOutOrArrivingUndoesNoSignature(t *testing.T) {
	h := sendHome(t)
	responses := response.Service{Policy: h.hospital.Policy}
	require.NoError(t, h.sign(1))
	var slip response.Receipt
	tap := func(report response.Report) {
		h.hospital.Do(func(tx *postgres.Tx) (err error) {
			slip, err = responses.ToStay(t.Context(), tx, registrar, h.ID, nil, report)
			return err
		})
		h.prepare()
	}
	tap(response.Report{Step: response.OnMyWay})
	tap(response.Report{Step: response.AtBedside})
	assert.Equal(t, discharge.Signed, h.read(0).Status)
	assert.False(t, h.read(0).Outdated)

	tap(response.Report{Step: response.AtBedside, Note: "Seen in the lounge"})
	assert.Equal(t, 2, h.read(0).Version)
	h.hospital.Do(func(tx *postgres.Tx) error {
		_, err := responses.Withdraw(t.Context(), tx, registrar, h.ID, slip.ID, "")
		return err
	})
	h.prepare()
	assert.Equal(t, 3, h.read(0).Version)
}
