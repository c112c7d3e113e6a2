package rotafile

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/format/xlsx"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	maxRows, maxColumns = 25_000, 1000
	// maxCells counts the blank cells before a filled one too.
	maxCells      = 500_000
	maxCellBytes  = 2000
	maxUnpacked   = 64 << 20
	rowsToCompare = 200
)

var errTooManyCells = problem.TooLarge("file", "it is over the limit of %d rows, %d columns or %d cells", maxRows, maxColumns, maxCells)

// cell knows where it was written, which for a merged one is its block's first.
type cell struct {
	text               string
	isNumber, isStruck bool
	row, column        int
}

func (c cell) isSameAs(other cell) bool { return c.row == other.row && c.column == other.column }

// sheet counts rows and columns from 0.
type sheet struct {
	name     string
	rows     [][]cell
	width    int
	from1904 bool
	// key is what the sheet itself says that its codes mean.
	key map[string]string
	// room is how many more cells the whole file may have.
	room *int
}

func (s *sheet) at(row, column int) cell {
	if row < 0 || row >= len(s.rows) || column < 0 || column >= len(s.rows[row]) || s.rows[row][column].text == "" {
		return cell{row: row, column: column}
	}
	return s.rows[row][column]
}

func (s *sheet) set(row, column int, value cell) error {
	if value.text == "" {
		return nil
	}
	if row < 0 || row >= maxRows || column >= maxColumns {
		return errTooManyCells
	}
	if len(value.text) > maxCellBytes {
		return problem.TooLarge("file", "%s has over %d bytes", s.place(value), maxCellBytes)
	}
	if missing := row + 1 - len(s.rows); missing > 0 {
		s.rows = append(s.rows, make([][]cell, missing)...)
	}
	missing := max(column+1-len(s.rows[row]), 0)
	*s.room -= max(missing, 1)
	if *s.room < 0 {
		return errTooManyCells
	}
	s.rows[row] = append(s.rows[row], make([]cell, missing)...)
	s.rows[row][column] = value
	s.width = max(s.width, column+1)
	return nil
}

// place is a cell's name, as a spreadsheet shows it.
func (s *sheet) place(c cell) string {
	var letters string
	for column := c.column + 1; column > 0; column = (column - 1) / 26 {
		letters = fmt.Sprintf("%c%s", 'A'+(column-1)%26, letters)
	}
	if s.name == "" {
		return letters + strconv.Itoa(c.row+1)
	}
	return fmt.Sprintf("%s!%s%d", s.name, letters, c.row+1)
}

var invisible = strings.NewReplacer("\u200b", "", "\ufeff", "", "\u00a0", " ", "\r\n", "\n", "\r", "\n", "–", "-", "—", "-", "\x00", "")

func plain(text string) string { return strings.TrimSpace(invisible.Replace(text)) }

func (r *reader) readWorkbook(raw []byte) ([]*sheet, error) {
	book, err := xlsx.Open(bytes.NewReader(raw), int64(len(raw)), maxUnpacked)
	if err != nil {
		return nil, problem.Invalid("file", "this is no .xlsx workbook of at most %d MiB unpacked: %v", maxUnpacked>>20, err)
	}
	defer book.Close()
	var sheets []*sheet
	var names []string
	room := maxCells
	for _, tab := range book.Sheets {
		names = append(names, tab.Name)
		isWanted := r.sheet == "" || strings.EqualFold(strings.TrimSpace(tab.Name), r.sheet)
		switch {
		case tab.Hidden && r.sheet == "":
			r.note("The hidden sheet %q was not read.", tab.Name)
		case isOfLeave(tab.Name) && r.sheet == "":
			r.note("The sheet %q was taken for leave, and not read.", tab.Name)
		case isWanted || keyHeading.MatchString(tab.Name):
			loaded := &sheet{name: fmt.Sprintf("%.40s", tab.Name), from1904: book.From1904, room: &room}
			err := loaded.load(book, tab)
			if problem.Is(err, problem.KindTooLarge) {
				return nil, err
			}
			if err != nil {
				return nil, problem.Invalid("file", "sheet %.40q cannot be read: %v", tab.Name, err)
			}
			sheets = append(sheets, loaded)
		}
	}
	if len(sheets) == 0 && r.sheet != "" {
		return nil, problem.Invalid("sheet", "the workbook has no sheet %q, only %.40q", r.sheet, names[:min(len(names), mostSaid)])
	}
	return sheets, nil
}

func (s *sheet) load(book *xlsx.Book, tab xlsx.Sheet) error {
	err := book.ReadRows(tab, func(number int, stored []xlsx.Cell) error {
		for column, value := range stored {
			// The format may hold a telephone number's first zero.
			text := plain(value.Text)
			if value.IsNumber && wholeNumber.MatchString(text) {
				text = value.Format.Pad(text)
			}
			if err := s.set(number-1, column, cell{text: text, isNumber: value.IsNumber, isStruck: value.IsStruck, row: number - 1, column: column}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return book.ReadMerges(tab, s.spread)
}

// spread gives each cell of a merged block its value.
func (s *sheet) spread(block xlsx.Merge) error {
	value := s.at(block.FirstRow-1, block.FirstColumn-1)
	if value.text == "" {
		return nil
	}
	for row := block.FirstRow - 1; row < min(block.LastRow, len(s.rows)); row++ {
		for column := block.FirstColumn - 1; column < min(block.LastColumn, s.width); column++ {
			if err := s.set(row, column, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func readDelimited(text []byte) (*sheet, error) {
	s := &sheet{room: new(maxCells)}
	// A spreadsheet shows a cell of several lines in one row.
	inCells := 0
	for record := range files.Records(text, delimiterOf(text)) {
		if record.Fault != "" {
			return nil, problem.Invalid("file", "line %d: %s", record.Line, record.Fault)
		}
		row := record.Line - 1 - inCells
		for column, value := range record.Cells {
			inCells += strings.Count(value, "\n")
			if err := s.set(row, column, cell{text: plain(value), row: row, column: column}); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// delimiterOf is the one under which most rows have one width. Commas come last, since names and dates have them too.
func delimiterOf(text []byte) rune {
	best, mostRows, bestWidth := ',', 0, 0
	for _, delimiter := range "\t;|," {
		rowsByWidth := map[int]int{}
		read := 0
		for record := range files.Records(text, delimiter) {
			width := len(record.Cells)
			rowsByWidth[width]++
			if rows := rowsByWidth[width]; width > 1 && cmp.Or(rows-mostRows, width-bestWidth) > 0 {
				best, mostRows, bestWidth = delimiter, rows, width
			}
			read++
			if read == rowsToCompare {
				break
			}
		}
	}
	return best
}
