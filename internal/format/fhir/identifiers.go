package fhir

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// aptness says how well an identifier would serve as a patient's or a stay's number. The best comes first.
type aptness int

const (
	// named has a type that says that it is the number.
	named aptness = iota
	// related is a number of the wider organization, such as a master index's.
	related
	untyped
	// wider is a patient's national number, or a stay's account.
	wider
	// internal is a server's own key, which no ward or laboratory uses.
	internal
	// foreign is an insurer's, a portal's or another person's.
	foreign
)

// signs are the marks of one aptness. They are in lower case.
type signs struct {
	aptness aptness
	// codes are of HL7's table 0203.
	codes []string
	// phrases are sought as whole words in the type's text, and in the last part of the system. Epic gives a type by text alone.
	phrases []string
	// systems are sought anywhere in the system.
	systems []string
}

// numbering tells one kind of number from the others that come with it. The first signs that an identifier has decide.
type numbering struct {
	code  string
	signs []signs
}

var recordNumbers = numbering{code: "MR", signs: []signs{
	{aptness: foreign, phrases: []string{"mother", "mothers", "maternal", "father", "guarantor"}},
	{aptness: named, codes: []string{"MR"}},
	{aptness: related, codes: []string{"PI", "PT"}, phrases: []string{"cmrn", "community", "enterprise", "empi", "mpi", "epi", "epic"}},
	{aptness: named, phrases: []string{"mrn", "mr", "medical record", "record number", "hospital number", "unit number"}},
	{
		aptness: foreign, codes: []string{"MB", "SN", "MC", "MA", "AN", "VN", "TAX"},
		phrases: []string{"payermemberid", "member", "subscriber", "insurance", "medicare", "medicaid", "mbi", "mychartlogin", "login", "messaging"},
	},
	{
		aptness: wider, codes: []string{"NI", "NH", "JHN", "HC", "PN"}, phrases: []string{"nhs", "national", "chi", "ihi", "nhi", "bsn"},
	},
	{
		aptness: internal, codes: []string{"RI"}, phrases: []string{"fhir", "internal", "external", "wprinternal", "ceid", "federated"},
		systems: []string{"urn:ietf:rfc:3986"},
	},
}}

var visitNumbers = numbering{code: "VN", signs: []signs{
	{
		aptness: named, codes: []string{"VN"}, phrases: []string{"csn", "contact serial", "fin", "vn", "visit", "encounter number"},
		systems: []string{".698084.8"}, // Epic's contact serial number, which comes with no type
	},
	{aptness: wider, codes: []string{"AN"}, phrases: []string{"har", "account"}},
	{aptness: foreign, codes: []string{"MR"}, phrases: []string{"mrn"}},
	{aptness: internal, codes: []string{"RI"}, phrases: []string{"fhir", "internal", "external", "uci"}, systems: []string{"urn:ietf:rfc:3986"}},
}}

// outsideHospital are never kept.
var outsideHospital = signs{
	codes:   []string{"SS", "SB", "DL", "PPN"},
	phrases: []string{"ssn", "social security", "passport", "driver", "drivers"},
	systems: []string{"urn:oid:2.16.840.1.113883.4.3.", "urn:oid:2.16.840.1.113883.4.330."},
}

const socialSecurityOID = "urn:oid:2.16.840.1.113883.4.1"

var formerly = signs{phrases: []string{"old", "previous", "prior", "former", "historical", "legacy", "merged", "retired", "inactive"}}

// words gives an identifier's description, with a space before and after each word.
func (i Identifier) words() string {
	text := i.Type.Text + " " + i.System[strings.LastIndexAny(i.System, "/:")+1:]
	for _, coding := range i.Type.Coding[:min(len(i.Type.Coding), 5)] {
		text += " " + coding.Display
	}
	// A site's letters may run into the word, as in SGHMRN.
	text = strings.ToLower(clip(text))
	if !strings.Contains(text, "cmrn") {
		text = strings.ReplaceAll(text, "mrn", " mrn")
	}
	return " " + strings.Join(strings.FieldsFunc(text, func(char rune) bool { return !unicode.IsLetter(char) }), " ") + " "
}

