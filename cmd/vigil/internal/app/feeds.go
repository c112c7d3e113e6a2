package app

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/mllp"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/platform/tlsconfig"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/fhirapi"
)

// HL7Settings say where and how HL7 v2 is received, and how long a feed's results may be held.
type HL7Settings struct {
	MLLPListen string          `name:"mllp-listen" placeholder:"HOST:PORT" help:"Address of the HL7 v2 listener, in the api role. It needs the three files below."`
	MLLP       tlsconfig.Files `embed:"" prefix:"mllp-"`

	HeldResultsAfter time.Duration `default:"1h" help:"How long a result that cannot be read is held before the operator is paged."`
}

func (a *App) wireFeeds() {
	messages := inbox.Inbox{DB: a.Router.DB, Intake: intake.Service{Policy: a.Policy}}
	api.RegisterInbox(a.Router, messages)
	fhirapi.Server{Inbox: messages, PublicURL: a.PublicURL, Version: a.version}.Register(a.Router)
	a.task(API, func(ctx context.Context) { ticker.Every(ctx, "run held messages", inbox.DueInterval, messages.RunDue) })
	a.task(API, func(ctx context.Context) {
		interval := min(max(a.HeldResultsAfter, time.Second), time.Minute)
		ticker.Every(ctx, "watch held results", interval, func(ctx context.Context) error { return messages.WatchHolds(ctx, time.Now(), a.HeldResultsAfter) })
	})
	if a.MLLPListen == "" || !a.runs(API) {
		return
	}
	var security *tls.Config
	if !a.Development || a.MLLP.Given() {
		a.need(a.MLLP.CA != "", "mllp-ca, to check each HL7 sender's certificate", API)
		var err error
		security, err = a.MLLP.Server()
		a.refuse("--mllp-cert, --mllp-key and --mllp-ca", err)
	}
	a.listeners = append(a.listeners, listener{"HL7 v2", a.MLLPListen, func(ctx context.Context, open net.Listener) { mllp.Serve(ctx, open, security, messages) }})
}
