package auth

import (
	"strings"

	"github.com/google/uuid"
)

// Identity is one sign-in, for as long as it lasts, whatever its person comes to be called.
type Identity string

// IdentityOfUser is that of a token of Vigil's own.
func IdentityOfUser(id uuid.UUID) Identity { return Identity("user:" + id.String()) }

// Identity is that of the token's user. A demo's token is the same person as its button on the board.
func (t Token) Identity(user uuid.UUID, role Role) Identity {
	if strings.HasPrefix(string(t), DemoPrefix) {
		return Demo(role).Identity
	}
	return IdentityOfUser(user)
}

// IdentityAtProvider is that of an OpenID Connect account. A token that has no subject gives none.
func IdentityAtProvider(issuer, subject string) Identity {
	if subject == "" {
		return ""
	}
	return Identity(providerPrefix + issuer + " " + subject)
}

const providerPrefix = "oidc:"

// IsAtProvider is false of a token's user, whom an admin named.
func (i Identity) IsAtProvider() bool { return strings.HasPrefix(string(i), providerPrefix) }

// Demo is the one person who has a role under `vigil dev`, on the board and by token alike.
func Demo(role Role) Principal {
	name := "demo " + string(role)
	return Principal{Name: name, Role: role, Identity: Identity("demo:" + role), Username: name}
}

// IsPerson reports whether the principal is a member of staff who has signed in.
func (p Principal) IsPerson() bool { return p.Identity != "" && p.Is(Physician, Nurse, Operator) }
