package files

import (
	"iter"

	"github.com/vigil-health/vigil/internal/inorder"
)

// piece is one message or JSON value of a file.
type piece struct {
	line int
	text []byte
	// entry counts from 1, if the text is an entry of a Bundle.
	entry int
	// entries counts those of a Bundle, if the text is the rest of it.
	entries int
	// fault says why there is no text.
	fault error
}

// largePiece is the size beyond which pieces are decoded one at a time. What
// is decoded can be hundreds of times as large, and several groups are in hand for each core.
const largePiece = 64 << 10

// decodeAll decodes on every core, and keeps the order.
func decodeAll[T any](pieces iter.Seq[piece], decode func(piece) T) iter.Seq[T] {
	type job struct {
		pieces  []piece
		decoded []T
	}
	decodeSmall := func(group []piece) job {
		decoded := make([]T, len(group))
		for i, p := range group {
			if len(p.text) <= largePiece {
				decoded[i] = decode(p)
			}
		}
		return job{group, decoded}
	}
	return func(yield func(T) bool) {
		for done := range inorder.Map(grouped(pieces), decodeSmall) {
			for i, one := range done.decoded {
				if len(done.pieces[i].text) > largePiece {
					one = decode(done.pieces[i])
				}
				if !yield(one) {
					return
				}
			}
		}
	}
}

// grouped gathers enough pieces to be worth handing to another core.
func grouped(pieces iter.Seq[piece]) iter.Seq[[]piece] {
	const enoughBytes, enoughPieces = 32 << 10, 500
	return func(yield func([]piece) bool) {
		var group []piece
		size := 0
		for p := range pieces {
			group = append(group, p)
			size += len(p.text)
			if size < enoughBytes && len(group) < enoughPieces {
				continue
			}
			if !yield(group) {
				return
			}
			group = nil
			size = 0
		}
		yield(group)
	}
}
