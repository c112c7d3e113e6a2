package signin

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

// AddUser stores a user with the hash of their token. Names are unique, as the audit trail knows people by them.
func AddUser(ctx context.Context, database *postgres.DB, by, user auth.Principal, token auth.Token) error {
	if err := problem.Require("name", user.Name); err != nil {
		return err
	}
	id := uuid.Must(uuid.NewV7())
	user.Identity = token.Identity(id, user.Role)
	user.Username = user.Name
	detail := fmt.Sprintf("%s as %s", user.Name, user.Role)
	if user.Limit != nil {
		detail += ", limited to " + user.Limit.String()
	}
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		added, err := webdb.New(tx).InsertUser(ctx, webdb.InsertUserParams{
			ID: id, Name: user.Name, Role: user.Role, Email: user.Email, LimitedTo: user.Limit, TokenHash: token.Hash(), CreatedAt: tx.Now,
		})
		if err != nil {
			return fmt.Errorf("add a user: %w", err)
		}
		if added == 0 {
			return problem.Conflict("name", "there is already a user %q; revoke them first to replace their token", user.Name)
		}
		tx.Audit(ctx, postgres.Entry{By: by, Action: "user.add", Detail: detail})
		if user.IsPerson() {
			_, err = people.Of(ctx, tx, user)
		}
		return err
	})
}

// RevokeUser ends a user's token at once, and every session and wall in that name, however they signed in.
func RevokeUser(ctx context.Context, database *postgres.DB, by auth.Principal, name string) error {
	// A process that has just looked the token up goes on trusting it for this long.
	defer time.Sleep(web.TokenLease)
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		revoked, err := webdb.New(tx).RevokeUser(ctx, webdb.RevokeUserParams{Name: name, At: tx.Now})
		if err != nil {
			return fmt.Errorf("revoke a user: %w", err)
		}
		for _, id := range revoked {
			if err := people.Release(ctx, tx, auth.IdentityOfUser(id)); err != nil {
				return err
			}
		}
		ended, err := webdb.New(tx).DeleteSessionsNamed(ctx, []string{name, wallName(name)})
		if err != nil {
			return fmt.Errorf("end a user's sessions: %w", err)
		}
		hadDevices, err := devices.Revoke(ctx, tx, by, name)
		if err != nil {
			return err
		}
		if len(revoked) == 0 && ended == 0 && !hadDevices {
			return problem.NotFound("there is no current user %q", name)
		}
		tx.Audit(ctx, postgres.Entry{By: by, Action: "user.revoke", Detail: name})
		return nil
	})
}
