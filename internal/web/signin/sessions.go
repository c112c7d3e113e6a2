// Package signin knows who people are: by a token of Vigil's own, an OpenID Connect provider's word, or a session.
package signin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

const (
	sessionCookie = "vigil_session"
	// A person's session ends with a long shift. A wall display shows no names, and must not go blank overnight.
	personLifetime  = 13 * time.Hour
	displayLifetime = 30 * 24 * time.Hour
	// untilClosed is the lifetime of a cookie that goes when the browser is closed.
	untilClosed = 0
	// lastPersonCookie outlasts a session, so that its person's account can be known when it comes back unasked.
	lastPersonCookie   = "vigil_last_person"
	lastPersonLifetime = 365 * 24 * time.Hour
	// backgroundHeader marks a request that a page made by itself, which is no sign that anyone is there.
	backgroundHeader = "X-Vigil-Background"
)

var errEnded = problem.Unauthenticated("the session has ended; sign in again")

// Sessions are kept in Postgres, so that any API process can serve one and signing out ends it everywhere.
type Sessions struct {
	DB *postgres.DB
	// Idle is how long a session outlasts its person's last action.
	Idle time.Duration
	// Secure keeps cookies off plain HTTP.
	Secure bool
	// Provider is nil when there is no identity provider.
	Provider *Provider
}

func newCookie(name, value string, lifetime time.Duration, secure bool) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // Secure is off only where the board itself is plain HTTP.
		Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	}
}

func setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration, secure bool) {
	http.SetCookie(w, newCookie(name, value, lifetime, secure))
}

// HasSessionCookie reports whether a browser has a session, live or not.
func HasSessionCookie(r *http.Request) bool { return sessionHash(r) != nil }

func sessionHash(r *http.Request) []byte {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return nil
	}
	return auth.Token(cookie.Value).Hash()
}

// Origin is what a session came from, and so what ends it early. A demo's has none.
type Origin struct {
	// userToken is the hash of a token of Vigil's own.
	userToken []byte
	// expiry is that of a provider's bearer token.
	expiry                            time.Time
	subject, providerSession, idToken string
	// isUnknown is set for a session of which no record is left.
	isUnknown bool
}

func wallName(maker string) string { return "wall display set up by " + maker }

// Start replaces whatever session the browser had with a person's, which closing the browser also ends.
func (s Sessions) Start(w http.ResponseWriter, r *http.Request, person auth.Principal, origin Origin) error {
	token := auth.NewToken()
	err := s.replace(w, r, person, "session.start", func(tx *postgres.Tx, _ *Origin) error {
		if person.IsPerson() {
			if _, err := people.Of(r.Context(), tx, person); err != nil {
				return err
			}
		}
		return insertSession(r.Context(), tx, token, person, origin, s.Idle, personLifetime)
	})
	if err != nil {
		return err
	}
	setCookie(w, sessionCookie, string(token), untilClosed, s.Secure)
	setCookie(w, lastPersonCookie, fingerprint(person), lastPersonLifetime, s.Secure)
	return nil
}

// StartWall replaces the browser's session with a display's, which has the origin of its maker's credential.
func (s Sessions) StartWall(w http.ResponseWriter, r *http.Request, maker auth.Principal) error {
	bearer, hasBearer := web.BearerToken(r)
	origin, err := s.originOfBearer(r.Context(), bearer)
	if err != nil {
		return err
	}
	token := auth.NewToken()
	display := auth.Principal{Name: wallName(maker.Name), Role: auth.Display}
	if maker.Limit != nil {
		display.Limit = &auth.Limit{Sites: maker.Limit.Sites, Wards: maker.Limit.Wards}
	}
	err = s.replace(w, r, display, "session.start", func(tx *postgres.Tx, replaced *Origin) error {
		switch {
		case hasBearer:
		case replaced == nil:
			return errEnded
		default:
			origin = *replaced
		}
		return insertSession(r.Context(), tx, token, display, origin, displayLifetime, displayLifetime)
	})
	if err != nil {
		return err
	}
	setCookie(w, sessionCookie, string(token), displayLifetime, s.Secure)
	return nil
}

func (s Sessions) originOfBearer(ctx context.Context, token string) (Origin, error) {
	if token == "" {
		return Origin{}, nil
	}
	if strings.HasPrefix(token, auth.TokenPrefix) || s.Provider == nil {
		return Origin{userToken: auth.Token(token).Hash()}, nil
	}
	verified, claims, err := s.Provider.verifyBearer(ctx, token)
	if err != nil {
		return Origin{}, err
	}
	return Origin{expiry: verified.Expiry, subject: verified.Subject, providerSession: claims.text("sid")}, nil
}

