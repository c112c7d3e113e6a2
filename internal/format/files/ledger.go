package files

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"time"

	"github.com/vigil-health/vigil/internal/format/versions"
)

// ledgerParts is how many pieces a ledger is settled in, so that only one is in memory at a time.
const ledgerParts = 128

// ledger records the version of every result under the key that ties it to its other versions.
// Results are known by their number, in the order in which they came.
type ledger struct {
	scratch *scratch
	seed    maphash.Seed
	parts   [ledgerParts]tape
	// replaced has an entry for every result.
	replaced []bool
	buffer   []byte
}

// ledgerEntry is one result's version, under one of its keys.
type ledgerEntry struct {
	key     string
	result  int
	version versions.Version
}

func newLedger(s *scratch) *ledger {
	l := &ledger{scratch: s, seed: maphash.MakeSeed()}
	for i := range l.parts {
		l.parts[i].scratch = s
	}
	return l
}

// keyOf joins words so that no other words give the same key.
func keyOf(words ...string) string {
	key := make([]byte, 0, 128)
	for _, word := range words {
		key = appendText(key, word)
	}
	return string(key)
}

// shortened stands in for a word that would otherwise be copied at any length into any number of keys.
func shortened(word string) string {
	const longest = 200
	if len(word) <= longest {
		return word
	}
	digest := sha256.Sum256([]byte(word))
	return string(digest[:])
}

func (l *ledger) count() int { return len(l.replaced) }

// add returns the result's number.
func (l *ledger) add(version versions.Version, keys ...string) int {
	result := len(l.replaced)
	l.replaced = append(l.replaced, false)
	for _, key := range keys {
		entry := appendText(l.buffer[:0], key)
		entry = binary.AppendVarint(entry, int64(result))
		entry = binary.AppendVarint(entry, int64(version.Tie))
		entry = binary.AppendVarint(entry, int64(version.Stage))
		entry = appendTime(entry, version.At)
		entry = appendTime(entry, version.Collected)
		entry = appendTime(entry, version.Issued)
		l.buffer = entry
		_, _ = l.parts[maphash.String(l.seed, key)%ledgerParts].Write(entry) // the scratch keeps its failure
	}
	return result
}

// settle marks the results that another has replaced. It gives find the entries of some of the keys at a time, in their order.
func (l *ledger) settle(find func(iter.Seq[ledgerEntry]) (replaced []int)) {
	for i := range l.parts {
		for _, result := range find(l.entries(&l.parts[i])) {
			l.replaced[result] = true
		}
		l.parts[i] = tape{}
	}
}

func (l *ledger) entries(part *tape) iter.Seq[ledgerEntry] {
	return func(yield func(ledgerEntry) bool) {
		for index := range len(part.blocks) + 1 {
			data, err := part.block(index)
			l.scratch.fail(err)
			for from := cursor(data); len(from) > 0; {
				if !yield(from.ledgerEntry()) {
					return
				}
			}
		}
	}
}

func (c *cursor) ledgerEntry() (entry ledgerEntry) {
	entry.key = string(c.text())
	entry.result = int(c.number())
	entry.version.Tie = versions.Tie(c.number())
	entry.version.Stage = versions.Stage(c.number())
	entry.version.At = c.time()
	entry.version.Collected = c.time()
	entry.version.Issued = c.time()
	return entry
}

func appendTime(to []byte, at time.Time) []byte {
	to = binary.AppendVarint(to, at.Unix())
	return binary.AppendVarint(to, int64(at.Nanosecond()))
}

func (c *cursor) time() time.Time {
	seconds := c.number()
	return time.Unix(seconds, c.number()).UTC()
}
