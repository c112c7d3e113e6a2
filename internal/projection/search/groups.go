package search

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// sharedIDBytes is how much of their ids the readings of a group have in common: of a UUIDv7, the
// time to a quarter of a second. It tells a page how far back a group that it needs can start.
const sharedIDBytes = 5

// group is readings of one set that the index holds as one document. No two are of one measure, so
// a document that matches a measure is one reading that does. Its members never change: one that
// ends gets a document of its own, and the group is written again without it.
type group []*Versioned

// groupKey is what the members of a group share.
type groupKey struct {
	idStart [sharedIDBytes]byte
	// repeat is 0 for the first reading of a measure, 1 for the second, and so on.
	repeat int
}

// entries divides a set in a way that depends on neither its order nor which of its readings have ended.
func (s Set) entries() (entries []entry) {
	var plain []*Versioned
	for i := range s {
		reading := &s[i]
		if reading.Comparator == clinical.Exactly && reading.Flag == "" && reading.Replaces == nil {
			plain = append(plain, reading)
		} else {
			entries = append(entries, entryOf(reading))
		}
	}
	for _, members := range divide(plain) {
		if len(members) > 1 {
			entries = append(entries, members.entry())
		}
		for _, reading := range members {
			if len(members) == 1 || !reading.isCurrent() {
				entries = append(entries, entryOf(reading))
			}
		}
	}
	return entries
}

func divide(readings []*Versioned) (groups []group) {
	slices.SortFunc(readings, func(a, b *Versioned) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	placeOf := map[groupKey]int{}
	seen := map[clinical.Measure]int{}
	for _, reading := range readings {
		key := groupKey{idStart: [sharedIDBytes]byte(reading.ID[:]), repeat: seen[reading.Measure]}
		seen[reading.Measure]++
		place, exists := placeOf[key]
		if !exists {
			place = len(groups)
			placeOf[key] = place
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], reading)
	}
	return groups
}

// packed is a group's readings, in the order of its measures. The index only stores it.
type packed struct {
	IDs    []byte           `json:"ids"`
	Values []clinical.Value `json:"values"`
	Units  []clinical.Unit  `json:"units"`
}

// entry is written even when every member has ended: the server soon forgets the version of a deleted document.
func (g group) entry() entry {
	first := g[0]
	stored := &source{
		Document: Document{Kind: Reading, ID: first.ID, EncounterID: first.EncounterID, At: first.At, Status: Status(clinical.Current)},
		Measures: make([]clinical.Measure, 0, len(g)),
		Numbers:  make([]string, 0, len(g)),
	}
	readings := packed{
		IDs:    make([]byte, 0, len(g)*len(first.ID)),
		Values: make([]clinical.Value, 0, len(g)),
		Units:  make([]clinical.Unit, 0, len(g)),
	}
	var version int64
	for _, reading := range g {
		version = max(version, reading.Version)
		if !reading.isCurrent() {
			continue
		}
		stored.Ward = reading.Ward
		stored.Measures = append(stored.Measures, reading.Measure)
		if reading.Number != nil {
			stored.Numbers = append(stored.Numbers, numberTerm(reading.Measure, *reading.Number))
		}
		readings.IDs = append(readings.IDs, reading.ID[:]...)
		readings.Values = append(readings.Values, *reading.Value)
		readings.Units = append(readings.Units, reading.Unit)
	}
	stored.Count = new(len(stored.Measures))
	stored.Readings = &readings
	// The first member's id, spelt otherwise than in the name of that reading's own document.
	return entry{name: base64.RawURLEncoding.EncodeToString(first.ID[:]), version: version, source: stored}
}

// unpack gives each reading of a group as its own document would.
func (s *source) unpack() []Document {
	var documents []Document
	for id := range slices.Chunk(s.Readings.IDs, len(s.ID)) {
		place := len(documents)
		document := s.Document
		document.ID = uuid.UUID(id)
		document.Measure = s.Measures[place]
		document.Value = &s.Readings.Values[place]
		document.Number = numberOf(*document.Value)
		document.Unit = s.Readings.Units[place]
		documents = append(documents, document)
	}
	return documents
}

// numberTerm is text that sorts by measure and then by number. One field thus serves every measure's ranges.
func numberTerm(measure clinical.Measure, number float64) string {
	const signBit = 1 << 63
	bits := math.Float64bits(number) | signBit
	if number < 0 {
		bits = ^math.Float64bits(number)
	}
	term := make([]byte, 0, 64)
	term = append(term, measure...)
	term = append(term, ' ')
	term = hex.AppendEncode(term, binary.BigEndian.AppendUint64(nil, bits))
	return string(bytes.TrimRight(term, "0"))
}
