package xlsx

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	// maxCells counts the blank cells before a filled one too, since they cost as much to pass on.
	maxCells = 20_000_000
	// maxAllText counts a shared string each time that it is used.
	maxAllText = 512 << 20
	// lastColumn is XFD.
	lastColumn = 16384
)

var errTooManyCells = fmt.Errorf("the workbook is over the limit of %d cells, or %d MiB of text in them: split it", maxCells, maxAllText>>20)

// Cell is a stored value. Only a number has a Format.
type Cell struct {
	Text     string
	IsNumber bool
	Format   Format
	// IsStruck is set if any of it is crossed out.
	IsStruck bool
}

// ReadRows gives each row that has a value, with its number, as far as its last value. Each row overwrites the last.
func (b *Book) ReadRows(sheet Sheet, take func(number int, cells []Cell) error) error {
	if b.parts[sheet.part] == nil {
		return fmt.Errorf("the workbook lacks the part %.100q, which should hold it", sheet.part)
	}
	reader := &rowReader{book: b, take: take}
	return b.walk(sheet.part, reader.visit)
}

type rowReader struct {
	book *Book
	take func(number int, cells []Cell) error

	// These are of the row in hand.
	number, size int
	cells        []Cell
	// These are of the cell in hand.
	column      int
	kind, style string
	content     cellText
}

func (r *rowReader) visit(n node) error {
	switch {
	case n.opens("row"):
		r.startRow(n)
		return nil
	case n.opens("c"):
		return r.startCell(n)
	case n.closes("c"):
		return r.endCell()
	case n.closes("row"):
		return r.endRow()
	default:
		return r.content.visit(n)
	}
}

func (r *rowReader) startRow(n node) {
	r.number++
	if stated, err := strconv.Atoi(n.attribute("r")); err == nil {
		r.number = stated
	}
	r.column = 0
	r.size = 0
	r.cells = r.cells[:0]
}

func (r *rowReader) startCell(n node) error {
	r.column++
	if name := n.attribute("r"); name != "" {
		r.column = columnOf(name)
	}
	if r.column < 1 || r.column > lastColumn {
		return fmt.Errorf("row %d has a cell outside the columns A to XFD", r.number)
	}
	r.kind = n.attribute("t")
	r.style = n.attribute("s")
	r.content.take()
	return nil
}

// columnOf reads the letters of a name such as AB12, and counts from 1.
func columnOf(name string) (column int) {
	for _, letter := range strings.ToUpper(strings.TrimPrefix(name, "$")) {
		if letter < 'A' || letter > 'Z' || column > lastColumn {
			break
		}
		column = column*26 + int(letter-'A') + 1
	}
	return column
}

func (r *rowReader) endCell() error {
	cell := r.content.take()
	cell.IsNumber = r.kind == "" || r.kind == "n"
	if cell.Text == "" || r.column == 0 {
		return nil
	}
	if r.kind == "s" {
		shared, err := r.book.shared.at(cell.Text)
		if err != nil {
			return err
		}
		cell = shared
	}
	format := r.format()
	cell.IsStruck = cell.IsStruck || format.isStruck
	if cell.IsNumber {
		cell.Format = format
	}
	r.size += len(cell.Text)
	if r.size > maxText {
		return errTooLong
	}
	for len(r.cells) < r.column {
		r.cells = append(r.cells, Cell{})
	}
	r.cells[r.column-1] = cell
	return nil
}

func (r *rowReader) format() Format {
	if r.style == "" {
		return Format{}
	}
	index, err := strconv.Atoi(r.style)
	if err != nil || index < 0 || index >= len(r.book.formats) {
		return Format{}
	}
	return r.book.formats[index]
}

func (r *rowReader) endRow() error {
	r.book.cells += len(r.cells)
	r.book.text += r.size
	if r.book.cells > maxCells || r.book.text > maxAllText {
		return errTooManyCells
	}
	if len(r.cells) > 0 {
		return r.take(r.number, r.cells)
	}
	return nil
}

// Merge is a block of cells that are shown as one, with the value of the first. It counts from 1.
type Merge struct{ FirstRow, FirstColumn, LastRow, LastColumn int }

// ReadMerges goes through the sheet again, since they come after its rows.
func (b *Book) ReadMerges(sheet Sheet, take func(Merge) error) error {
	return b.walk(sheet.part, func(n node) error {
		if !n.opens("mergeCell") {
			return nil
		}
		first, last, _ := strings.Cut(n.attribute("ref"), ":")
		return take(Merge{FirstRow: rowOf(first), FirstColumn: columnOf(first), LastRow: rowOf(last), LastColumn: columnOf(last)})
	})
}

// rowOf is 0 for a name that has no row.
func rowOf(name string) int {
	row, _ := strconv.Atoi(strings.TrimLeftFunc(name, func(char rune) bool { return char < '0' || char > '9' }))
	return row
}