func (s signs) mark(i Identifier, words string) bool {
	return i.Type.has(s.codes...) ||
		slices.ContainsFunc(s.phrases, func(phrase string) bool { return strings.Contains(words, " "+phrase+" ") }) ||
		slices.ContainsFunc(s.systems, func(system string) bool { return strings.Contains(i.System, system) })
}

// Keys lists the identifiers that a record may be found by: none that is old, or that belongs to life outside the hospital.
func Keys(identifiers []Identifier) []Identifier {
	return slices.DeleteFunc(slices.Clone(identifiers), func(i Identifier) bool {
		return strings.TrimSpace(i.Value) == "" || i.Use == "old" || i.System == socialSecurityOID || outsideHospital.mark(i, i.words())
	})
}

// candidate is an identifier with its place in the choice.
type candidate struct {
	Identifier
	aptness aptness
	// demerits are in order of weight.
	demerits []bool
}

func (n numbering) candidate(i Identifier) candidate {
	words := i.words()
	c := candidate{Identifier: i, aptness: untyped}
	if found := slices.IndexFunc(n.signs, func(s signs) bool { return s.mark(i, words) }); found >= 0 {
		c.aptness = n.signs[found].aptness
	}
	hasLapsed := i.Use == "secondary" || i.Use == "temp" || i.Period.End != "" || formerly.mark(i, words)
	isEnterprise := c.aptness == related && !strings.Contains(words, " epi ") // Epic's EPI is the record number where there is no other
	c.demerits = []bool{hasLapsed, !i.Type.has(n.code), isEnterprise, i.Use != "usual", i.Use != "official"}
	return c
}

func (c candidate) compare(other candidate) int {
	if c.aptness != other.aptness {
		return cmp.Compare(c.aptness, other.aptness)
	}
	for i, has := range c.demerits {
		switch {
		case has == other.demerits[i]:
		case has:
			return 1
		default:
			return -1
		}
	}
	return compareTokens(c.Identifier, other.Identifier)
}

func compareTokens(a, b Identifier) int {
	return cmp.Or(cmp.Compare(a.System, b.System), cmp.Compare(a.Value, b.Value))
}

func (n numbering) ranked(identifiers []Identifier) []candidate {
	var all []candidate
	for _, key := range Keys(identifiers) {
		all = append(all, n.candidate(key))
	}
	slices.SortFunc(all, candidate.compare)
	return all
}

// chief picks the number, whatever the order of the list.
func (n numbering) chief(identifiers []Identifier) (Identifier, bool) {
	all := n.ranked(identifiers)
	if len(all) == 0 {
		return Identifier{}, false
	}
	return all[0].Identifier, true
}

// mistakable lists the other identifiers that a stored record may be filed under, the likeliest first.
func (n numbering) mistakable(identifiers []Identifier) (others []Identifier) {
	const most = 8
	chief, _ := n.chief(identifiers)
	add := func(other Identifier) {
		isListed := slices.ContainsFunc(others, func(i Identifier) bool { return i.Token() == other.Token() })
		if other.Token() != chief.Token() && !isListed && len(others) < most {
			others = append(others, other)
		}
	}
	if earlier, found := n.chiefByCodeAlone(identifiers); found {
		add(earlier)
	}
	for _, c := range n.ranked(identifiers) {
		if c.aptness == internal {
			add(c.Identifier)
		}
	}
	return others
}

// chiefByCodeAlone is the number under which the first release filed a record. It did not read a type's text.
func (n numbering) chiefByCodeAlone(identifiers []Identifier) (Identifier, bool) {
	kept := slices.DeleteFunc(slices.Clone(identifiers), func(i Identifier) bool {
		return strings.TrimSpace(i.Value) == "" || i.Use == "old" || i.Type.has(outsideHospital.codes...) || i.System == "http://hl7.org/fhir/sid/us-ssn"
	})
	if len(kept) == 0 {
		return Identifier{}, false
	}
	rank := func(i Identifier) int {
		return slices.Index([]bool{i.Type.has(n.code) && i.Use == "usual", i.Type.has(n.code), i.Use == "usual", i.Use == "official", true}, true)
	}
	return slices.MinFunc(kept, func(a, b Identifier) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), compareTokens(a, b)) }), true
}
