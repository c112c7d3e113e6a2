package files

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// packed holds raw readings that have been checked, in about 8 bytes each where a clinical.Reading takes over 200.
// Each is the microseconds since the one before it, the number of its form, and its value as written.
type packed struct {
	forms  *forms
	bytes  []byte
	lastAt int64
	count  int
}

// form is what many readings have in common.
type form struct {
	measure, unit string
	source        clinical.Source
	dayOnly       bool
	// list is given only for a measure that adds up.
	list listID
}

func (f *form) addsUp() bool { return clinical.Measure(f.measure).AddsUp() }

// forms numbers each form that the files use.
type forms struct {
	all     []form
	numbers map[form]int
}

func (f *forms) numberOf(raw clinical.RawReading, list listID) int {
	wanted := form{measure: raw.Measure, unit: raw.Unit, source: raw.Source, dayOnly: raw.DayOnly}
	if wanted.addsUp() {
		wanted.list = list
	}
	number, known := f.numbers[wanted]
	if !known {
		wanted.measure = strings.Clone(wanted.measure)
		wanted.unit = strings.Clone(wanted.unit) // or it would keep its line alive
		number = len(f.all)
		f.all = append(f.all, wanted)
		f.numbers[wanted] = number
	}
	return number
}

// add takes a reading that clinical.Normalize accepts.
func (p *packed) add(raw clinical.RawReading, list listID) {
	at := raw.At.UnixMicro()
	p.bytes = binary.AppendVarint(p.bytes, at-p.lastAt)
	p.bytes = binary.AppendVarint(p.bytes, int64(p.forms.numberOf(raw, list)))
	p.bytes = appendText(p.bytes, strings.TrimSpace(raw.Value))
	p.lastAt = at
	p.count++
}

// next reads one reading, all but its time, and gives the microseconds since the one before it.
func (p *packed) next(from *cursor) (kind *form, value []byte, step int64) {
	step = from.number()
	kind = &p.forms.all[from.number()]
	return kind, from.text(), step
}

func (f *form) with(value []byte, at int64) clinical.RawReading {
	return clinical.RawReading{Measure: f.measure, Value: string(value), Unit: f.unit, At: time.UnixMicro(at), DayOnly: f.dayOnly, Source: f.source}
}

// all gives the readings in the order in which they were added.
func (p *packed) all() iter.Seq[clinical.RawReading] {
	return func(yield func(clinical.RawReading) bool) {
		var at int64
		for from := cursor(p.bytes); len(from) > 0; {
			kind, value, step := p.next(&from)
			at += step
			if !yield(kind.with(value, at)) {
				return
			}
		}
	}
}

// batch is readings of one time that were added one after another.
type batch struct {
	at     int64
	offset int
}

func (b batch) second() int64 { return time.UnixMicro(b.at).Unix() }

func (b batch) day() int64 { return b.at / (24 * time.Hour).Microseconds() }

func (p *packed) batches() iter.Seq[batch] {
	return func(yield func(batch) bool) {
		var at int64
		for from := cursor(p.bytes); len(from) > 0; {
			offset := len(p.bytes) - len(from)
			_, _, step := p.next(&from)
			at += step
			isNew := step != 0 || offset == 0
			if isNew && !yield(batch{at, offset}) {
				return
			}
		}
	}
}

func (p *packed) batchesByTime() []batch {
	count := 0
	for range p.batches() {
		count++
	}
	sorted := slices.AppendSeq(make([]batch, 0, count), p.batches())
	slices.SortFunc(sorted, func(a, b batch) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.offset, b.offset)) })
	return sorted
}

// sets gives the readings of each time, oldest first, and within a time as they were added. Each set overwrites the last.
func (p *packed) sets() iter.Seq[[]clinical.Reading] {
	return func(yield func([]clinical.Reading) bool) {
		batches := p.batchesByTime()
		var set []clinical.Reading
		var given volumes
		for i, b := range batches {
			set = p.unpack(set, b, &given)
			if i+1 < len(batches) && batches[i+1].at == b.at {
				continue
			}
			if !yield(set) {
				return
			}
			set = set[:0]
			given = volumes{}
		}
	}
}

// checkCrowding counts each second's readings that differ in time or in writing, and each day's volumes.
func (p *packed) checkCrowding() error {
	if p.count <= maxVolumes {
		return nil
	}
	type written struct {
		at    int64
		kind  *form
		value string
		// ordinal tells equal volumes apart.
		ordinal int
	}
	seen := map[written]bool{}
	volumesByDay := map[int64]int{}
	batches := p.batchesByTime()
	for i, b := range batches {
		if i > 0 && b.second() != batches[i-1].second() {
			seen = map[written]bool{} // clearing would cost as much as the fullest second, every time
		}
		for kind, value := range p.readingsOf(b) {
			reading := written{at: b.at, kind: kind, value: string(value)}
			if kind.addsUp() {
				reading.ordinal = len(seen)
				volumesByDay[b.day()]++
				if volumesByDay[b.day()] > maxVolumes {
					return errCrowdedDay
				}
			}
			seen[reading] = true
			if len(seen) > maxAtOneTime {
				return errCrowdedSecond
			}
		}
	}
	return nil
}

func (p *packed) readingsOf(b batch) iter.Seq2[*form, []byte] {
	return func(yield func(*form, []byte) bool) {
		from := cursor(p.bytes[b.offset:])
		for i := 0; len(from) > 0; i++ {
			kind, value, step := p.next(&from)
			isOfNextTime := i > 0 && step != 0
			if isOfNextTime || !yield(kind, value) {
				return
			}
		}
	}
}

func (p *packed) unpack(into []clinical.Reading, b batch, given *volumes) []clinical.Reading {
	for kind, value := range p.readingsOf(b) {
		reading, _ := clinical.Normalize(kind.with(value, b.at)) // it was accepted before it was added
		if kind.addsUp() && given.isRepeat(kind.list, &reading) {
			continue
		}
		into = append(into, reading)
		if len(into) > 2*maxAtOneTime {
			into = distinct(into) // the rest are repeats, or the patient would have been dropped
		}
	}
	return into
}

// cursor reads back what binary.AppendVarint and appendText wrote.
type cursor []byte

func (c *cursor) number() int64 {
	number, size := binary.Varint(*c)
	*c = (*c)[size:]
	return number
}

func (c *cursor) text() []byte {
	size := c.number()
	text := (*c)[:size]
	*c = (*c)[size:]
	return text
}

func appendText(to []byte, text string) []byte {
	return append(binary.AppendVarint(to, int64(len(text))), text...)
}
