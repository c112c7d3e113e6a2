package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web/signin"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

type usersCommand struct {
	app.Database `embed:""`

	Add    addUserCommand    `cmd:"" help:"Add a user, and print their token. It is never shown again."`
	List   listUsersCommand  `cmd:"" help:"List users."`
	Revoke revokeUserCommand `cmd:"" help:"Revoke a user's token, and end their sessions and wall screens."`
}

type addUserCommand struct {
	Name string    `arg:"" help:"The name that the audit trail will show."`
	Role auth.Role `required:"" enum:"admin,physician,nurse,operator,integration,device,downtime" help:"One of: ${enum}."`
	// Each is taken whole, so that an empty one is seen and refused.
	Site  []string `sep:"none" env:"-" help:"Limit them to this site's patients. Repeat it for more."`
	Ward  []string `sep:"none" env:"-" help:"Limit them to this ward's patients. Repeat it for more."`
	Email string   `env:"-" help:"Their e-mail address, by which the rota knows them."`
}

func (c *addUserCommand) limit() (*auth.Limit, error) {
	places := slices.Concat(c.Site, c.Ward)
	switch {
	case len(places) == 0:
		return nil, nil
	case c.Role == auth.Device:
		return nil, errors.New("a device only sends readings, which no limit stops; leave out --site and --ward")
	case slices.ContainsFunc(places, func(name string) bool { return clinical.TidyWard(name) == "" }):
		return nil, errors.New("--site and --ward each need a name")
	default:
		return auth.NewLimit(c.Site, c.Ward), nil
	}
}

func (c *addUserCommand) Run(ctx context.Context, parent *usersCommand) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	user := auth.Principal{Name: c.Name, Role: c.Role, Limit: limit, Email: strings.TrimSpace(c.Email)}
	return withDatabase(parent.Database, func(database *postgres.DB) error {
		if err := warnOfUnknownPlaces(ctx, database, user); err != nil {
			return err
		}
		token := auth.NewToken()
		if err := signin.AddUser(ctx, database, auth.Vigil, user, token); err != nil {
			return err
		}
		_, err := fmt.Println(token)
		return err
	})
}

// warnOfUnknownPlaces refuses none, as staff may be added before their ward has a patient.
func warnOfUnknownPlaces(ctx context.Context, database *postgres.DB, user auth.Principal) error {
	if user.Limit == nil {
		return nil
	}
	hospital := policies.NewLive(policy.Default())
	if err := hospital.Refresh(ctx, database); err != nil {
		return err
	}
	reach, err := access.ReadReach(ctx, database, hospital.Current(), user)
	if err != nil {
		return err
	}
	for _, name := range reach.Unknown() {
		fmt.Fprintf(os.Stderr, "warning: neither the policy nor a feed has named %q, so it shows %s no patient yet\n", name, user.Name)
	}
	return nil
}

type listUsersCommand struct{}

func (listUsersCommand) Run(ctx context.Context, parent *usersCommand) error {
	return withDatabase(parent.Database, func(database *postgres.DB) error {
		rows, err := webdb.New(database).ListUsers(ctx)
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tROLE\tADDED\tREVOKED\tSEES")
		for _, row := range rows {
			revoked := "-"
			if row.RevokedAt != nil {
				revoked = row.RevokedAt.Format(time.RFC3339)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", row.Name, row.Role, row.CreatedAt.Format(time.RFC3339), revoked, row.LimitedTo)
		}
		return table.Flush()
	})
}

type revokeUserCommand struct {
	Name string `arg:""`
}

func (c *revokeUserCommand) Run(ctx context.Context, parent *usersCommand) error {
	return withDatabase(parent.Database, func(database *postgres.DB) error { return signin.RevokeUser(ctx, database, auth.Vigil, c.Name) })
}
