package hl7

import (
	"bytes"
	"fmt"
	"strconv"
)

// IsEnvelope reports whether a piece of a file is the header or the trailer of a batch, or of the file.
func IsEnvelope(piece []byte) bool {
	switch text := trim(piece); string(text[:min(len(text), 3)]) {
	case "FHS", "BHS", "BTS", "FTS":
		return true
	default:
		return false
	}
}

// Mismatch is an envelope that does not agree with what it holds.
type Mismatch struct {
	Detail string
	// IsShort says that something is certainly missing.
	IsShort bool
}

// Batches checks a file's trailers against what comes before them. It is given the pieces in their order.
type Batches struct {
	// inBatch counts the messages of the batch in hand. The others are of the whole file.
	inBatch, messages, batches    int
	hasFileHeader, hasBatchHeader bool
}

// AddMessage counts one, whether or not it can be read.
func (b *Batches) AddMessage() {
	b.inBatch++
	b.messages++
}

// AddEnvelope takes a piece of which IsEnvelope is true.
func (b *Batches) AddEnvelope(piece []byte) (mismatches []Mismatch) {
	text := trim(piece)
	stated, isStated := statedCount(text)
	switch string(text[:3]) {
	case "FHS":
		mismatches = b.End()
		*b = Batches{hasFileHeader: true}
	case "BHS":
		mismatches = b.endBatch()
		b.hasBatchHeader = true
	case "BTS":
		if isStated && stated != b.inBatch {
			detail := fmt.Sprintf("BTS-1 counts %d messages, and the batch has %d", stated, b.inBatch)
			mismatches = append(mismatches, Mismatch{Detail: detail, IsShort: stated > b.inBatch})
		}
		b.batches++
		b.inBatch = 0
		b.hasBatchHeader = false
	case "FTS":
		mismatches = b.endBatch()
		// Some senders count messages here.
		if isStated && stated != b.batches && stated != b.messages {
			detail := fmt.Sprintf("FTS-1 counts %d batches, and the file has %d", stated, b.batches)
			mismatches = append(mismatches, Mismatch{Detail: detail, IsShort: stated > b.batches})
		}
		*b = Batches{}
	}
	return mismatches
}

// End says which trailers never came. The standard lets a sender leave them out.
func (b *Batches) End() []Mismatch {
	mismatches := b.endBatch()
	if b.hasFileHeader {
		mismatches = append(mismatches, Mismatch{Detail: "an FHS has no FTS trailer, so the file may be cut short"})
	}
	return mismatches
}

// endBatch closes a batch that has had no trailer.
func (b *Batches) endBatch() (mismatches []Mismatch) {
	if b.hasBatchHeader {
		mismatches = append(mismatches, Mismatch{Detail: "a BHS has no BTS trailer, so the batch may be cut short"})
	}
	if b.hasBatchHeader || b.inBatch > 0 {
		b.batches++
	}
	b.inBatch = 0
	b.hasBatchHeader = false
	return mismatches
}

func statedCount(trailer []byte) (int, bool) {
	const firstField = len("BTS|")
	rest := bytes.TrimLeft(trailer[min(firstField, len(trailer)):], " ")
	digits := len(rest) - len(bytes.TrimLeft(rest, "0123456789"))
	count, err := strconv.Atoi(string(rest[:digits]))
	return count, err == nil
}
