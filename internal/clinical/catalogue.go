package clinical

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vigil-health/vigil/internal/problem"
)

// Catalogue is what a hospital charts and scores: the built-in measures and score tables, and its own. It never changes.
type Catalogue struct {
	measures []*Definition
	byName   map[Measure]*Definition
	tables   []*ScoreTable
}

// BuiltIn is the catalogue of a hospital that has added nothing.
var BuiltIn = func() *Catalogue {
	c := &Catalogue{byName: map[Measure]*Definition{}, tables: []*ScoreTable{&news2Table, &pewsTable, &maternityTable}}
	for _, definition := range builtInMeasures {
		c.put(definition)
	}
	return c
}()

// inUse is one for the whole process, as a process serves one hospital, and a measure's name must mean the same wherever it is met.
var inUse atomic.Pointer[Catalogue]

// InUse is the catalogue by which this process reads the names of measures and scores.
func InUse() *Catalogue {
	if c := inUse.Load(); c != nil {
		return c
	}
	return BuiltIn
}

// Use puts the catalogue in use.
func (c *Catalogue) Use() { inUse.Store(c) }

// Derive gives a function for a table that follows the catalogue in use. The table is built once for each catalogue.
func Derive[Table any](build func(*Catalogue) Table) func() Table {
	type derived struct {
		from  *Catalogue
		table Table
	}
	var latest atomic.Pointer[derived]
	return func() Table {
		catalogue := InUse()
		found := latest.Load()
		if found == nil || found.from != catalogue {
			found = &derived{catalogue, build(catalogue)}
			latest.Store(found)
		}
		return found.table
	}
}

func (c *Catalogue) clone() *Catalogue {
	return &Catalogue{measures: slices.Clone(c.measures), byName: maps.Clone(c.byName), tables: slices.Clone(c.tables)}
}

// put adds or replaces a measure, in a catalogue that is still being made.
func (c *Catalogue) put(definition Definition) {
	definition.prepare()
	if i := slices.Index(c.measures, c.byName[definition.Measure]); i >= 0 {
		c.measures[i] = &definition
	} else {
		c.measures = append(c.measures, &definition)
	}
	c.byName[definition.Measure] = &definition
}

// Measures lists them all: vital signs, then results, then the hospital's own.
func (c *Catalogue) Measures() []*Definition { return slices.Clone(c.measures) }

// Tables lists the early warning scores, the built-in ones first.
func (c *Catalogue) Tables() []*ScoreTable { return slices.Clone(c.tables) }

// HasOwnTables reports whether the hospital has, or once had, a score of its own.
func (c *Catalogue) HasOwnTables() bool { return len(c.tables) > len(BuiltIn.tables) }

// Definition is nil for a name that is no measure.
func (c *Catalogue) Definition(measure Measure) *Definition { return c.byName[measure] }

// Table is nil for a name that is no early warning score.
func (c *Catalogue) Table(name ScoreName) *ScoreTable {
	for _, table := range c.tables {
		if table.Name == name {
			return table
		}
	}
	return nil
}

var measureAliases = map[Measure]Measure{"hemoglobin": Haemoglobin, "arterial_ph": PH, "white_cells": WBC}

// Parse accepts a measure's public name in any letter case.
func (c *Catalogue) Parse(name string) (*Definition, error) {
	measure := Measure(strings.ToLower(strings.TrimSpace(name)))
	if proper, aliased := measureAliases[measure]; aliased {
		measure = proper
	}
	definition := c.byName[measure]
	if definition == nil {
		return nil, problem.Invalid("measure", "unknown measure %.40q", name)
	}
	return definition, nil
}

// Keeping adds, as retired, the measures and scores that an earlier catalogue had and this one lacks. It is c itself if there are none.
func (c *Catalogue) Keeping(earlier *Catalogue) *Catalogue {
	kept := c.clone()
	for _, definition := range earlier.measures {
		if c.byName[definition.Measure] == nil {
			retired := *definition
			retired.Retired = true
			retired.LOINC = nil
			retired.Names = nil
			kept.put(retired)
		}
	}
	for _, table := range earlier.tables {
		if c.Table(table.Name) == nil {
			retired := *table
			retired.Retired = true
			kept.tables = append(kept.tables, &retired)
		}
	}
	if len(kept.measures) == len(c.measures) && len(kept.tables) == len(c.tables) {
		return c
	}
	return kept
}

// Including also has what another catalogue adds to the built-in one, so that readings can be read once for both.
// It refuses a measure that the two have changed or added in different ways.
func (c *Catalogue) Including(other *Catalogue) (*Catalogue, error) {
	both := c.clone()
	for _, theirs := range other.measures {
		ours, builtIn := c.byName[theirs.Measure], BuiltIn.byName[theirs.Measure]
		switch {
		case theirs == builtIn:
		case ours == nil, ours.isReadLike(builtIn), ours.isReadLike(theirs):
			both.put(*theirs)
		case !theirs.isReadLike(builtIn):
			return nil, problem.Invalid("measures."+string(theirs.Measure), "its values, units, range or codes differ")
		}
	}
	return both.Keeping(other), nil
}

// isReadLike is true if the two make the same readings of the same files.
func (d *Definition) isReadLike(other *Definition) bool {
	if other == nil {
		return false
	}
	sameKind := d.Kind == other.Kind && d.Lab == other.Lab && slices.Equal(d.Choices, other.Choices)
	sameNumbers := d.Unit == other.Unit && slices.Equal(d.units, other.units) && d.Min.Equal(other.Min) && d.Max.Equal(other.Max)
	return sameKind && sameNumbers && slices.Equal(d.LOINC, other.LOINC) && slices.Equal(d.Names, other.Names)
}

// CheckSuccessorOf refuses a catalogue under which readings that were stored under an earlier one would mean something else.
func (c *Catalogue) CheckSuccessorOf(earlier *Catalogue) error {
	const instead = "give the changed measure a new name"
	for _, was := range earlier.measures {
		is, field := c.byName[was.Measure], "measures."+string(was.Measure)
		if is == nil {
			continue
		}
		if is.Kind != was.Kind {
			return problem.Invalid(field, "it may have stored readings, so its kind of value cannot change; %s", instead)
		}
		if is.Unit != was.Unit {
			return problem.Invalid(field+".unit", "it may have readings stored in %s, so it must keep that unit; add another under other_units, or %s", was.Unit, instead)
		}
		for _, choice := range was.Choices {
			if !slices.Contains(is.Choices, choice) {
				return problem.Invalid(field+".values", "it may have stored readings of %s, so it must keep that value; or %s", choice, instead)
			}
		}
	}
	return nil
}

// ParseMeasure is Parse, by the catalogue in use.
func ParseMeasure(name string) (Measure, error) {
	definition, err := InUse().Parse(name)
	if err != nil {
		return "", err
	}
	return definition.Measure, nil
}

// IsKnown reports whether the catalogue in use has the measure.
func (m Measure) IsKnown() bool { return InUse().byName[m] != nil }

// Definition is never nil: another process may have stored a reading under a policy that this one has yet to load.
func (m Measure) Definition() *Definition {
	if definition := InUse().byName[m]; definition != nil {
		return definition
	}
	unknown := &Definition{Measure: m, Label: string(m), Own: true, Retired: true}
	unknown.prepare()
	return unknown
}
