package files

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/klauspost/compress/s2"
)

const (
	blockBytes = 32 << 10
	// scratchInMemory is enough that only a very large input reaches the disk.
	scratchInMemory = 16 << 20
)

// scratch holds, compressed, what must wait until more of the input has been read. What does not fit in memory
// goes to a file that only this user can read, and whose name is removed at once, so no crash can leave it behind.
type scratch struct {
	// room is how much more may be kept in memory.
	room   int
	file   *os.File
	size   int64
	buffer []byte
	// err is the first failure. Nothing that was read back is whole after it.
	err error
}

// block is in memory, or else in the file.
type block struct {
	data   []byte
	offset int64
	size   int
}

func (s *scratch) fail(err error) {
	if s.err == nil && err != nil {
		s.err = fmt.Errorf("the input is large enough to need a temporary file (TMPDIR says where): %w", err)
	}
}

func (s *scratch) put(data []byte) block {
	s.buffer = s2.Encode(s.buffer[:cap(s.buffer)], data)
	if len(s.buffer) <= s.room {
		s.room -= len(s.buffer)
		return block{data: bytes.Clone(s.buffer)}
	}
	stored := block{offset: s.size, size: len(s.buffer)}
	s.fail(s.spill(s.buffer))
	return stored
}

func (s *scratch) spill(data []byte) error {
	if s.file == nil {
		file, err := os.CreateTemp("", "vigil-")
		if err != nil {
			return err
		}
		s.file = file
		_ = os.Remove(file.Name()) // Windows refuses while it is open, so close tries again
	}
	s.size += int64(len(data))
	_, err := s.file.Write(data)
	return err
}

func (s *scratch) get(b block) ([]byte, error) {
	if b.data != nil {
		return s2.Decode(nil, b.data)
	}
	data := make([]byte, b.size)
	if _, err := s.file.ReadAt(data, b.offset); err != nil {
		return nil, err
	}
	return s2.Decode(nil, data)
}

func (s *scratch) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted any more
		_ = os.Remove(s.file.Name())
	}
}

// tape is bytes that are written once, and then read any number of times. No write is split between blocks.
type tape struct {
	scratch *scratch
	blocks  []block
	tail    []byte
}

func (t *tape) Write(data []byte) (int, error) {
	t.tail = append(t.tail, data...)
	if len(t.tail) >= blockBytes {
		t.blocks = append(t.blocks, t.scratch.put(t.tail))
		t.tail = t.tail[:0]
	}
	return len(data), t.scratch.err
}

// block gives the bytes of one block. The tail comes last, and is followed by io.EOF.
func (t *tape) block(index int) ([]byte, error) {
	switch {
	case index < len(t.blocks):
		return t.scratch.get(t.blocks[index])
	case index == len(t.blocks):
		return t.tail, nil
	default:
		return nil, io.EOF
	}
}

func (t *tape) reader() io.Reader { return &tapeReader{tape: t} }

type tapeReader struct {
	tape *tape
	next int
	left []byte
}

func (r *tapeReader) Read(into []byte) (int, error) {
	for len(r.left) == 0 {
		data, err := r.tape.block(r.next)
		if err != nil {
			return 0, err
		}
		r.left = data
		r.next++
	}
	count := copy(into, r.left)
	r.left = r.left[count:]
	return count, nil
}

// queue is a tape of values, whose exported fields it keeps. Its failures are those of its scratch.
type queue[T any] struct {
	tape    *tape
	encoder *gob.Encoder
}

func newQueue[T any](s *scratch) queue[T] {
	t := &tape{scratch: s}
	return queue[T]{tape: t, encoder: gob.NewEncoder(t)}
}

func (q queue[T]) add(value *T) { q.tape.scratch.fail(q.encoder.Encode(value)) }

func (q queue[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		decoder := gob.NewDecoder(q.tape.reader())
		for {
			value := new(T)
			err := decoder.Decode(value)
			if !errors.Is(err, io.EOF) {
				q.tape.scratch.fail(err)
			}
			if err != nil || !yield(value) {
				return
			}
		}
	}
}
