// Package signin knows who people are: by a token of Vigil's own, an OpenID Connect provider's word, or a session.
package signin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

const (
	sessionCookie = "vigil_session"
	// A person's session ends with a long shift. A wall display shows no names, and must not go blank overnight.
	personLifetime  = 13 * time.Hour
	displayLifetime = 30 * 24 * time.Hour
	// backgroundHeader marks a request that a page made by itself, which is no sign that anyone is there.
	backgroundHeader = "X-Vigil-Background"
)

// Sessions are kept in Postgres, so that any API process can serve one and signing out ends it everywhere.
type Sessions struct {
	DB *postgres.DB
	// Idle is how long a session outlasts its person's last action.
	Idle time.Duration
	// Secure keeps cookies off plain HTTP.
	Secure bool
}

func setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration, secure bool) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure is off only where the board itself is plain HTTP.
		Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	})
}

func sessionHash(r *http.Request) []byte {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return nil
	}
	return auth.Token(cookie.Value).Hash()
}

// Start replaces whatever session the browser had.
func (s Sessions) Start(w http.ResponseWriter, r *http.Request, person auth.Principal) error {
	token := auth.NewToken()
	lifetime := personLifetime
	idle := min(s.Idle, lifetime)
	if person.Role == auth.Display {
		lifetime = displayLifetime
		idle = displayLifetime
	}
	err := s.replace(r, person, "session.start", func(tx *postgres.Tx) error {
		return webdb.New(tx).InsertSession(r.Context(), webdb.InsertSessionParams{
			TokenHash: token.Hash(), Name: person.Name, Role: person.Role, IdleUntil: tx.Now.Add(idle), EndsAt: tx.Now.Add(lifetime),
		})
	})
	if err != nil {
		return err
	}
	setCookie(w, sessionCookie, string(token), lifetime, s.Secure)
	return nil
}

// End signs a person out.
func (s Sessions) End(w http.ResponseWriter, r *http.Request, person auth.Principal) error {
	setCookie(w, sessionCookie, "", -time.Second, s.Secure)
	return s.replace(r, person, "session.end", func(*postgres.Tx) error { return nil })
}

func (s Sessions) replace(r *http.Request, person auth.Principal, action postgres.Action, with func(*postgres.Tx) error) error {
	if err := checkOrigin(r); err != nil {
		return err
	}
	return s.DB.InTx(r.Context(), func(tx *postgres.Tx) error {
		if err := webdb.New(tx).DeleteSession(r.Context(), webdb.DeleteSessionParams{TokenHash: sessionHash(r), Now: tx.Now}); err != nil {
			return fmt.Errorf("end a session: %w", err)
		}
		tx.Audit(r.Context(), postgres.Entry{By: person, Action: action})
		return with(tx)
	})
}

var origins = http.NewCrossOriginProtection()

func checkOrigin(r *http.Request) error {
	if origins.Check(r) != nil {
		return problem.Forbidden("the request came from another site")
	}
	return nil
}

// Principal is whose session a request is in. A browser adds the cookie to any site's requests, so changes must come from this one.
func (s Sessions) Principal(r *http.Request) (auth.Principal, error) {
	hash := sessionHash(r)
	now := postgres.Now()
	if hash == nil {
		return auth.Principal{}, problem.Unauthenticated("send a token, as Authorization: Bearer TOKEN, or sign in")
	}
	if err := checkOrigin(r); err != nil {
		return auth.Principal{}, err
	}
	session, err := webdb.New(s.DB).LiveSession(r.Context(), webdb.LiveSessionParams{TokenHash: hash, Now: now})
	if postgres.IsNoRows(err) {
		return auth.Principal{}, problem.Unauthenticated("the session has ended; sign in again")
	}
	if err != nil {
		return auth.Principal{}, fmt.Errorf("check the session: %w", err)
	}
	isBackground := r.Header.Get(backgroundHeader) != "" || r.Header.Get("Accept") == "text/event-stream"
	if isBackground {
		return auth.Principal(session), nil
	}
	err = webdb.New(s.DB).ExtendSession(r.Context(), webdb.ExtendSessionParams{TokenHash: hash, IdleUntil: now.Add(s.Idle)})
	if err != nil {
		return auth.Principal{}, fmt.Errorf("extend the session: %w", err)
	}
	return auth.Principal(session), nil
}
