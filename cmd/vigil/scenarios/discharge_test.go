package scenarios_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// recordSystem is the other end of the summaries' queue and bucket.
type recordSystem struct {
	t         *testing.T
	bucket    *s3.Bucket
	announced chan discharge.Announcement
}

func listenForSummaries(t *testing.T, ward *wardtest.Ward, server string) recordSystem {
	bucket, err := s3.Open(server, ward.Settings["SUMMARY_BUCKET"])
	require.NoError(t, err)
	records := recordSystem{t: t, bucket: bucket, announced: make(chan discharge.Announcement, 32)}
	messages := &rabbitmq.Client{URL: ward.Settings["AMQP"], Prefix: ward.Settings["QUEUE_PREFIX"]}
	t.Cleanup(messages.Close)
	go func() {
		_ = messages.Consume(t.Context(), discharge.Queue, 1, func(_ context.Context, body []byte) error {
			var announcement discharge.Announcement
			err := json.Unmarshal(body, &announcement)
			records.announced <- announcement
			return err
		})
	}()
	return records
}

// expect returns the stored document of the next announcement.
func (r recordSystem) expect(version int, status discharge.Status, format discharge.Format) string {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		return testenv.Unless(len(r.announced) > 0, "version %d is not announced as %s", version, status)
	})
	announcement := <-r.announced
	require.Equal(r.t, fmt.Sprint(version, status), fmt.Sprint(announcement.Version, announcement.Status))
	stored, err := r.bucket.Get(r.t.Context(), announcement.Objects[format])
	require.NoError(r.t, err)
	return string(stored)
}

func TestADischargeSummaryFromDraftToWithdrawal(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.With(wardtest.Settings{"SUMMARY_REMINDER": "2s"}))
	records := listenForSummaries(t, ward, ward.Settings["S3"])
	bed := ward.Admit("4B-12", func(admission *api.Admission) {
		admission.Patient.Name = "<script>Synthetic</script>"
		admission.AdmittedAt = time.Now().Add(-50 * time.Minute)
	})
	bed.RecordAt(time.Now().Add(-20*time.Minute), wardtest.FullSet(wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(134))...)
	ward.Pager("nurse in charge").Expect(bed)
	bed.Acknowledge()
	bed.Record(wardtest.FullSet(wardtest.Pulse(122))...)
	route := "/api/v1" + bed.Path + "/discharge-summary"
	assert.Equal(t, http.StatusNotFound, ward.Send(auth.Nurse, "GET "+route, "").Status)
	bed.Discharge()

	page := records.expect(1, discharge.Draft, discharge.HTML)
	assert.Contains(t, page, "<svg")
	assert.Contains(t, page, "&lt;script&gt;Synthetic")
	assert.NotContains(t, page, "<script")
	summary := wardtest.Get[discharge.Summary](ward, bed.Path+"/discharge-summary")
	assert.Equal(t, []int{9, 2}, []int{*summary.Scores[0].Peak.Total, *summary.Scores[0].Last.Total}, "the last set is scored before the draft is made")
	assert.Positive(t, summary.Responses.Answered)
	require.Len(t, summary.AbnormalResults, 1)
	assert.Equal(t, clinical.HeartRate, summary.AbnormalResults[0].Measure)

	reminders := func() int {
		return ward.Count("SELECT count(*) FROM alerts WHERE rule = 'discharge_summary_unsigned' AND ended_at IS NULL")
	}
	testenv.Eventually(t, func() error { return testenv.Unless(reminders() == 1, "nobody is reminded to sign") })
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Nurse, "POST "+route+"/sign", `{"version": 1}`).Status)
	wardtest.Call[discharge.Summary](ward, auth.Physician, "POST "+bed.Path+"/discharge-summary/sign", api.Signing{Version: 1})
	assert.Contains(t, records.expect(1, discharge.Signed, discharge.FHIR), `"status":"final"`)
	assert.Zero(t, reminders())
	temporal := ward.Temporal()
	require.NoError(t, temporal.GetWorkflow(t.Context(), flow.SummaryID(bed.ID), "").Get(t.Context(), nil))
	flowtest.Record(t, temporal, flow.SummaryID(bed.ID), "discharge", "reminded_and_signed")

	ward.Redeliver("workflow-waker", "late-results")
	require.NoError(t, temporal.GetWorkflow(t.Context(), flow.SummaryID(bed.ID), "").Get(t.Context(), nil))
	assert.Equal(t, 1, ward.Count("SELECT count(*) FROM discharge_summaries"))

	bed.RecordAt(time.Now().Add(-10*time.Minute), wardtest.Reading(clinical.Creatinine, 0.93))
	records.expect(1, discharge.Superseded, discharge.JSON)
	assert.Contains(t, records.expect(2, discharge.Draft, discharge.JSON), `"after_discharge":true`)
	assert.Equal(t, http.StatusConflict, ward.Send(auth.Physician, "POST "+route+"/sign", `{"version": 1}`).Status)

	wardtest.Call[api.Encounter](ward, auth.Physician, "POST "+bed.Path+"/cancel-discharge", client.Nothing{})
	records.expect(2, discharge.Withdrawn, discharge.JSON)
	bed.Record(wardtest.Pulse(150))
	ward.Pager("nurse in charge").Expect(bed)
	ward.CheckHistoriesArePrivate()
}
