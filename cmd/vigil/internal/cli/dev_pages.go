package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// showPages points the webhook at this terminal, unless the developer has one of their own.
func (r *devRun) showPages(ctx context.Context) error {
	secret, err := r.stack.Secret("page")
	if err != nil {
		return err
	}
	port, err := r.stack.Port("the terminal's webhook", stack.AnyPort)
	if err != nil {
		return err
	}
	r.settings.PageSecret = cmp.Or(r.PageSecret, pager.Secret(secret))
	r.settings.PageFallback = cmp.Or(r.PageFallback, "Synthetic switchboard")
	r.settings.PublicURL = cmp.Or(r.PublicURL, "http://"+r.settings.Listen)
	if r.PageWebhook != "" {
		return nil
	}
	r.settings.PageWebhook = "http://" + port.Address()
	return app.Serve(ctx, &r.background, "the terminal's webhook", port.Address(), pager.Receiver(r.settings.PageSecret, printPage), nil)
}

func printPage(page pager.Page) {
	heading := fmt.Sprintf("PAGE to %s (step %d, %s)", page.Recipient, page.Step, page.Severity)
	if page.Kind == escalation.Correction {
		heading = "CORRECTION to " + page.Recipient
	}
	place := strings.TrimSpace(page.Ward + " " + page.Bed)
	if page.MRN != "" {
		place += ", record number " + page.MRN
	}
	text := printable(fmt.Sprintf("%s %s: %s: %s", time.Now().Format(time.TimeOnly), heading, place, page.Summary))
	if page.Link != "" {
		text += "\n         answer at " + page.Link
	}
	fmt.Println(text)
}

// staffRota lets a developer see an escalation before they have written a rota.
func staffRota(ctx context.Context, database *postgres.DB, hospital *policies.Live) error {
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		return rota.Rota{Policy: hospital}.AddStandIns(ctx, tx, map[escalation.Role]rota.Contact{
			"nurse in charge": {Name: "demo nurse"}, "registrar": {Name: "demo physician"}, "operator": {Name: "demo operator"},
		})
	})
}
