package terminology

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// Term is a code with the sender's name for it. Either may be empty.
type Term struct {
	Code
	Name string
}

// NewTerm takes a system as NewCode does, and also knows those of drugs.
func NewTerm(system, code, name string) Term {
	term := Term{NewCode(system, code), name}
	if known, isKnown := drugSystems[strings.ToUpper(string(term.System))]; isKnown {
		term.System = known
	}
	return term
}

// Concept is one idea, in each of the terms that its sender gave.
type Concept []Term

// FirstCode is empty if the concept has only words.
func (c Concept) FirstCode() Code {
	for _, term := range c {
		if term.Code.Code != "" {
			return term.Code
		}
	}
	return Code{}
}

// Name prefers words to a code.
func (c Concept) Name() string {
	for _, term := range c {
		if term.Name != "" {
			return term.Name
		}
	}
	return c.FirstCode().Code
}

// item is what tells a concept from others. It is empty for an empty one.
func (c Concept) item() string {
	if code := c.FirstCode(); code.Code != "" {
		return code.String()
	}
	return c.Name()
}

// Shares reports whether two concepts have a code in common.
func (c Concept) Shares(other Concept) bool {
	return slices.ContainsFunc(c, func(term Term) bool { return term.Code.Code != "" && other.has(term.Code) })
}

func (c Concept) has(code Code) bool {
	return slices.ContainsFunc(c, func(term Term) bool { return term.Code == code })
}

func (c Concept) isIn(list []ListedCode) bool {
	return slices.ContainsFunc(c, func(term Term) bool { return slices.Contains(list, ListedCode(term.Code)) })
}

// mentions looks for whole words and phrases, in codes and names alike.
func (c Concept) mentions(phrases []string) bool {
	for _, term := range c {
		text := " " + plainName(term.Code.Code) + " | " + plainName(term.Name) + " "
		if slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, " "+phrase+" ") }) {
			return true
		}
	}
	return false
}

// plainName is in lower case, with one space between words. A point stays only in a number.
func plainName(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) && char != '.' })
	for i, word := range words {
		if !strings.ContainsFunc(word, unicode.IsDigit) {
			words[i] = strings.ReplaceAll(word, ".", "")
		}
	}
	return strings.Join(words, " ")
}

// ListedCode is a code as a policy writes it: system|code.
type ListedCode Code

// UnmarshalText takes a system's URI or its HL7 v2 name.
func (c *ListedCode) UnmarshalText(text []byte) error {
	system, code, hasSystem := strings.Cut(string(text), "|")
	*c = ListedCode(NewTerm(system, code, "").Code)
	if !hasSystem || c.Code == "" {
		return fmt.Errorf(`%.60q is not of the form system|code; write "|code" for a code that is sent with no system`, text)
	}
	return nil
}

// TreatmentCodes are what a hospital adds to the built-in sets. The zero value adds nothing.
type TreatmentCodes struct {
	Antibiotic   []ListedCode `json:"antibiotic"`
	Crystalloid  []ListedCode `json:"crystalloid"`
	Vasopressor  []ListedCode `json:"vasopressor"`
	BloodCulture []ListedCode `json:"blood_culture"`
	// Intravenous are routes.
	Intravenous []ListedCode `json:"intravenous"`
	// Never outranks every set.
	Never []ListedCode `json:"never"`
}

// Listed gives every code that the hospital has placed, as system|code.
func (s *TreatmentCodes) Listed() []string {
	listed := []string{}
	for _, code := range slices.Concat(s.Antibiotic, s.Crystalloid, s.Vasopressor, s.BloodCulture, s.Intravenous, s.Never) {
		listed = append(listed, Code(code).String())
	}
	return listed
}

// TreatmentRow is what a message says of one treatment, whether or not that counts for anything.
type TreatmentRow struct {
	treatment.Report
	// Position is the row's place in its message.
	Position int
	// Unlisted are its codes that an operator may want to add to a set.
	Unlisted []Term
	// Remark says why it counts for nothing, where the rest does not.
	Remark string
	// Fault says what could not be read. It then counts for nothing.
	Fault string
}

// Obstruct keeps the first fault. Nil is none.
func (r *TreatmentRow) Obstruct(fault error) {
	if fault != nil && r.Fault == "" {
		r.Fault = fault.Error()
	}
}

func (r *TreatmentRow) noteUnlisted(concept Concept) {
	if code := concept.FirstCode(); code.Code != "" {
		r.Unlisted = append(r.Unlisted, Term{code, concept.Name()})
	}
}
