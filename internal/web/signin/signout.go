package signin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

// End signs out whoever has the browser's session, even one that has lapsed, and says what it came from.
func (s Sessions) End(w http.ResponseWriter, r *http.Request) (Origin, error) {
	if err := checkSameSite(r); err != nil {
		return Origin{}, err
	}
	s.Forget(w, r)
	ctx := r.Context()
	origin := Origin{isUnknown: HasSessionCookie(r)}
	err := s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		if err := s.handOverDevice(w, r, tx, ""); err != nil {
			return err
		}
		ended, err := webdb.New(tx).DeleteSession(ctx, sessionHash(r))
		if postgres.IsNoRows(err) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("end a session: %w", err)
		}
		tx.Audit(ctx, postgres.Entry{By: auth.Principal{Name: ended.Name, Role: ended.Role}, Action: "session.end"})
		origin = Origin{idToken: ended.IDToken}
		return nil
	})
	return origin, err
}

// EndPersonal ends the browser's session, unless it is a wall's, because someone else may be trying to sign in.
func (s Sessions) EndPersonal(w http.ResponseWriter, r *http.Request) error {
	if !HasSessionCookie(r) {
		return nil
	}
	if err := checkSameSite(r); err != nil {
		return err
	}
	ctx := r.Context()
	wasPersonal := true // unless Postgres says otherwise
	err := s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		ended, err := webdb.New(tx).DeletePersonalSession(ctx, sessionHash(r))
		if postgres.IsNoRows(err) {
			wasPersonal = false
			return nil
		}
		if err != nil {
			return fmt.Errorf("end a session: %w", err)
		}
		person := auth.Principal{Name: ended.Name, Role: ended.Role}
		tx.Audit(ctx, postgres.Entry{By: person, Action: "session.end", Detail: "by an attempt to sign in"})
		return nil
	})
	if wasPersonal {
		s.Forget(w, r)
	}
	return err
}

// Forget takes the session's cookie from the browser, unless another site asks.
func (s Sessions) Forget(w http.ResponseWriter, r *http.Request) {
	if checkSameSite(r) == nil {
		setCookie(w, sessionCookie, "", -time.Second, s.Secure)
	}
}

// IsFromAnotherSite judges a link as strictly as a form.
func IsFromAnotherSite(r *http.Request) bool {
	asForm := r.Clone(r.Context())
	asForm.Method = http.MethodPost
	return checkSameSite(asForm) != nil
}
