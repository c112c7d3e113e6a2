package version_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/platform/version"
)

func TestOnlyAVersionThatIsKnownToBeOlderIsRefused(t *testing.T) {
	oldest := version.Oldest{Server: "Server", Release: "7.10"}
	for _, found := range []string{"7.10", "7.10.0", "7.17.27", "8.0.0-rc1", "14beta1", "15.18 (Debian 15.18-0+deb12u1)", "v8.1", "", "unknown", "0.0.0-DEV"} {
		assert.NoError(t, oldest.Check(found), found)
	}
	for _, found := range []string{"7.9.3", "7", "6.18.1", "v7.2.0", "0.9"} {
		assert.EqualError(t, oldest.Check(found), "Vigil needs Server 7.10 or later, and this is "+found)
	}
}
