package reportscenarios_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// outage is a topic that the broker takes nothing for.
type outage struct {
	*clinic
	topic events.Topic
	// logged is how much Vigil had logged before it.
	logged int
}

func (c *clinic) refuse(topic events.Topic) outage {
	o := outage{c, topic, len(c.Vigil.Stderr.String())}
	o.limitMessages(kadm.AlterConfig{Op: kadm.SetConfig, Value: new("1")})
	c.T.Cleanup(o.end)
	return o
}

func (o outage) end() { o.limitMessages(kadm.AlterConfig{Op: kadm.DeleteConfig}) }

func (o outage) limitMessages(limit kadm.AlterConfig) {
	limit.Name = "max.message.bytes"
	broker, err := o.Kafka.Client()
	require.NoError(o.T, err)
	defer broker.Close()
	testenv.Eventually(o.T, func() error {
		altered, err := kadm.NewClient(broker).AlterTopicConfigs(context.WithoutCancel(o.T.Context()), []kadm.AlterConfig{limit}, o.Kafka.TopicName(o.topic))
		if err != nil {
			return err
		}
		return altered[0].Err
	})
}

// awaitRefusal waits for the relay to log that an attempt was refused.
func (o outage) awaitRefusal(attempt int) {
	o.T.Helper()
	line := regexp.MustCompile(fmt.Sprintf(`stays in the outbox","topic":%q,"outbox_id":\d+,"attempt":%d,`, o.topic, attempt))
	testenv.Eventually(o.T, func() error {
		return testenv.Unless(line.MatchString(o.Vigil.Stderr.String()[o.logged:]), "nothing is logged like %s", line)
	})
}

// holds waits for a refusal to be logged, with so many of the facility's messages kept in the outbox.
func (o outage) holds(count int) {
	o.T.Helper()
	o.awaitRefusal(1)
	testenv.Eventually(o.T, func() error {
		kept := o.Count(fmt.Sprintf("SELECT count(*) FROM outbox WHERE topic = '%s' AND position('%s' IN key) > 0", o.topic, o.ID))
		return testenv.Unless(kept == count, "the outbox holds %d, not %d", kept, count)
	})
}

func TestOutages(t *testing.T) {
	t.Parallel()
	var temporal, postgres *testenv.Link
	neverParks := wardtest.Settings{"ROLES": "api,relay,consumers,worker", "RELAY_ATTEMPTS": "100000", "RELAY_POLL": "100ms"}
	ward := startWard(t, wardtest.With(neverParks), wardtest.Through("TEMPORAL", &temporal), wardtest.Through("POSTGRES", &postgres))
	for _, s := range append(outboxFailures, scenario{"48 a consumer commits nothing while Temporal or Postgres is down", func(c *clinic) {
		admin := kadm.NewClient(testenv.KafkaClient(c.T, c.Kafka))
		for _, link := range []*testenv.Link{temporal, postgres} {
			waits := func() int {
				return strings.Count(c.Vigil.Stderr.String(), `"waiting for a dependency","group":"report-lifecycle"`)
			}
			before := waits()
			link.Cut()
			report := c.generate()
			testenv.Eventually(c.T, func() error { return testenv.Unless(waits() > before, "the consumer is not waiting") })
			lags, err := admin.Lag(c.T.Context(), c.Kafka.GroupName("report-lifecycle"))
			require.NoError(c.T, err)
			assert.EqualValues(c.T, 1, lags[c.Kafka.GroupName("report-lifecycle")].Lag.Total())
			link.Restore()
			c.finishes(report)
		}
	}}) {
		t.Run(s.name, func(t *testing.T) { s.run(openClinic(ward.For(t))) })
	}
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"), "an outage parks nothing")
}

var outboxFailures = []scenario{
	{"1 a scheduled report starts later, with its own period", func(c *clinic) {
		c.Measures.Daily = []string{facility.DefaultMeasure}
		c.TimeZone = "Asia/Kolkata"
		kafka := c.refuse(reporting.ReportScheduled)
		c.trigger(false)
		kafka.holds(1)
		kafka.end()
		c.awaitRows(1, "reports", "starts_at = date_trunc('day', starts_at, 'Asia/Kolkata') AND ends_at = starts_at + interval '23:59:59' AND starts_at < now()")
	}},
	{"7 a patient event that cannot be published is logged and kept", func(c *clinic) {
		kafka := c.refuse(reporting.PatientEvent)
		c.lists([]string{"a"})
		c.lists(nil)
		kafka.holds(2)
		kafka.end()
		c.awaitRows(1, "census_stays", "settled")
	}},
	{"8 after its fifth attempt it is shown to the operator, and still kept", func(c *clinic) {
		kafka := c.refuse(reporting.PatientEvent)
		c.lists([]string{"a"})
		kafka.awaitRefusal(5)
		kafka.holds(1)
		assert.Regexp(c.T, `[1-9]\d* events waiting`, c.Send(auth.Operator, "GET /operations", "").Body)
	}},
	{"9 a census tick that cannot be published is logged and kept", func(c *clinic) {
		kafka := c.refuse(reporting.PatientCensusScheduled)
		c.trigger(true)
		kafka.holds(1)
		kafka.end()
		c.awaitRows(16, "census_stays", "")
	}},
	{"41 every patient is requested in the end", func(c *clinic) {
		kafka := c.refuse(reporting.DataAcquisitionRequested)
		report := c.ask(2)
		kafka.holds(3)
		kafka.end()
		assert.Equal(c.T, map[state.Entry]int{state.EntrySubmitted: 3}, c.awaitReport(report, state.Submitted).Entries)
	}},
	{"43 a patient is not submitted until the submission is confirmed", func(c *clinic) {
		kafka := c.refuse(reporting.SubmitPayload)
		report := c.ask(0)
		kafka.holds(1)
		assert.Equal(c.T, state.ValidationComplete, c.entry(report))
		kafka.end()
		c.finishes(report)
	}},
	{"45 a manifest whose submission cannot be published is submitted once", func(c *clinic) {
		kafka := c.refuse(reporting.SubmitPayload)
		c.answers("/Encounter", http.StatusOK, bundleOf())
		report := c.generate(with("PatientIds", "null"))
		kafka.holds(1)
		c.awaitReport(report, state.Submitting)
		kafka.end()
		assert.Zero(c.T, c.awaitReport(report, state.Submitted).Patients, "an empty report still has a manifest")
		assert.Equal(c.T, 1, c.published(reporting.SubmitPayload, "manifest"))
	}},
	{"46 an action succeeds though its audit event cannot be published", func(c *clinic) {
		kafka := c.refuse(reporting.AuditableEventOccurred)
		c.Name = uuid.NewString()
		c.save()
		kafka.awaitRefusal(1)
		assert.Contains(c.T, c.Send(auth.Operator, "GET /api/v1/facilities/"+c.ID, "").Body, c.Name)
		kafka.end()
		c.awaitAudit(c.Name)
	}},
}
