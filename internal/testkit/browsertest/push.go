package browsertest

import (
	"context"
	"fmt"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/serviceworker"
	"github.com/chromedp/chromedp"
)

// AllowNotifications answers the browser's question before a site asks it.
func (b *Browser) AllowNotifications(origin string) {
	b.t.Helper()
	b.run(chromedp.ActionFunc(func(ctx context.Context) error {
		allow := browser.SetPermission(&browser.PermissionDescriptor{Name: "notifications"}, browser.PermissionSettingGranted)
		return allow.WithOrigin(origin).Do(cdp.WithExecutor(ctx, chromedp.FromContext(ctx).Browser))
	}))
}

// Push gives the site's service worker a push, as the browser does once it has decrypted one.
func (b *Browser) Push(origin string, content []byte) {
	b.t.Helper()
	registered := make(chan serviceworker.RegistrationID, 1)
	listening, stop := context.WithCancel(b.tab)
	defer stop()
	chromedp.ListenTarget(listening, func(event any) {
		if updated, ok := event.(*serviceworker.EventWorkerRegistrationUpdated); ok && len(updated.Registrations) > 0 {
			select {
			case registered <- updated.Registrations[0].RegistrationID:
			default:
			}
		}
	})
	b.run(serviceworker.Disable(), serviceworker.Enable(), chromedp.ActionFunc(func(ctx context.Context) error {
		select {
		case id := <-registered:
			return serviceworker.DeliverPushMessage(origin, id, string(content)).Do(ctx)
		case <-ctx.Done():
			return fmt.Errorf("no service worker is registered: %w", ctx.Err())
		}
	}))
}

// Await gives the text that a JavaScript expression's promise comes to.
func (b *Browser) Await(expression string) (text string) {
	b.t.Helper()
	b.run(chromedp.Evaluate(expression, &text, func(p *runtime.EvaluateParams) *runtime.EvaluateParams { return p.WithAwaitPromise(true) }))
	return text
}
