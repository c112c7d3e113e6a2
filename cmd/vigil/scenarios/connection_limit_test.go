package scenarios_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestPagesResumeUnderALimitOnConnections(t *testing.T) {
	t.Parallel()
	user := testenv.UniqueName()
	ward := wardtest.Start(t, func(w *wardtest.Ward) {
		create := `CREATE ROLE %[1]s LOGIN PASSWORD 'test'; GRANT ALL ON SCHEMA public TO %[1]s;
			GRANT pg_read_all_data, pg_write_all_data TO %[1]s`
		_, err := w.DB.Exec(t.Context(), fmt.Sprintf(create, user)+fmt.Sprintf(giveTables, user))
		require.NoError(t, err)
		t.Cleanup(func() {
			_, err := w.DB.Exec(context.WithoutCancel(t.Context()), fmt.Sprintf("REASSIGN OWNED BY %[1]s TO current_user; DROP OWNED BY %[1]s; DROP ROLE %[1]s", user))
			assert.NoError(t, err)
		})
		address, err := url.Parse(w.Settings["POSTGRES"])
		require.NoError(t, err)
		address.User = url.UserPassword(user, "test")
		w.Settings["POSTGRES"] = address.String()
	})
	bed := ward.Admit("4B-1")
	limit := "ALTER ROLE " + user + " CONNECTION LIMIT 10"
	_, err := ward.DB.Exec(t.Context(), limit)
	require.NoError(t, err)
	_, err = ward.DB.Exec(t.Context(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1", user)
	require.NoError(t, err)

	awaitReady := func() {
		testenv.Eventually(t, func() error {
			answer := wardtest.Fetch(t, "GET", ward.URL+"/readyz", "")
			return testenv.Unless(answer.Status == http.StatusOK, "not ready: %s", answer.Body)
		})
	}
	awaitReady()
	sendUntilAccepted(ward, bed)
	ward.Pager("nurse in charge").Expect(bed)
	bed.Acknowledge()
	awaitReady()
}

// giveTables makes a user the tables' owner, as the one who migrates is.
const giveTables = `; DO $$ DECLARE name text; BEGIN
	FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
		EXECUTE format('ALTER TABLE %%I OWNER TO %s', name);
	END LOOP; END $$`
