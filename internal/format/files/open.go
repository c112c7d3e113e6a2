package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
)

// readFiles counts every file, and then adds each. One that cannot be understood as a whole is a rejection.
func (c *Collection) readFiles(paths []string) error {
	sources := make([]source, len(paths))
	var counted census
	for i, path := range paths {
		sources[i] = source{path: path, scratch: c.scratch}
		if err := c.pass(&sources[i], func(file passes) error { return file.count(&counted) }); err != nil {
			return err
		}
	}
	for i := range sources {
		c.list++
		if err := c.pass(&sources[i], func(file passes) error { return file.read() }); err != nil {
			return err
		}
		if fault := sources[i].fault; fault != nil {
			c.Rejections.add(place{file: sources[i].path}, fault.Error())
		}
	}
	return nil
}

// pass goes over a file that has had no fault so far. It returns only what ends the command.
func (c *Collection) pass(from *source, visit func(passes) error) error {
	if from.fault != nil {
		return nil //nolint:nilerr // It is a rejection, which does not end the command.
	}
	from.fault = from.open(func(raw content) error {
		file, err := c.passesOver(from.path, raw)
		if err != nil {
			return err
		}
		return visit(file)
	})
	if failure, ok := errors.AsType[*fs.PathError](from.fault); ok {
		from.fault = failure.Err
	}
	if isOverLimit(from.fault) {
		return from.fault
	}
	return c.scratch.err
}

// passes are the two ways through one file.
type passes struct {
	count func(*census) error
	read  func() error
}

// passesOver lets the content tell its format.
func (c *Collection) passesOver(path string, raw content) (passes, error) {
	switch {
	case raw.startsWith("PK\x03\x04"):
		return c.workbookPasses(path, raw), nil
	case raw.startsWith("PAR1"):
		return c.parquetPasses(path, raw)
	case raw.startsWith("\xd0\xcf\x11\xe0"):
		return passes{}, errors.New("this is an .xls workbook, or one with a password: save it as .xlsx without one, or as CSV")
	}
	text := c.profile.Encoding.text(raw)
	opening, err := text.opening()
	if err != nil {
		return passes{}, err
	}
	switch start := string(opening); {
	case hl7Start.MatchString(start) && c.profile.Encoding.named == nil && isHL7(raw):
		return c.hl7Passes(path, raw), nil // each message names its own character set
	case hl7Start.MatchString(start):
		return c.hl7Passes(path, text), nil
	case start == "":
		return passes{}, errors.New("the file is empty")
	case strings.HasPrefix(start, "{"):
		return c.jsonPasses(path, text, splitObjects), nil
	case strings.HasPrefix(start, "[{"):
		return c.jsonPasses(path, text, splitArray), nil
	case strings.HasPrefix(start, "<"):
		return passes{}, errors.New("XML and HTML are not read: give FHIR as JSON, and a table as CSV or .xlsx")
	default:
		return c.delimitedPasses(path, text)
	}
}

func isHL7(raw content) bool {
	opening, err := raw.opening()
	return err == nil && hl7Start.Match(opening)
}

var (
	// notText matches the control characters that no text has. A PDF may have none at its start.
	notText   = regexp.MustCompile(`^%PDF|[\x00-\x08\x0e-\x19]`)
	jsonStart = regexp.MustCompile(`^(\{\s*("|$)|\[\s*(\{|$))`)
	jsonArray = regexp.MustCompile(`^\s*\[\s*[\]\["\d-]`)
)

// explainText says what a file is, if it has no header because it is no table.
func explainText(text content, lack error) error {
	const enough = 8 << 10
	start, err := io.ReadAll(io.LimitReader(text(), enough))
	switch {
	case err != nil:
		return err
	case notText.Match(start):
		return errors.New("this is neither text nor a format that Vigil reads, such as .xlsx or Parquet. If it is text in UTF-16, give --encoding=utf-16le")
	case jsonArray.Match(start):
		return errors.New("a JSON array must hold objects: FHIR resources, or the rows of a table")
	}
	firstFilled := 0
	lines := text.lines(maxLineBytes)
	for number := 1; number <= headerWithin && lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		switch {
		case len(line) == 0:
		case firstFilled == 0:
			firstFilled = number
		case jsonStart.Match(line):
			return fmt.Errorf("line %d is not JSON: remove what comes before line %d, where JSON starts", firstFilled, number)
		case hl7Start.Match(line):
			return fmt.Errorf("line %d is not HL7: remove what comes before line %d, where a message starts", firstFilled, number)
		}
	}
	if err := eachLine(text, func([]byte) error { return nil }); err != nil {
		return err
	}
	return lack
}
