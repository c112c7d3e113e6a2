package files

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/xuri/excelize/v2"
)

// maxCells bounds a workbook, which is held in memory.
const maxCells = 20_000_000

var errTooManyCells = fmt.Errorf("the table is over the limit of %d cells: split it", maxCells)

// readWorkbook takes every visible sheet that has a table of readings.
func (c *Collection) readWorkbook(path string, raw content) error {
	// With both limits equal, no sheet of patients' data is unpacked into a temporary file.
	book, err := excelize.OpenReader(raw(), excelize.Options{UnzipSizeLimit: maxFileBytes, UnzipXMLSizeLimit: maxFileBytes})
	if err != nil {
		return fmt.Errorf("this is no .xlsx workbook of at most %d MiB unpacked: %w", maxFileBytes>>20, err)
	}
	defer book.Close()
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return fmt.Errorf("read the workbook: %w", err)
	}
	var firstLack error
	var tables, cells int
	for _, sheet := range book.GetSheetList() {
		t := &table{file: path, name: fmt.Sprintf("%s[%s]", path, sheet), from1904: properties.Date1904 != nil && *properties.Date1904}
		if visible, err := book.GetSheetVisible(sheet); err == nil && !visible {
			c.Notes.add(place{file: t.name}, "a hidden sheet is not taken")
			continue
		}
		rows, err := loadSheet(book, sheet, &cells)
		if err != nil {
			return fmt.Errorf("sheet %s: %w", sheet, err)
		}
		if len(rows) == 0 {
			continue
		}
		t.rows = slices.Values(rows)
		switch err := c.findAndReadTable(t); {
		case errors.Is(err, errNoHeader):
			if firstLack == nil {
				firstLack = err
			}
			c.Notes.add(place{file: t.name}, "a sheet with no table of readings is not taken")
		case errors.Is(err, errTooManyReadings):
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
		return errors.New("this is an empty workbook, or a zip archive: unpack an archive first")
	}
}

// loadSheet adds to a count of the workbook's cells.
func loadSheet(book *excelize.File, sheet string, counted *int) (rows []row, err error) {
	stored, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	shown, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	for line := 1; stored.Next() && shown.Next(); line++ {
		cells, err := stored.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return nil, err
		}
		display, err := shown.Columns()
		if err != nil {
			return nil, err
		}
		for i, cell := range cells {
			if i < len(display) {
				cell = meant(cell, display[i])
			}
			cells[i] = trim(cell)
			if eitherMark.MatchString(cell) && holdsNumber(book, sheet, i+1, line) {
				cells[i] = unmistakable(cell)
			}
		}
		// Blank cells count too, since they cost as much to read.
		*counted += len(display)
		if slices.ContainsFunc(cells, isFilled) {
			rows = append(rows, row{line: line, cells: cells})
			*counted++
		}
		if *counted > maxCells {
			return nil, errTooManyCells
		}
	}
	return rows, errors.Join(stored.Close(), shown.Close())
}

func holdsNumber(book *excelize.File, sheet string, column, line int) bool {
	name, _ := excelize.CoordinatesToCellName(column, line) // a bad name fails the next call
	kind, err := book.GetCellType(sheet, name)
	return err == nil && (kind == excelize.CellTypeNumber || kind == excelize.CellTypeUnset)
}

var (
	zeroPadded  = regexp.MustCompile(`^0\d+$`)
	binaryNoise = regexp.MustCompile(`^-?\d+\.\d{12,}(E-\d+)?$`)
)

// meant is the stored value, since a display may be rounded, unless the cell's format carries meaning.
func meant(stored, shown string) string {
	if binaryNoise.MatchString(stored) {
		// 36.8 is stored as 36.799999999999997; a spreadsheet keeps 15 digits.
		number, _ := strconv.ParseFloat(stored, 64)
		stored = strconv.FormatFloat(number, 'g', 15, 64)
	}
	if zeroPadded.MatchString(shown) && strings.TrimLeft(shown, "0") == stored {
		return shown
	}
	if strings.HasSuffix(shown, "%") {
		if fraction, err := strconv.ParseFloat(stored, 64); err == nil && fraction >= 0 && fraction <= 1 {
			return unmistakable(decimal.NewFromFloat(fraction).Shift(2).String()) + "%"
		}
	}
	return stored
}
