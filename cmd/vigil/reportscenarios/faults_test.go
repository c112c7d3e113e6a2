package reportscenarios_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// A sequence counts the failures, since it alone is not rolled back with them.
const faultTriggers = `
CREATE TABLE faults (name text, "table" text, operation text, pattern text, code text, times bigint);
CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE f faults;
BEGIN
  FOR f IN SELECT * FROM faults WHERE "table" = TG_TABLE_NAME AND operation = TG_OP AND row_to_json(NEW)::text LIKE pattern LOOP
    IF nextval(f.name) <= f.times THEN RAISE 'injected fault' USING ERRCODE = f.code; END IF;
  END LOOP;
  RETURN NEW;
END $$;
DO $$ DECLARE t text; BEGIN
  FOREACH t IN ARRAY '{census_stays,reports,report_entries,report_resources,acquisition_log}'::text[] LOOP
    EXECUTE format('CREATE TRIGGER fail BEFORE INSERT OR UPDATE ON %I FOR EACH ROW EXECUTE FUNCTION fail()', t);
  END LOOP;
END $$`

// Postgres's codes for a lock that timed out, and for an error of no known kind.
const timeout, unclassified = "55P03", "P0001"

const once, always = 1, math.MaxInt32

// fails has a kind of write, such as "INSERT reports", fail so many times for rows that have some texts in order.
func (c *clinic) fails(write, code string, times int, texts ...string) (mend func()) {
	name := testenv.UniqueName()
	operation, table, _ := strings.Cut(write, " ")
	c.exec("CREATE SEQUENCE %[1]s; INSERT INTO faults VALUES ('%[1]s', '%s', '%s', '%%%s%%', '%s', %d)", name, table, operation, strings.Join(texts, "%"), code, times)
	return func() { c.exec("DELETE FROM faults WHERE name = '%s'", name) }
}

// whose is how the clinic's patient appears in a row.
func (c *clinic) whose() string { return `"` + c.patient.ID() + `"` }

// refusedUploads has the folders whose next manifest the object store refuses.
var refusedUploads sync.Map

func behindRefusingProxy(w *wardtest.Ward) {
	server, err := url.Parse(w.Settings["S3"])
	require.NoError(w.T, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: server.Scheme, Host: server.Host})
	proxy := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		if parts := strings.Split(r.URL.Path, "/"); r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "manifest.ndjson") {
			if _, refused := refusedUploads.LoadAndDelete(strings.Split(parts[2], "_")[0]); refused {
				answer.WriteHeader(http.StatusInsufficientStorage)
				return
			}
		}
		forward.ServeHTTP(answer, r)
	}))
	w.T.Cleanup(proxy.Close)
	w.Settings["S3"] = strings.Replace(w.Settings["S3"], server.Host, testenv.HostOf(proxy.URL), 1)
}

const retries = 3

func startWard(t testing.TB, options ...wardtest.Option) *wardtest.Ward {
	usual := []wardtest.Option{wardtest.WithReports(), wardtest.With(wardtest.Settings{"RETRY_SCHEDULE": "100ms,100ms,100ms", "KAFKA_PARTITIONS": "2"})}
	ward := wardtest.Start(t, append(usual, options...)...)
	_, err := ward.DB.Exec(t.Context(), faultTriggers)
	require.NoError(t, err)
	return ward
}

// awaitCases waits for the facility to have so many cases on a topic that meet a condition, and gives the last.
func (c *clinic) awaitCases(want int, topic events.Topic, condition string) recovery.CaseDetail {
	c.T.Helper()
	own := fmt.Sprintf("FROM cases WHERE topic = '%s' AND decode(headers ->> '%s', 'base64') = '%s'", topic, recovery.HeaderFacility, c.ID)
	var ids []uuid.UUID
	testenv.Eventually(c.T, func() error {
		var all []string
		err := c.DB.QueryRow(c.T.Context(), "SELECT array_agg(id ORDER BY number) FILTER (WHERE "+condition+"), array_agg(concat_ws(' ', consumer_group, status, retries, cause)) "+own).Scan(&ids, &all)
		return errors.Join(err, testenv.Unless(len(ids) == want, "not %d cases where %s, among %q", want, condition, all))
	})
	return wardtest.Get[recovery.CaseDetail](c.Ward, "/dead-letters/"+ids[want-1].String())
}

