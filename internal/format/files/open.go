package files

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Everything read is held in memory, so that it can be put in time order. These limits bound that.
const (
	maxFileBytes  = 256 << 20
	maxLineBytes  = 1 << 20
	maxCells      = 20_000_000
	maxReadings   = 5_000_000
	maxIdentifier = 100
)

var (
	errTooLarge        = fmt.Errorf("the file is over the limit of %d MiB, unpacked: split it", maxFileBytes>>20)
	errTooManyCells    = fmt.Errorf("the table is over the limit of %d cells: split it", maxCells)
	errTooManyReadings = fmt.Errorf("the files are over the limit of %d readings for one command: give fewer at a time", maxReadings)
)

// standardInput is the path that stands for it.
const standardInput = "-"

// readFile adds a file, whose content tells its format. It fails only if the file as a whole cannot be understood.
func (c *Collection) readFile(path string) error {
	content, err := unpack(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	if err != nil {
		return err
	}
	switch {
	case bytes.HasPrefix(content, []byte("PK\x03\x04")):
		return c.readWorkbook(path, content)
	case bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("this is an .xls workbook, or one with a password: save it as .xlsx without one, or as CSV")
	}
	text, err := c.profile.Encoding.decode(content)
	if err != nil {
		return err
	}
	switch start := bytes.TrimSpace(text); {
	case hl7Start.Match(start) && c.profile.Encoding.named == nil && hl7Start.Match(bytes.TrimSpace(content)):
		return c.readHL7(path, content) // each message names its own character set
	case hl7Start.Match(start):
		return c.readHL7(path, text)
	case len(start) == 0:
		return errors.New("the file is empty")
	case start[0] == '{', start[0] == '[' && bytes.HasPrefix(bytes.TrimSpace(start[1:]), []byte("{")):
		return c.readJSON(path, text)
	case start[0] == '<':
		return errors.New("XML and HTML are not read: give FHIR as JSON, and a table as CSV or .xlsx")
	default:
		return c.readDelimited(path, text)
	}
}

func unpack(path string) ([]byte, error) {
	file := os.Stdin
	if path != standardInput {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
	}
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, errTooLarge
	}
	buffered := bufio.NewReader(file)
	var source io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		source, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("the gzip file is damaged: %w", err)
		}
	}
	content, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the gzip file is cut short")
	case len(content) > maxFileBytes:
		return nil, errTooLarge
	}
	return content, err
}
