package web

import (
	"context"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

// TokenLease is how long a token's look-up is trusted. Whatever revokes a token waits this long, so it is dead everywhere once that returns.
const TokenLease = 250 * time.Millisecond

// leasedTokens spares a busy sender a query for each request.
type leasedTokens struct {
	mu sync.Mutex
	// known were all looked up after since.
	known map[auth.Token]auth.Principal
	since time.Time
}

func (l *leasedTokens) lookUp(ctx context.Context, db postgres.Querier, token auth.Token) (auth.Principal, error) {
	known, by, isKnown := l.current(token)
	if isKnown {
		return by, nil
	}
	user, err := webdb.New(db).UserByToken(ctx, token.Hash())
	if err != nil {
		return by, err
	}
	by = auth.Principal{
		Name: user.Name, Role: user.Role, Limit: user.LimitedTo, Identity: token.Identity(user.ID, user.Role), Username: user.Name, Email: user.Email,
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	known[token] = by // if the lease ran out during the query, nobody reads this map any more
	return by, nil
}

func (l *leasedTokens) current(token auth.Token) (known map[auth.Token]auth.Principal, by auth.Principal, isKnown bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) >= TokenLease {
		l.known = map[auth.Token]auth.Principal{}
		l.since = time.Now()
	}
	by, isKnown = l.known[token]
	return l.known, by, isKnown
}