func insertSession(ctx context.Context, tx *postgres.Tx, token auth.Token, of auth.Principal, origin Origin, idle, lifetime time.Duration) error {
	if !origin.expiry.IsZero() {
		lifetime = min(lifetime, origin.expiry.Sub(tx.Now))
	}
	return webdb.New(tx).InsertSession(ctx, webdb.InsertSessionParams{
		TokenHash: token.Hash(), Name: of.Name, Role: of.Role, LimitedTo: of.Limit, Identity: of.Identity, Username: of.Username, Email: of.Email,
		IdleUntil: tx.Now.Add(min(idle, lifetime)), EndsAt: tx.Now.Add(lifetime),
		UserTokenHash: origin.userToken, ProviderSubject: origin.subject, ProviderSession: origin.providerSession, IDToken: origin.idToken,
	})
}

// EndAllFrom ends the sessions, walls included, that came from one which the provider has ended.
func (s Sessions) EndAllFrom(ctx context.Context, origin Origin) error {
	return s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		names, err := webdb.New(tx).DeleteProviderSessions(ctx, webdb.DeleteProviderSessionsParams{Session: origin.providerSession, Subject: origin.subject})
		if err != nil {
			return fmt.Errorf("end a provider's sessions: %w", err)
		}
		for _, name := range names {
			tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "session.end", Detail: name + ", at the identity provider's word"})
		}
		return nil
	})
}

// WasLastToLeave reports whether a person was the last to sign in at this browser, and is no longer signed in.
func (s Sessions) WasLastToLeave(r *http.Request, person auth.Principal) bool {
	last, err := r.Cookie(lastPersonCookie)
	if err != nil || last.Value != fingerprint(person) {
		return false
	}
	current, err := s.Principal(r)
	return err != nil || current.Name != person.Name
}

func fingerprint(person auth.Principal) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(person.Name)))
}

// replace ends the browser's session, and passes on its origin, which is nil if there was no session.
func (s Sessions) replace(w http.ResponseWriter, r *http.Request, person auth.Principal, action postgres.Action, with func(*postgres.Tx, *Origin) error) error {
	if err := checkSameSite(r); err != nil {
		return err
	}
	ctx := r.Context()
	return s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		if err := webdb.New(tx).DeleteExpiredSessions(ctx, tx.Now); err != nil {
			return fmt.Errorf("remove expired sessions: %w", err)
		}
		if err := s.handOverDevice(w, r, tx, person.Identity); err != nil {
			return err
		}
		tx.Audit(ctx, postgres.Entry{By: person, Action: action})
		ended, err := webdb.New(tx).DeleteSession(ctx, sessionHash(r))
		if postgres.IsNoRows(err) {
			return with(tx, nil)
		}
		if err != nil {
			return fmt.Errorf("end a session: %w", err)
		}
		return with(tx, &Origin{subject: ended.ProviderSubject, providerSession: ended.ProviderSession, idToken: ended.IDToken})
	})
}

var crossSite = http.NewCrossOriginProtection()

func checkSameSite(r *http.Request) error {
	if crossSite.Check(r) != nil {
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
	if err := checkSameSite(r); err != nil {
		return auth.Principal{}, err
	}
	session, err := webdb.New(s.DB).LiveSession(r.Context(), webdb.LiveSessionParams{TokenHash: hash, Now: now})
	if postgres.IsNoRows(err) {
		return auth.Principal{}, errEnded
	}
	if err != nil {
		return auth.Principal{}, fmt.Errorf("check the session: %w", err)
	}
	person := auth.Principal{
		Name: session.Name, Role: session.Role, Limit: session.LimitedTo, Identity: session.Identity, Username: session.Username, Email: session.Email,
	}
	isBackground := r.Header.Get(backgroundHeader) != "" || r.Header.Get("Accept") == "text/event-stream"
	if isBackground {
		return person, nil
	}
	err = webdb.New(s.DB).ExtendSession(r.Context(), webdb.ExtendSessionParams{TokenHash: hash, IdleUntil: now.Add(s.Idle)})
	if err != nil {
		return auth.Principal{}, fmt.Errorf("extend the session: %w", err)
	}
	return person, nil
}
