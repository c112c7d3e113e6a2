package board_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/pushtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const notifications = `navigator.serviceWorker.getRegistration("/static/").then(worker => worker.getNotifications())`

// pressInNotification runs the worker's own code in the page, since no protocol can press a notification's button.
const pressInNotification = `(async () => {
	const registration = await navigator.serviceWorker.getRegistration("/static/");
	const notification = (await registration.getNotifications()).find(shown => shown.actions.length > 0);
	const handlers = {};
	const addEventListener = (name, handler) => handlers[name] = handler;
	{ %s }
	await new Promise(waitUntil => handlers.notificationclick({notification, action: "acknowledge", waitUntil}));
	return "";
})()`

func TestANursesPhoneTakesHerPages(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	s := openSite(t)
	rig := channeltest.NewRig(t, s.DB, "{}")
	service := pushtest.Start(t)
	rig.Open("webpush://?trust=" + service.Host)
	rig.Open("twilio-sms://AC0123456789abcdef0123456789abcdef:token@+447400000001?api=http://" + service.Host)
	s.board.Me.Pager.Outlets = rig.Pager.Outlets
	for _, pattern := range pager.CallbackRoutes {
		s.board.Router.Public(pattern, pager.Callbacks(s.DB, rig.Pager.Paging, rig.Pager.Outlets))
	}
	key, err := devices.ReadKey(t.Context(), s.DB)
	require.NoError(t, err)
	pushed := make(chan []byte, 1)
	subscription := service.Subscribe(key.PublicKey, func(w http.ResponseWriter, _ *http.Request, content []byte) {
		pushed <- content
		w.WriteHeader(http.StatusCreated)
	})
	// Call it only after the receipt: Chromium can forget a notification that is listed while it is being shown.
	shows := func(text string) {
		testenv.Eventually(t, func() error {
			shown := browser.Await(notifications + `.then(all => all.map(shown => shown.title + shown.body).join())`)
			return testenv.Unless(strings.Contains(shown, text), "the notifications are %q", shown)
		})
	}

	browser.AllowNotifications(s.url)
	browser.Go(s.url + "/sign-in")
	browser.Press("Nurse")
	browser.Press("My phone")
	browser.Fill("phone", "07400 12345")
	browser.Press("Save")
	browser.Sees("#choices .error", "cannot be dialled")
	browser.Fill("phone", "07400 123456")
	browser.Fill("channels", "push")
	browser.Press("Save")
	browser.Sees("#choices", "+447400123456")
	browser.Until(`document.querySelector("[name=channels]").value === "push"`)

	// To subscribe, the browser would call its maker's push service.
	browser.Until(fmt.Sprintf(`PushManager.prototype.subscribe = async ({applicationServerKey}) =>
		applicationServerKey === %q && {toJSON: () => ({endpoint: %q, keys: {p256dh: %q, auth: %q}})}`,
		key.PublicKey, subscription.Endpoint, subscription.P256dh, subscription.Auth))
	browser.Press("Page me on this device")
	browser.Sees("#devices .tag", "this device")

	browser.Press("Send me a test page")
	browser.Push(s.url, <-pushed)
	browser.Sees("#test tr:first-child", "Delivered")
	shows("TEST page for demo nurse")
	browser.Sees("#test tr:last-child", "Twilio answered 404")
	browser.Audit("my-phone")

	rig.Do(func(ctx context.Context, tx *postgres.Tx) error {
		nurse, err := people.Of(ctx, tx, auth.Demo(auth.Nurse))
		rig.Pager.Paging.Fallback.ID = nurse.ID
		return err
	})
	page := rig.Page("is grey")
	browser.Push(s.url, <-pushed)
	testenv.Eventually(t, func() error {
		return testenv.Unless(rig.Count("SELECT count(*) FROM pages WHERE status = 'delivered'") > 0, "the phone has sent no receipt")
	})
	shows("URGENT 4B bed 12")
	_, worker := s.get("", "/static/worker.js")
	browser.Await(fmt.Sprintf(pressInNotification, worker))
	shows("Acknowledged by")
	assert.False(t, rig.AwaitsAnswer(page))
	assert.Empty(t, browser.Await(`caches.keys().then(String)`))

	browser.Press("Sign out")
	browser.Until(`location.pathname === "/sign-in"`)
	assert.Zero(t, rig.Count("SELECT count(*) FROM devices"))
	assert.Empty(t, browser.Await(`navigator.serviceWorker.getRegistrations().then(String)`))
}
