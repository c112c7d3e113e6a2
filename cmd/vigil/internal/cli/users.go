package cli

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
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
	Role auth.Role `required:"" enum:"admin,physician,nurse,operator,integration,device" help:"One of: ${enum}."`
}

func (c *addUserCommand) Run(ctx context.Context, parent *usersCommand) error {
	return withDatabase(parent.Database, func(database *postgres.DB) error {
		token := auth.NewToken()
		if err := signin.AddUser(ctx, database, auth.Vigil, auth.Principal{Name: c.Name, Role: c.Role}, token); err != nil {
			return err
		}
		_, err := fmt.Println(token)
		return err
	})
}

type listUsersCommand struct{}

func (listUsersCommand) Run(ctx context.Context, parent *usersCommand) error {
	return withDatabase(parent.Database, func(database *postgres.DB) error {
		rows, err := webdb.New(database).ListUsers(ctx)
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tROLE\tADDED\tREVOKED")
		for _, row := range rows {
			revoked := "-"
			if row.RevokedAt != nil {
				revoked = row.RevokedAt.Format(time.RFC3339)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Name, row.Role, row.CreatedAt.Format(time.RFC3339), revoked)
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
