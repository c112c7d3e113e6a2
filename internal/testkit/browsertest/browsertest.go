// Package browsertest drives the board in real Chromium, as a person would.
package browsertest

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

//go:embed audit.js
var audit string

// Browser is one window. A script error, or a breach of the content security policy, fails the test.
type Browser struct {
	t   testing.TB
	tab context.Context //nolint:containedctx // It is how chromedp names a tab.
}

// Open skips the test if there is no Chromium, except where VIGIL_TEST_BROWSER says that there must be one.
func Open(t testing.TB) *Browser {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	found := slices.IndexFunc(names, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if found < 0 {
		require.Empty(t, os.Getenv("VIGIL_TEST_BROWSER"), "Chromium is not on PATH")
		t.Skip("skipped: the browser tests need Chromium on PATH")
	}
	browser, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(names[found]), chromedp.WSURLReadTimeout(testenv.Timeout), chromedp.WindowSize(1440, 900))...)
	tab, closeTab := chromedp.NewContext(browser, chromedp.WithErrorf(func(string, ...any) {})) // it reports each event that is newer than itself
	t.Cleanup(func() {
		closeTab()
		stop()
	})
	b := &Browser{t: t, tab: tab}
	b.listen()
	require.NoError(t, chromedp.Run(tab))
	return b
}

func (b *Browser) listen() {
	chromedp.ListenTarget(b.tab, func(event any) {
		if entry, logged := event.(*log.EventEntryAdded); logged && entry.Entry.Source == log.SourceSecurity {
			b.t.Errorf("the browser complained: %s", entry.Entry.Text)
		} else if thrown, isThrown := event.(*runtime.EventExceptionThrown); isThrown {
			b.t.Errorf("a script failed: %v", thrown.ExceptionDetails)
		}
	})
}

func (b *Browser) try(actions ...chromedp.Action) error {
	ctx, cancel := context.WithTimeout(b.tab, testenv.Timeout)
	defer cancel()
	return chromedp.Run(ctx, actions...)
}

func (b *Browser) run(actions ...chromedp.Action) {
	b.t.Helper()
	require.NoError(b.t, b.try(actions...))
}

// Go opens an address.
func (b *Browser) Go(address string) {
	b.t.Helper()
	b.run(chromedp.Navigate(address))
}

// Until waits for a JavaScript expression to be true on a page that has loaded.
func (b *Browser) Until(expression string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		var text string
		err := b.try(chromedp.Evaluate(fmt.Sprintf(`document.readyState === "complete" && (%s) ? "" : "the page says: " + document.body.innerText`, expression), &text))
		return testenv.Unless(err == nil && text == "", "not so: %s (%v); %s", expression, err, text)
	})
}

// Sees waits for a text to be shown inside the first element that a selector finds.
func (b *Browser) Sees(selector, text string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`document.querySelector(%q)?.innerText.toLowerCase().includes(%q)`, selector, strings.ToLower(text)))
}

// Press uses the keyboard on the first link or button whose name starts with a text, in the open dialog if there is one.
func (b *Browser) Press(name string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`(control => (control?.focus(), control && document.activeElement === control))(
		[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button")].find(c => c.checkVisibility() && (c.ariaLabel ?? c.innerText).startsWith(%q)))`, name))
	b.Type("\r")
}

// Type sends keys to whatever has the focus: \r is Enter, and \t is Tab.
func (b *Browser) Type(keys string) {
	b.t.Helper()
	for _, key := range keys {
		// chromedp sends the character apart from the key, so a page could not cancel it as it can a real one.
		strokes := kb.Encode(key)
		strokes[0].Text = string(key)
		b.run(strokes[0], strokes[len(strokes)-1])
	}
}

// Fill replaces what is in a field, in the open dialog if there is one.
func (b *Browser) Fill(name, value string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`(field => field && (field.focus(), field.value = %q, true))((document.querySelector("dialog[open]") ?? document).querySelector('[name=%q]'))`, value, name))
}

// Offline takes the network away, or gives it back.
func (b *Browser) Offline(offline bool) {
	b.t.Helper()
	b.run(network.EmulateNetworkConditions(offline, 0, -1, -1))
}

// Audit checks the page at a phone's width and a desktop's. If VIGIL_SCREENSHOTS names a folder, it saves both there.
func (b *Browser) Audit(name string) {
	b.t.Helper()
	b.Until("true")
	for _, width := range []int64{390, 1440} {
		var faults []string
		b.run(chromedp.EmulateViewport(width, 900), chromedp.Evaluate(audit, &faults))
		assert.Empty(b.t, faults, "%s at %d pixels", name, width)
		if folder := os.Getenv("VIGIL_SCREENSHOTS"); folder != "" {
			var image []byte
			b.run(chromedp.FullScreenshot(&image, 100))
			require.NoError(b.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, width)), image, 0o600))
		}
	}
}
