// Package auth names who is acting and in what role, and makes their tokens.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"
)

// Role decides what a credential may do.
type Role string

// The roles. Admin may do whatever any other role may.
const (
	Admin     Role = "admin"
	Physician Role = "physician"
	Nurse     Role = "nurse"
	Operator  Role = "operator"
	// Integration is a record system or an interface engine: it sends what staff chart, and reads scores and Flags back.
	Integration Role = "integration"
	Device      Role = "device"
	// Downtime is a scheduled job that fetches downtime sheets, and can do nothing else.
	Downtime Role = "downtime"
	// Display is the session of a screen on the wall, which can see the board without names and nothing else.
	Display Role = "display"
	// System is Vigil itself; no credential has this role.
	System Role = "system"
	// Recipient is whoever holds the link in a page; no credential has this role.
	Recipient Role = "recipient"
)

// Roles lists those that a token can have, from the most rights to the fewest.
var Roles = []Role{Admin, Physician, Nurse, Operator, Integration, Device, Downtime}

// Principal is whoever is acting.
type Principal struct {
	// Name is for showing and for the audit trail. Two people can have one, and it can change.
	Name string
	Role Role
	// Identity is empty for whoever has not signed in as a person, such as a wall or the holder of a page's link.
	Identity Identity `json:"-"`
	// Username and Email are how the rota may have them before they first sign in. An address that is not verified is left out.
	Username string `json:"-"`
	Email    string `json:"-"`
	// Limit is nil for someone who has none. It bears only on their own request, so it is not stored with what they order.
	Limit *Limit `json:"-"`
}

// Vigil acts when no person does.
var Vigil = Principal{Name: "vigil", Role: System}

// Is reports whether the principal has the rights of one of the roles.
func (p Principal) Is(roles ...Role) bool { return p.Role == Admin || slices.Contains(roles, p.Role) }

// IsFeed reports whether the principal is a machine that sends readings, and may not read those of others.
func (p Principal) IsFeed() bool { return p.Role == Device || p.Role == Integration }

// Token is a bearer credential. Only its hash is stored.
type Token string

// TokenPrefix starts every token that Vigil makes, and DemoPrefix those of `vigil dev`.
const (
	TokenPrefix = "vgl_"
	DemoPrefix  = TokenPrefix + "demo_"
)

// NewToken makes a token with 130 random bits.
func NewToken() Token { return Token(TokenPrefix + rand.Text()) }

// Hash needs no salt or stretching, as a token is too random to guess.
func (t Token) Hash() []byte {
	sum := sha256.Sum256([]byte(t))
	return sum[:]
}
