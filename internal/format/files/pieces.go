package files

import (
	"iter"

	"github.com/vigil-health/vigil/internal/inorder"
)

// piece is one message or JSON value of a file.
type piece struct {
	line int
	text []byte
}

// decodeAll decodes on every core, and keeps the order.
func decodeAll[T any](pieces iter.Seq[piece], decode func(piece) T) iter.Seq[T] {
	decodeGroup := func(group []piece) []T {
		decoded := make([]T, len(group))
		for i, p := range group {
			decoded[i] = decode(p)
		}
		return decoded
	}
	return func(yield func(T) bool) {
		for decoded := range inorder.Map(grouped(pieces), decodeGroup) {
			for _, one := range decoded {
				if !yield(one) {
					return
				}
			}
		}
	}
}

// grouped gathers enough pieces to be worth handing to another core.
func grouped(pieces iter.Seq[piece]) iter.Seq[[]piece] {
	const enoughBytes = 32 << 10
	return func(yield func([]piece) bool) {
		var group []piece
		size := 0
		for p := range pieces {
			group = append(group, p)
			size += len(p.text)
			if size < enoughBytes {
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
