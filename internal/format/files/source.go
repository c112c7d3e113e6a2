package files

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// standardInput is the path that stands for it.
const standardInput = "-"

// content gives a file from its start each time that it is called, so that no pass over it need hold it in memory.
type content func() io.Reader

// source is one of a command's files. It is open only during a pass, since there can be tens of thousands.
type source struct {
	path    string
	scratch *scratch
	// copied has what can be read only once, such as a pipe.
	copied *tape
	// isWhole is set once all that is packed has been read.
	isWhole bool
	// fault is why the file as a whole cannot be understood.
	fault error
}

// open gives the content, unpacked.
func (s *source) open(use func(content) error) error {
	if s.copied != nil {
		return s.unpack(s.copied.reader, use)
	}
	file := os.Stdin
	if s.path != standardInput {
		var err error
		file, err = os.Open(s.path)
		if err != nil {
			return err
		}
		defer file.Close()
	}
	stored, err := s.rereadable(file)
	if err != nil {
		return err
	}
	return s.unpack(stored, use)
}

// unpack first reads all of a gzip file, so that nothing is taken from one that turns out to be cut short.
func (s *source) unpack(stored content, use func(content) error) error {
	if !stored.startsWith("\x1f\x8b") {
		return use(stored)
	}
	if _, err := gzip.NewReader(stored()); err != nil {
		return fmt.Errorf("the gzip file is damaged: %w", err)
	}
	unpacked := func() io.Reader {
		reader, err := gzip.NewReader(stored())
		if err != nil {
			return failingReader{err}
		}
		return reader
	}
	if s.isWhole {
		return use(unpacked)
	}
	if stored.statesTooLarge() {
		return fmt.Errorf("the gzip file is cut short, or else %w", errTooLarge)
	}
	err := copyWithinLimit(io.Discard, unpacked())
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip file is cut short")
	}
	if err != nil {
		return err
	}
	s.isWhole = true
	return use(unpacked)
}

// statesTooLarge reads the size with which a gzip file ends. A small one is quickly unpacked, which tells more.
func (c content) statesTooLarge() bool {
	const small = 4 << 20
	file, isOnDisk := c().(*io.SectionReader)
	if !isOnDisk || file.Size() <= small {
		return false
	}
	var size [4]byte
	_, err := file.ReadAt(size[:], file.Size()-int64(len(size)))
	return err == nil && binary.LittleEndian.Uint32(size[:]) > maxFileBytes
}

func (s *source) rereadable(file *os.File) (content, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFileBytes {
		return nil, errTooLarge
	}
	if info.Mode().IsRegular() && file != os.Stdin {
		return func() io.Reader { return io.NewSectionReader(file, 0, info.Size()) }, nil
	}
	s.copied = &tape{scratch: s.scratch}
	return s.copied.reader, copyWithinLimit(s.copied, file)
}

func copyWithinLimit(to io.Writer, from io.Reader) error {
	size, err := io.Copy(to, io.LimitReader(from, maxFileBytes+1))
	if size > maxFileBytes {
		return errTooLarge
	}
	return err
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

func (c content) startsWith(prefix string) bool {
	start := make([]byte, len(prefix))
	_, err := io.ReadFull(c(), start)
	return err == nil && string(start) == prefix
}

// opening is the first few bytes after any white space and, if they open a JSON array, after the white space in that.
func (c content) opening() ([]byte, error) {
	const enough = 8
	s := newJSONScanner(c)
	var start []byte
	if s.accept('[') {
		start = []byte("[")
	}
	if !s.skipSpace() {
		return start, s.err
	}
	next, _ := s.from.Peek(enough) // there may be fewer, and a failure will be met again
	return append(start, next...), nil
}

// whole gives content that can be read in any order. That of a file on disk need not be held.
func (c content) whole() (*io.SectionReader, error) {
	if onDisk, isOnDisk := c().(*io.SectionReader); isOnDisk {
		return onDisk, nil
	}
	size, err := io.Copy(io.Discard, c())
	if err != nil {
		return nil, err
	}
	held := make([]byte, size)
	_, err = io.ReadFull(c(), held)
	return io.NewSectionReader(bytes.NewReader(held), 0, size), err
}

// lines scans lines of up to a length, however they end.
func (c content) lines(longest int) *bufio.Scanner {
	scanner := bufio.NewScanner(c())
	scanner.Buffer(nil, longest+len("\r\n"))
	scanner.Split(scanLine)
	return scanner
}

// scanLine is bufio.ScanLines, but also ends a line at a bare carriage return.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := lineEnd(data)
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, data[end] == '\r' && end == len(data)-1 && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	default:
		return end + 1, data[:end], nil
	}
}

// lineEnd is bytes.IndexAny for a carriage return or a line feed, and many times quicker.
// It looks a little way at a time, since a file may have none of one of them.
func lineEnd(text []byte) int {
	const stride = 256
	for start := 0; start < len(text); start += stride {
		near := text[start:min(start+stride, len(text))]
		feed := bytes.IndexByte(near, '\n')
		if feed >= 0 {
			near = near[:feed]
		}
		if carriageReturn := bytes.IndexByte(near, '\r'); carriageReturn >= 0 {
			return start + carriageReturn
		}
		if feed >= 0 {
			return start + feed
		}
	}
	return -1
}
