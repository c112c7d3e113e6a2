package cli

import (
	"context"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/demofacility"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// installFacility gives reporting a hospital of synthetic stays to report on.
func (r *devRun) installFacility(ctx context.Context, vigil *app.App) error {
	if vigil.Reporting == nil {
		return nil
	}
	const name = "the demo facility's FHIR server"
	secret, err := r.stack.Secret("demo-facility")
	if err != nil {
		return err
	}
	port, err := r.stack.Port(name, stack.AnyPort)
	if err != nil {
		return err
	}
	server := &demofacility.Server{Secret: secret, SearchesByDate: true}
	if err := app.Serve(ctx, &r.background, name, port.Address(), server, nil); err != nil {
		return err
	}
	return vigil.Reporting.DB.InTx(ctx, func(tx *postgres.Tx) error {
		return vigil.Reporting.SaveFacility(ctx, tx, auth.Vigil, server.Facility("demo", "http://"+port.Address()), false)
	})
}
