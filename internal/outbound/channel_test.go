package outbound

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

// These only read text: nothing is dialled.
func TestResultsGoInPlainOnlyToLoopback(t *testing.T) {
	for host, isAllowed := range map[string]bool{
		"127.0.0.1": true, "[::1]": true, "localhost": true,
		"records.invalid": false, "localhost.invalid": false, "127.0.0.1.invalid": false, "192.0.2.1": false,
	} {
		assert.Equal(t, isAllowed, (&RecordSystem{Address: host + ":1"}).Check() == nil, host)
		assert.Equal(t, isAllowed, checkChannel(fhir.Channel{Type: fhir.RestHook, Endpoint: "http://" + host + "/fhir"}) == nil, host)
		assert.NoError(t, (&RecordSystem{Address: host + ":1", TLS: &tls.Config{}}).Check())
		assert.NoError(t, checkChannel(fhir.Channel{Type: fhir.RestHook, Endpoint: "https://" + host}))
	}
}