// recovered waits for the outcome Retry: one failure, then success with no operator.
func (c *clinic) recovered(topic events.Topic) {
	c.T.Helper()
	found := c.awaitCases(1, topic, "status = 'resolved' AND decided_by = ''")
	c.announced(topic.Retry(), found)
}

// exhausted waits for a Retry that has run out, after four attempts in all.
func (c *clinic) exhausted(topic events.Topic, cause string) recovery.CaseDetail {
	c.T.Helper()
	return c.waits(1, topic, fmt.Sprintf("attempts + retries = 4 AND cause LIKE '%%%s%%'", cause))
}

// refused waits for the outcome Operator, for so many messages: no automatic retry.
func (c *clinic) refused(count int, topic events.Topic, cause string) recovery.CaseDetail {
	c.T.Helper()
	return c.waits(count, topic, fmt.Sprintf("attempts + retries = 1 AND cause LIKE '%%%s%%'", cause))
}

func (c *clinic) waits(count int, topic events.Topic, condition string) recovery.CaseDetail {
	c.T.Helper()
	found := c.awaitCases(count, topic, "status = 'waiting' AND "+condition)
	c.announced(topic.Error(), found)
	testenv.Eventually(c.T, func() error {
		return testenv.Unless(c.Count("SELECT count(*) FROM report_audit WHERE event::text LIKE '%"+found.ID.String()+"%needs an operator%'") > 0, "the case has no audit event")
	})
	return found
}

func (c *clinic) announced(topic events.Topic, found recovery.CaseDetail) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		for _, message := range testenv.Published(c.T, c.Kafka, topic) {
			if string(message.Value) == found.ID.String() {
				assert.Equal(c.T, c.ID, message.Headers[recovery.HeaderFacility])
				return nil
			}
		}
		return fmt.Errorf("the case is not announced on %s", topic)
	})
}

func (c *clinic) decide(found recovery.CaseDetail, verdict recovery.Verdict, edit *recovery.RecordEdit) {
	decision := api.CaseDecision{Reason: api.Reason{Reason: "as agreed"}}
	if edit != nil {
		edit.Reason = "mended"
		decision.EditID = wardtest.Call[recovery.EditedRecord](c.Ward, auth.Operator, "POST /dead-letters/"+found.ID.String()+"/corrections", edit).ID
	}
	wardtest.Call[recovery.Case](c.Ward, auth.Operator, fmt.Sprintf("POST /dead-letters/%s/%s", found.ID, verdict), decision)
}

// holdAt stops the patient at a step, and gives that step's case.
func (c *clinic) holdAt(step events.Topic) (report uuid.UUID, held recovery.CaseDetail) {
	switch step {
	case reporting.ReadyToAcquire:
		c.answers("/Patient", http.StatusBadRequest, "")
	case reporting.ResourceAcquired:
		c.fails("UPDATE report_resources", unclassified, always, c.whose())
	default:
		c.fails("UPDATE report_entries", unclassified, always, c.whose(), "ReadyForValidation")
	}
	return c.ask(0), c.awaitCases(1, step, "status = 'waiting'")
}

// offer gives a held step a spoilt copy of its message, which has all of its attempts still to come.
func (c *clinic) offer(held recovery.CaseDetail, changes ...change) {
	message := events.Message{Topic: held.Topic, Key: held.Record.Key.Raw(), Value: held.Record.Value.Raw(), Headers: events.Headers{}}
	for name, value := range held.Record.Headers {
		message.Headers[name] = value.Text
	}
	for _, change := range changes {
		change(&message)
	}
	stuck := recovery.DeadLetter{Group: held.Group, Name: uuid.NewString(), Message: message, Err: problem.Retryable("offered", errors.New("not tried yet"))}
	require.NoError(c.T, c.DB.InTx(c.T.Context(), func(tx *postgres.Tx) error {
		return recovery.Cases{Schedule: recovery.Schedule{time.Millisecond}}.Open(c.T.Context(), tx, stuck)
	}))
}
