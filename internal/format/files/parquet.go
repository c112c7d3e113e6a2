package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// The limits of one Parquet file, whose encodings can hold any number of cells in a few bytes.
const (
	maxParquetCells = 100_000_000
	maxParquetText  = 1 << 30
)

var errLargeParquet = fmt.Errorf(
	"the file is over the limit of %d rows, %d cells or %d GiB of text in them: split it", maxReadings, maxParquetCells, maxParquetText>>30,
)

func (c *Collection) readParquet(path string, raw content) error {
	stored, err := raw.whole()
	if err != nil {
		return err
	}
	var file *parquet.File
	err = guarded(func() (err error) {
		file, err = parquet.OpenFile(stored, stored.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	})
	if err != nil {
		return err
	}
	columns := parquetColumns(file)
	if err := checkParquetSize(file, len(columns)); err != nil {
		return err
	}
	header := row{line: 1}
	for _, column := range columns {
		header.cells = append(header.cells, column.name)
	}
	rows := newRowQueue(c.scratch)
	rows.add(header)
	t := &table{file: path, name: path, rows: rows.all, keys: "its columns"}
	found := t.findHeader(c.profile)
	if err := found.check(t); err != nil {
		return err
	}
	if c.count+countNumbers(file, found.values) > maxReadings {
		return errTooManyReadings
	}
	used := found.used()
	for _, column := range found.annotations {
		used[column.index] = true
	}
	for i := range columns {
		columns[i].isSkipped = columns[i].isSkipped || !used[i]
	}
	loader := parquetLoader{columns: columns, rows: rows}
	for _, group := range file.RowGroups() {
		if err := guarded(func() error { return loader.load(group) }); err != nil {
			return err
		}
	}
	return c.readTable(t, found)
}

// guarded words the library's failures, which for some damaged files are panics.
func guarded(read func() error) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
		if err != nil && !errors.Is(err, errLargeParquet) {
			err = fmt.Errorf("the Parquet file is damaged, cut short or encrypted: %w", err)
		}
	}()
	return read()
}

type parquetColumn struct {
	name string
	text func(parquet.Value) string
	// isSkipped is true of a list or a map, and of a column that nothing would look at.
	isSkipped bool
}

func parquetColumns(file *parquet.File) (columns []parquetColumn) {
	for _, path := range file.Schema().Columns() {
		leaf, found := file.Schema().Lookup(path...)
		column := parquetColumn{name: trim(strings.Join(path, ".")), isSkipped: !found || leaf.MaxRepetitionLevel > 0}
		if column.isSkipped {
			column.name += " (a list)"
		} else {
			column.text = parquetText(leaf.Node.Type())
		}
		columns = append(columns, column)
	}
	return columns
}

func checkParquetSize(file *parquet.File, columns int) error {
	var rows, unpacked int64
	for _, group := range file.Metadata().RowGroups {
		rows += min(max(group.NumRows, 0), maxReadings+1)
		for i := range group.Columns {
			unpacked += min(max(group.Columns[i].MetaData.TotalUncompressedSize, 0), maxFileBytes+1)
		}
	}
	switch {
	case rows > maxReadings, rows*int64(columns) > maxParquetCells:
		return errLargeParquet
	case unpacked > maxFileBytes:
		return errTooLarge
	default:
		return nil
	}
}

// countNumbers counts a wide table's numbers under known measures, where the file has statistics.
func countNumbers(file *parquet.File, values []valueColumn) (count int) {
	for _, group := range file.RowGroups() {
		for _, column := range values {
			chunk, isStored := group.ColumnChunks()[column.index].(*parquet.FileColumnChunk)
			if !isStored || chunk.Type().Kind() == parquet.ByteArray {
				continue
			}
			if _, _, hasStatistics := chunk.Bounds(); hasStatistics {
				count += int(chunk.NumValues() - chunk.NullCount())
			}
		}
	}
	return count
}

// parquetLoader turns columns into rows. They wait, so that nothing is taken from a file that turns out to be damaged.
type parquetLoader struct {
	columns    []parquetColumn
	rows       rowQueue
	line, text int
}

func (l *parquetLoader) load(group parquet.RowGroup) error {
	cursors := make([]*parquetCursor, len(l.columns))
	for i, chunk := range group.ColumnChunks() {
		if !l.columns[i].isSkipped {
			cursors[i] = &parquetCursor{reader: parquet.NewColumnChunkValueReader(chunk)}
			defer cursors[i].reader.Close()
		}
	}
	cells := make([]string, len(cursors))
	for range group.NumRows() {
		for i, cursor := range cursors {
			if cursor == nil {
				continue
			}
			stored, err := cursor.next()
			if err != nil {
				return fmt.Errorf("column %.40q: %w", l.columns[i].name, err)
			}
			cells[i] = ""
			if !stored.IsNull() {
				cells[i] = l.columns[i].text(stored)
			}
			l.text += len(cells[i])
		}
		if l.text > maxParquetText {
			return errLargeParquet
		}
		l.line++
		if slices.ContainsFunc(cells, isFilled) {
			l.rows.add(row{line: l.line, cells: cells})
		}
	}
	return nil
}

// parquetCursor gives a column's values one at a time. Each is good only until the next.
type parquetCursor struct {
	reader parquet.ColumnChunkValueReader
	buffer [128]parquet.Value
	left   []parquet.Value
}

func (c *parquetCursor) next() (parquet.Value, error) {
	if len(c.left) == 0 {
		count, err := c.reader.ReadValues(c.buffer[:])
		if count == 0 {
			return parquet.Value{}, err
		}
		c.left = c.buffer[:count]
	}
	next := c.left[0]
	c.left = c.left[1:]
	return next, nil
}
