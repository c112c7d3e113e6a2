// Package policy reads the one YAML file in which a hospital states its
// choices, over built-in defaults, and refuses a file that cannot be meant.
package policy

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // time_zone must not depend on what the host has installed

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// Defaults is the built-in policy, with the comments that document it.
//
//go:embed default.yaml
var Defaults string

// Policy is a hospital's whole policy. It does not change once it is in use.
type Policy struct {
	// Local holds wherever no site or ward says otherwise. For a patient, go by For.
	Local
	SepsisBundles care.Policy
	Bundles       care.Definitions
	Treatments    terminology.TreatmentCodes
	// Sites and Wards are those that the policy names, in order of name.
	Sites []*Site
	Wards []*Ward

	byKey      map[clinical.WardKey]*Ward
	sitesByKey map[clinical.WardKey]*Site
}

// Local is the part of a policy in which sites and wards can differ.
type Local struct {
	TimeZone Zone          `json:"time_zone"`
	Rules    rules.Policy  `json:"rules"`
	Alerts   triage.Policy `json:"alerts"`
	Rounds   Rounds        `json:"rounds"`
	Paging   Paging        `json:"paging"`
}

// Site is one of a hospital's places.
type Site struct {
	Name string
	// Also are the other names that feeds and people give it.
	Also []string
	Local
}

// Ward has what it inherits from its site and the hospital, as well as its own choices.
type Ward struct {
	Name string
	// Also are the other names that feeds and people give it.
	Also []string
	// Site is nil if the policy names none for it.
	Site *Site
	// OnlyPaged is true of one that only paging.wards names. That says nothing of how it is spelt.
	OnlyPaged bool
	Local

	changesRules bool
}

// Rounds says when observations are due, and when their absence is the feed's fault.
type Rounds struct {
	Intervals    rules.Intervals `json:"intervals"`
	PageAfter    time.Duration   `json:"page_after"`
	FeedPatients int             `json:"feed_patients"`
	FeedSilence  time.Duration   `json:"feed_silence"`
}

// Zone is a time zone, written as its IANA name.
type Zone struct{ *time.Location }

// UnmarshalText looks the zone up.
func (z *Zone) UnmarshalText(name []byte) (err error) {
	z.Location, err = time.LoadLocation(string(name))
	if err == nil && z.Location == time.Local {
		return errors.New("name the zone, as in Europe/London: Local could differ between processes")
	}
	return err
}

// Default returns the built-in policy.
func Default() *Policy {
	policy, err := Parse("")
	if err != nil {
		panic("the built-in policy is invalid: " + err.Error())
	}
	return policy
}

// Read gives a file's text, and the policy that it is.
func Read(path string) (string, *Policy, error) {
	text, err := limit.ReadYAML(path)
	if err != nil {
		return "", nil, fmt.Errorf("read the policy: %w", err)
	}
	policy, err := Parse(string(text))
	if err != nil {
		return "", nil, fmt.Errorf("policy %s: %w", path, err)
	}
	return string(text), policy, nil
}

// Load reads a hospital's file; with no path it gives the defaults.
func Load(path string) (*Policy, error) {
	if path == "" {
		return Default(), nil
	}
	_, policy, err := Read(path)
	return policy, err
}

// Ward is nil if the policy does not name it. Any of its names will do, in any case and spacing.
func (p *Policy) Ward(name string) *Ward {
	if len(p.byKey) == 0 {
		return nil
	}
	return p.byKey[clinical.KeyOfWard(name)]
}

// For gives what holds on a ward. One that the policy does not name has the hospital's.
func (p *Policy) For(ward string) *Local {
	if own := p.Ward(ward); own != nil {
		return &own.Local
	}
	return &p.Local
}

// Locals are the hospital's, each site's and each ward's.
func (p *Policy) Locals() []*Local {
	all := []*Local{&p.Local}
	for _, site := range p.Sites {
		all = append(all, &site.Local)
	}
	for _, ward := range p.Wards {
		all = append(all, &ward.Local)
	}
	return all
}

// Version is 0 until the policy has been stored.
func (p *Policy) Version() clinical.PolicyVersion { return p.Rules.Version }

// SetVersion is for a policy that is not yet in use.
func (p *Policy) SetVersion(version clinical.PolicyVersion) {
	p.Rules.Version = version
	for _, local := range p.Locals() {
		local.Alerts.Version = version
	}
}

// Catalogue has the hospital's measures, units and scores.
func (p *Policy) Catalogue() *clinical.Catalogue { return p.Rules.Catalogue }

// Keep retains, in a policy that is not yet in use, the measures and scores that only an earlier one has. It reports whether there were any.
func (p *Policy) Keep(earlier *Policy) bool {
	own := p.Rules.Catalogue
	p.Rules.Catalogue = own.Keeping(earlier.Catalogue())
	return p.Rules.Catalogue != own
}

// HasRule reports whether an alert can have the rule, which may be a bundle's.
func (p *Policy) HasRule(rule clinical.Rule) bool {
	return p.Rules.IsKnown(rule) || p.Bundles.Raises(rule)
}

// Roles lists, in order, every role that a step names anywhere, and the rota must fill.
func (p *Policy) Roles() (roles []escalation.Role) {
	for _, local := range p.Locals() {
		roles = append(roles, local.Paging.Roles()...)
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}
