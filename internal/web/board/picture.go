package board

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"
)

// updatesKept is how far behind a screen can be and still be sent only what it has missed.
const updatesKept = 16

// drawing is a board as one look found it.
type drawing struct {
	overview string
	// lines have the sickest first.
	lines    []line
	subjects []subject
}

type line struct {
	patient *patient
	html    string
}

// picture is one version of a board, with the ways to bring a screen to it. It never changes.
type picture struct {
	drawing
	// version is random, so that no other process, or later feed, can take it for one of its own.
	version string
	// updates lead up to this version, oldest first. whole leads to it from any.
	updates []update
	whole   update
	// table is the rows, for a page.
	table func() *packet
}

// update is encoded when the first screen needs it.
type update struct {
	from     string
	subjects []subject
	event    func() *packet
}

// updateMessage and beatMessage are the two events of a stream.
type updateMessage struct {
	Version  string `json:"version"`
	Overview string `json:"overview,omitempty"`
	// Rows are in order. The others keep theirs, because a row's place depends on nothing but itself.
	Rows []placedRow `json:"rows,omitempty"`
	Gone []uuid.UUID `json:"gone,omitempty"`
	// Whole means that every other row has gone.
	Whole bool `json:"whole,omitempty"`
}

type placedRow struct {
	Place int    `json:"place"`
	HTML  string `json:"html"`
}

type beatMessage struct {
	LookedAt int64 `json:"looked_at"`
}

func eventOf(message any) *packet {
	event := bytes.NewBufferString("data: ")
	encoder := json.NewEncoder(event)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(message) // it has only strings and numbers
	event.WriteByte('\n')
	return pack(event.Bytes())
}

// changesTo is the message that turns one drawing into another.
func (d drawing) changesTo(next drawing) (changes updateMessage) {
	if next.overview != d.overview {
		changes.Overview = next.overview
	}
	left := make(map[uuid.UUID]line, len(d.lines))
	for _, old := range d.lines {
		left[old.patient.ID] = old
	}
	for place, fresh := range next.lines {
		old, wasShown := left[fresh.patient.ID]
		delete(left, fresh.patient.ID)
		if !wasShown || old.html != fresh.html || byRisk(old.patient, fresh.patient) != 0 {
			changes.Rows = append(changes.Rows, placedRow{place, fresh.html})
		}
	}
	changes.Gone = slices.Collect(maps.Keys(left))
	return changes
}

// followedBy is the same picture if nothing that shows has changed.
func (p *picture) followedBy(drawn drawing) *picture {
	changes := p.changesTo(drawn)
	if changes.Overview == "" && len(changes.Rows) == 0 && len(changes.Gone) == 0 {
		return p
	}
	next := &picture{drawing: drawn, version: rand.Text()}
	changes.Version = next.version
	if p.version != "" {
		step := update{from: p.version, subjects: drawn.subjects, event: sync.OnceValue(func() *packet { return eventOf(changes) })}
		next.updates = slices.Concat(p.updates[max(len(p.updates)+1-updatesKept, 0):], []update{step})
	}
	next.whole = update{subjects: drawn.subjects, event: sync.OnceValue(next.packWhole)}
	next.table = sync.OnceValue(next.packTable)
	return next
}

func (p *picture) packWhole() *packet {
	whole := drawing{}.changesTo(p.drawing)
	whole.Version = p.version
	whole.Whole = true
	return eventOf(whole)
}

func (p *picture) packTable() *packet {
	var rows bytes.Buffer
	for _, shown := range p.lines {
		rows.WriteString(shown.html)
	}
	return pack(rows.Bytes())
}

// since is what a screen needs that has some version, or none.
func (p *picture) since(version string) []update {
	if version == p.version {
		return nil
	}
	first := slices.IndexFunc(p.updates, func(u update) bool { return u.from == version })
	if first < 0 {
		return []update{p.whole}
	}
	return p.updates[first:]
}
