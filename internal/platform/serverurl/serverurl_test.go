package serverurl_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/serverurl"
)

func TestAPasswordIsReadAsIssuedOrEncoded(t *testing.T) {
	passwords := []string{
		"plain", "wJal/K7+bPx/EX", "/first", "last/", "12/34", "a+b", "a@b", "a@b@", "a#b", "12#34", "a?b", "12?34", "a?b=c", "100%", "%zz", "a:b",
		"a b", "pä߷", `[a]\"<>^|{}`, "a/b+c@d#e?f%g",
	}
	for _, password := range passwords {
		for _, location := range []string{"db", "db:5432/vigil", "[::1]:5432/vigil?sslmode=verify-full&application_name=me@work"} {
			for _, user := range []string{"vigil:" + password, url.UserPassword("vigil", password).String()} {
				address := "postgres://" + user + "@" + location
				parsed, err := serverurl.Parse(address)
				require.NoError(t, err, address)
				assert.Equal(t, "postgres://"+url.UserPassword("vigil", password).String()+"@"+location, parsed.String(), address)
			}
		}
	}
}

func TestAnAddressThatNeedsNoEscapingIsLeftAlone(t *testing.T) {
	for _, address := range []string{
		"", "host=db password=a/b@c://d", "https://s3.example.org", "amqp://vigil:secret@broker/%2F", "postgres:///vigil?host=/run/postgresql",
		"postgres://db:5432/vigil?user=me@work", "postgres://vigil:secret@one:5432,two:5432/vigil?target_session_attrs=read-write",
		"postgres://vigil@%2Frun%2Fpostgresql/vigil", "smtp+plain://mail", "smtp://me%40work:secret@mail:587",
	} {
		escaped, err := serverurl.Escape(address)
		require.NoError(t, err, address)
		assert.Equal(t, address, escaped)
	}
}

func TestAnUnclearAddressIsRefusedUnquoted(t *testing.T) {
	for _, address := range []string{"amqp://vigil:hun@ter/two@broker", "amqp://vigil:hunter", "amqp://vigil:hunter@broker:port", "amqp://vigil:hunter@bro ker"} {
		_, err := serverurl.Parse(address)
		require.ErrorContains(t, err, "write @ as %40", address)
		assert.NotContains(t, err.Error(), "hun")
	}
}
