package scenarios_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestAPasswordWorksAsItWasIssued(t *testing.T) {
	t.Parallel()
	const password = "12/b+c@d#e?f%g"
	address, err := url.Parse(testenv.DatabaseURL(t))
	require.NoError(t, err)
	user := testenv.UniqueName()
	_, err = testenv.Open(t, address.String()).Exec(t.Context(), "CREATE ROLE "+user+" SUPERUSER LOGIN PASSWORD '"+password+"'")
	require.NoError(t, err)
	pasted := strings.Replace(address.String(), address.User.String(), user+":"+password, 1)
	assert.Contains(t, wardtest.Run(t, nil, "migrate", "--postgres", pasted), "up to date")
}

func TestAnUnclearURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	database := testenv.DatabaseURL(t)
	schemes := map[string]string{"POSTGRES": "postgres", "AMQP": "amqp", "S3": "http", "SEARCH": "http", "PAGE_SMTP": "smtp"}
	for setting, scheme := range schemes {
		vigil := wardtest.Spawn(t, []string{
			"VIGIL_POSTGRES=" + database, "VIGIL_ROLES=pager", "VIGIL_PAGE_FROM=vigil@example.org",
			"VIGIL_" + setting + "=" + scheme + "://vigil:hunter@127.0.0.1:1/two@127.0.0.1:1",
		}, "serve")
		assert.Equal(t, 1, vigil.Wait(), setting)
		assert.Contains(t, vigil.Stderr.String(), "write @ as %40", setting)
		assert.NotContains(t, vigil.Stderr.String(), "hunter", setting)
	}
}
