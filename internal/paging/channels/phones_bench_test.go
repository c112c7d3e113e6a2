package channels_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/pushtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// BenchmarkPhones times one message to a service on loopback, with one long page and with a full bundle.
func BenchmarkPhones(b *testing.B) {
	rig := channeltest.NewRig(b, testenv.Database(b), "{}")
	twilio := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }))
	b.Cleanup(twilio.Close)
	service := pushtest.Start(b)
	rig.Do(func(ctx context.Context, tx *postgres.Tx) error {
		key, err := devices.ReadKey(ctx, tx)
		require.NoError(b, err)
		phone := service.Subscribe(key.PublicKey, func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.WriteHeader(http.StatusCreated) })
		_, err = devices.Add(ctx, tx, auth.Vigil, rig.Person.ID, "Phone", phone, devices.Services{service.Host})
		return err
	})
	account := fmt.Sprintf("://%s:%s@%s?api=%s", twilioAccount, channeltest.Secret, twilioNumber, twilio.URL)
	for _, address := range []string{"twilio-sms" + account, "twilio-voice" + account, "webpush://?trust=" + service.Host} {
		outlet := rig.Open(address)
		for _, pages := range []int{1, outlet.MostPages} {
			message := longMessage(rig, pages, "word ")
			for i := range message.Pages {
				message.Pages[i].Kind = escalation.Test
			}
			b.Run(fmt.Sprintf("%s/%d", outlet.Name, pages), func(b *testing.B) {
				for b.Loop() {
					_, err := outlet.Send(b.Context(), message)
					require.NoError(b, err)
				}
			})
		}
	}
}
