package signin

import (
	"slices"

	"github.com/vigil-health/vigil/internal/platform/auth"
)

func (p *Provider) limitClaims() []string {
	return slices.DeleteFunc([]string{p.SitesClaim, p.WardsClaim}, func(name string) bool { return name == "" })
}

func (p *Provider) lacksLimitClaim(sources []source) bool {
	return slices.ContainsFunc(p.limitClaims(), func(claim string) bool { return !isClaimed(sources, claim) })
}

func isClaimed(sources []source, claim string) bool {
	return slices.ContainsFunc(sources, func(from source) bool { return from.claims.find(claim) != nil })
}

// limitIn limits clinical staff even if they have no such claim: providers leave out one that is empty,
// so taking someone off their last ward would otherwise show them all.
func (p *Provider) limitIn(sources []source, role auth.Role) *auth.Limit {
	if len(p.limitClaims()) == 0 {
		return nil
	}
	isClinical := role == auth.Nurse || role == auth.Physician
	hasClaim := slices.ContainsFunc(p.limitClaims(), func(claim string) bool { return isClaimed(sources, claim) })
	mayHaveClaim := slices.ContainsFunc(sources, func(from source) bool { return from.doubt == notFetched })
	if !isClinical && !hasClaim && !mayHaveClaim {
		return nil
	}
	return auth.NewLimit(placesIn(sources, p.SitesClaim), placesIn(sources, p.WardsClaim))
}

func placesIn(sources []source, claim string) []string {
	if claim == "" {
		return nil
	}
	places := valuesIn(sources, claim)
	slices.Sort(places)
	return slices.Compact(places)
}

// emailIn passes over an address that its owner may simply have typed in. Some providers write the flag as a string.
func emailIn(sources []source) string {
	for _, from := range sources {
		verified := string(from.claims["email_verified"])
		if email := from.claims.text("email"); email != "" && verified != "false" && verified != `"false"` {
			return email
		}
	}
	return ""
}
