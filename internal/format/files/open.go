package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

// readFile adds a file. It fails only if the file as a whole cannot be understood.
func (c *Collection) readFile(path string) error {
	err := c.readPath(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

func (c *Collection) readPath(path string) error {
	file := os.Stdin
	if path != standardInput {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
	}
	raw, err := c.contentOf(file)
	if err != nil {
		return err
	}
	return c.readContent(path, raw)
}

// readContent lets the content tell its format.
func (c *Collection) readContent(path string, raw content) error {
	switch {
	case raw.startsWith("PK\x03\x04"):
		return c.readWorkbook(path, raw)
	case raw.startsWith("PAR1"):
		return c.readParquet(path, raw)
	case raw.startsWith("\xd0\xcf\x11\xe0"):
		return errors.New("this is an .xls workbook, or one with a password: save it as .xlsx without one, or as CSV")
	}
	text := c.profile.Encoding.text(raw)
	opening, err := text.opening()
	if err != nil {
		return err
	}
	switch start := string(opening); {
	case hl7Start.MatchString(start) && c.profile.Encoding.named == nil && isHL7(raw):
		return c.readHL7(path, raw) // each message names its own character set
	case hl7Start.MatchString(start):
		return c.readHL7(path, text)
	case start == "":
		return errors.New("the file is empty")
	case strings.HasPrefix(start, "{"):
		return c.readJSON(path, text, splitObjects)
	case strings.HasPrefix(start, "[{"):
		return c.readJSON(path, text, splitArray)
	case strings.HasPrefix(start, "<"):
		return errors.New("XML and HTML are not read: give FHIR as JSON, and a table as CSV or .xlsx")
	default:
		return c.readDelimited(path, text)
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
