package files

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/xlsx"
)

var errEmptyWorkbook = errors.New("this is an empty workbook, or a zip archive: unpack an archive first")

func (c *Collection) workbookPasses(path string, raw content) passes {
	return passes{
		count: func(counted *census) error { return c.countWorkbook(raw, counted) },
		read:  func() error { return c.readWorkbook(path, raw) },
	}
}

func openWorkbook(raw content) (*xlsx.Book, error) {
	file, err := raw.whole()
	if err != nil {
		return nil, err
	}
	book, err := xlsx.Open(file, file.Size(), maxFileBytes)
	if errors.Is(err, xlsx.ErrNoWorkbook) {
		return nil, errEmptyWorkbook
	}
	if err != nil {
		return nil, fmt.Errorf("this is no .xlsx workbook of at most %d MiB unpacked: %w", maxFileBytes>>20, err)
	}
	return book, nil
}

// readWorkbook takes every visible sheet that has a table of readings.
func (c *Collection) readWorkbook(path string, raw content) error {
	book, err := openWorkbook(raw)
	if err != nil {
		return err
	}
	defer book.Close()
	c.sharedStrings = book.SharedBytes()
	defer func() { c.sharedStrings = 0 }()
	if err := c.checkSize(); err != nil {
		return err
	}
	var firstLack error
	var tables int
	for _, sheet := range book.Sheets {
		t := &table{file: path, name: fmt.Sprintf("%s[%.100s]", path, sheet.Name), from1904: book.From1904}
		if sheet.Hidden {
			c.Notes.add(place{file: t.name}, "a hidden sheet is not taken")
			continue
		}
		rows, err := c.loadSheet(book, sheet, math.MaxInt)
		if err != nil {
			return fmt.Errorf("sheet %.100s: %w", sheet.Name, err)
		}
		t.rows = rows
		if len(firstRows(t.rows, 1)) == 0 {
			continue
		}
		err = c.findAndReadTable(t)
		lack, isLack := errors.AsType[headerLack](err)
		switch {
		case isLack && !lack.isOfReadings:
			if firstLack == nil {
				firstLack = err
			}
			c.Notes.add(place{file: t.name}, "a sheet with no table of readings is not taken")
		case isOverLimit(err):
			return err
		case err != nil:
			tables++
			c.Rejections.add(place{file: t.name}, err.Error())
		default:
			tables++
		}
	}
	switch {
	case tables > 0:
		return nil
	case firstLack != nil:
		return firstLack
	default:
		return errEmptyWorkbook
	}
}

var errEnoughRows = errors.New("no more rows are wanted")

func (c *Collection) loadSheet(book *xlsx.Book, sheet xlsx.Sheet, most int) (iter.Seq[row], error) {
	rows := newRowQueue(c.scratch)
	var cells []string
	count := 0
	err := book.ReadRows(sheet, func(line int, stored []xlsx.Cell) error {
		cells = cells[:0]
		for _, cell := range stored {
			cells = append(cells, meant(cell))
		}
		if !slices.ContainsFunc(cells, isFilled) {
			return nil
		}
		rows.add(row{line: line, cells: cells})
		count++
		if count == most {
			return errEnoughRows
		}
		return nil
	})
	return rows.all, err
}

func (c *Collection) countWorkbook(raw content, counted *census) error {
	book, err := openWorkbook(raw)
	if err != nil {
		return err
	}
	defer book.Close()
	if counted.words+book.SharedBytes() > maxWords {
		return errTooManyWords
	}
	for _, sheet := range book.Sheets {
		if sheet.Hidden {
			continue
		}
		top, err := c.loadSheet(book, sheet, headerWithin)
		if errors.Is(err, errEnoughRows) {
			err = c.countSheet(book, sheet, top, counted)
		}
		if isOverLimit(err) {
			return err
		}
		if err != nil {
			return fmt.Errorf("sheet %.100s: %w", sheet.Name, err)
		}
	}
	return nil
}

// countSheet counts a long sheet's cells, and its numbers under known measures.
func (c *Collection) countSheet(book *xlsx.Book, sheet xlsx.Sheet, top iter.Seq[row], counted *census) error {
	header := (&table{rows: top}).findHeader(c.profile)
	isCounted := map[int]bool{}
	if header.rank() == completeHeader {
		for _, column := range header.values {
			isCounted[column.index] = true
		}
	}
	return book.SkimNumbers(sheet, func(column int) error {
		if isCounted[column] {
			counted.readings++
		}
		return counted.check()
	})
}

var (
	wholeNumber = regexp.MustCompile(`^[1-9]\d*$`)
	binaryNoise = regexp.MustCompile(`^-?\d+\.\d{12,}(E-\d+)?$`)
)

// meant is the stored value, since a display may be rounded, unless the cell's format carries meaning.
func meant(cell xlsx.Cell) string {
	stored := trim(cell.Text)
	if stored == "" {
		return ""
	}
	if binaryNoise.MatchString(stored) {
		// 36.8 is stored as 36.799999999999997; a spreadsheet keeps 15 digits.
		number, _ := strconv.ParseFloat(stored, 64)
		stored = strconv.FormatFloat(number, 'g', 15, 64)
	}
	if !cell.IsNumber {
		return stored
	}
	if cell.Format.Percent {
		if fraction, err := strconv.ParseFloat(stored, 64); err == nil && fraction >= 0 && fraction <= 1 {
			return notation.Unmistakable(decimal.NewFromFloat(fraction).Shift(2).String()) + "%"
		}
	}
	if wholeNumber.MatchString(stored) {
		return cell.Format.Pad(stored)
	}
	return notation.Unmistakable(stored)
}
