package devices_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/people/devices"
)

// Check only reads an address: nothing here is called.
func TestOnlyTrustedPushServicesPass(t *testing.T) {
	for _, endpoint := range []string{
		"https://fcm.googleapis.com/fcm/send/a:b", "https://fcm.googleapis.com:443/wp/a", "https://updates.push.services.mozilla.com/wpush/v2/a",
		"https://web.push.apple.com/a", "https://wns2-ln2p.notify.windows.com/w/?token=a%2b",
	} {
		assert.NoError(t, devices.WellKnown.Check(endpoint), endpoint)
	}
	for _, endpoint := range []string{
		"", "fcm.googleapis.com/a", "//fcm.googleapis.com/a", "http://fcm.googleapis.com/a", "https://fcm.googleapis.com:8443/a",
		"https://fcm.googleapis.com.example.org/a", "https://fcm.googleapis.com@example.org/a", "https://user@fcm.googleapis.com/a",
		"https://example.org/fcm.googleapis.com", "https://example.org#.push.apple.com", `https://example.org\.push.apple.com/`,
		"https://notpush.apple.com/a", "https://[::1%25.push.apple.com]/a", "http://127.0.0.1/a", "https://localhost/a",
	} {
		assert.Error(t, devices.WellKnown.Check(endpoint), endpoint)
	}
}

func TestAHospitalChoosesItsPushServices(t *testing.T) {
	own, err := devices.ParseServices("Push.Example.org,127.0.0.1:8099")
	require.NoError(t, err)
	assert.NoError(t, own.Check("https://push.example.org/a"))
	assert.NoError(t, own.Check("http://127.0.0.1:8099/a"))
	assert.Error(t, own.Check("http://127.0.0.1:8098/a"))
	assert.ErrorContains(t, own.Check("http://push.example.org/a"), "https")
	assert.ErrorContains(t, own.Check("https://web.push.apple.com/a"), "web.push.apple.com, is not one")

	more, err := devices.ParseServices("usual,push.example.org")
	require.NoError(t, err)
	assert.NoError(t, more.Check("https://web.push.apple.com/a"))
	for _, list := range []string{"", "*", "*.com", "https://push.example.org"} {
		_, err := devices.ParseServices(list)
		assert.Error(t, err, list)
	}
}
