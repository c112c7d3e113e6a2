package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/devstack"
	"github.com/vigil-health/vigil/internal/pager"
)

// showPages points the webhook at this terminal, unless the developer has one of their own.
func (r *devRun) showPages(ctx context.Context) error {
	secret, secretErr := r.stack.Secret("page")
	port, portErr := r.stack.Port("the terminal's webhook", devstack.AnyPort)
	r.settings.PageSecret = cmp.Or(r.PageSecret, secret)
	if err := errors.Join(secretErr, portErr); err != nil || r.PageWebhook != "" {
		return err
	}
	r.settings.PageWebhook = "http://" + port.Address()
	return app.Serve(ctx, &r.background, "the terminal's webhook", port.Address(), pager.Receiver(pager.Secret(r.settings.PageSecret), func(page pager.Page) {
		fmt.Println(printable(fmt.Sprintf("%s PAGE to %s (step %d, %s): %s %s: %s",
			time.Now().Format(time.TimeOnly), page.Recipient, page.Step, page.Severity, page.Ward, page.Bed, page.Summary)))
	}))
}
