package app

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/vigil-health/vigil/internal/web"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/mllp"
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

// newFeeds takes HL7 v2 and FHIR.
func newFeeds(e *env) (part, error) {
	messages := inbox.New(e.pools.get(intakePool), intake.Service{Policy: e.policy})
	reads := e.pools.get(fhirReadsPool)
	p := routes(func(router *web.Router) {
		api.RegisterInbox(router, messages)
		fhirapi.Server{Inbox: messages, Reads: reads, PublicURL: e.PublicURL, Version: e.version, Key: e.ReportKey}.Register(router)
	})
	holdsInterval := min(max(e.HeldResultsAfter, time.Second), time.Minute)
	p.tasks = []task{
		every(API, "run held messages", inbox.DueInterval, messages.RunDue),
		every(API, "read results again after a change of mapping", inbox.DueInterval, messages.Reread),
		every(API, "watch held results", holdsInterval, func(ctx context.Context) error {
			return messages.WatchHolds(ctx, time.Now(), e.HeldResultsAfter)
		}),
	}
	if e.MLLPListen == "" || !e.runs(API) {
		return p, nil
	}
	tlsConfig, err := newMLLPTLS(e)
	if err != nil {
		return p, err
	}
	p.listeners = []listener{{
		name: "HL7 v2", address: e.MLLPListen,
		serve: func(ctx context.Context, open *net.TCPListener) { mllp.Serve(ctx, open, tlsConfig, messages, e.bytes) },
	}}
	return p, nil
}

// newMLLPTLS returns nil, for plain TCP, only in development.
func newMLLPTLS(e *env) (*tls.Config, error) {
	if e.Development && !e.MLLP.Given() {
		return nil, nil
	}
	config, err := e.MLLP.Server()
	return config, errors.Join(
		e.need(e.MLLP.CA != "", "mllp-ca, to check each HL7 sender's certificate", API),
		inFlags("--mllp-cert, --mllp-key and --mllp-ca", err),
	)
}
