package files

import (
	"errors"
	"fmt"
	"math"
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

func (c *Collection) parquetPasses(path string, raw content) (passes, error) {
	stored, err := raw.whole()
	if err != nil {
		return passes{}, err
	}
	var file *parquet.File
	err = guarded(func() (err error) {
		file, err = parquet.OpenFile(stored, stored.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	})
	if err != nil {
		return passes{}, err
	}
	columns := parquetColumns(file)
	if err := checkParquetSize(file, len(columns)); err != nil {
		return passes{}, err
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
		return passes{}, err
	}
	used := found.used()
	for _, column := range found.annotations {
		used[column.index] = true
	}
	for i := range columns {
		columns[i].isSkipped = columns[i].isSkipped || !used[i]
	}
	loader := &parquetLoader{file: file, columns: columns}
	read := func() error {
		if err := loader.load(rows); err != nil {
			return err
		}
		return c.readTable(t, found)
	}
	return passes{count: func(counted *census) error { return loader.count(counted.ofTable(found)) }, read: read}, nil
}

// guarded words the library's failures, which for some damaged files are panics.
func guarded(read func() error) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
		if err != nil && !errors.Is(err, errLargeParquet) && !isOverLimit(err) {
			err = fmt.Errorf("the Parquet file is damaged, cut short or encrypted: %w", err)
		}
	}()
	return read()
}

type parquetColumn struct {
	name string
	text func(parquet.Value) string
	// isText is true of strings, and of anything else that is stored as bytes.
	isText bool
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
			column.isText = slices.Contains([]parquet.Kind{parquet.ByteArray, parquet.FixedLenByteArray}, leaf.Node.Type().Kind())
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

// parquetLoader turns columns into rows.
type parquetLoader struct {
	file    *parquet.File
	columns []parquetColumn
	text    int
}

// count reads only the columns that can pass a limit, and writes out no number but an identifier or a code.
func (l *parquetLoader) count(counted *tableCensus) error {
	isName := make([]bool, len(l.columns))
	for _, of := range []role{patientRole, authorityRole, visitRole, measureRole, groupRole} {
		if counted.has(of) {
			isName[counted.columns[of]] = true
		}
	}
	for i := range l.columns {
		isValue := i == counted.columns[valueRole] || slices.ContainsFunc(counted.values, func(column valueColumn) bool { return column.index == i })
		if !l.columns[i].isText && !isName[i] && !isValue {
			l.columns[i].isSkipped = true
		}
	}
	anyNumber := []byte("0")
	counted.cells = make([][]byte, len(l.columns))
	return l.eachRow(func(stored []*parquet.Value) error {
		for i, value := range stored {
			switch {
			case value == nil:
				counted.cells[i] = nil
			case l.columns[i].isText:
				counted.cells[i] = value.ByteArray()
			case isName[i]:
				counted.cells[i] = append(counted.cells[i][:0], l.columns[i].text(*value)...)
			case isNaN(value):
				counted.cells[i] = nil
			default:
				counted.cells[i] = anyNumber
			}
		}
		return counted.countRow()
	})
}

func isNaN(v *parquet.Value) bool {
	kind := v.Kind()
	return kind == parquet.Double && math.IsNaN(v.Double()) || kind == parquet.Float && math.IsNaN(float64(v.Float()))
}

// load makes the rows wait, since reading a table goes over it several times.
func (l *parquetLoader) load(rows rowQueue) error {
	cells := make([]string, len(l.columns))
	line := 0
	return l.eachRow(func(stored []*parquet.Value) error {
		for i, value := range stored {
			cells[i] = ""
			if value != nil {
				cells[i] = l.columns[i].text(*value)
			}
		}
		line++
		if slices.ContainsFunc(cells, isFilled) {
			rows.add(row{line: line, cells: cells})
		}
		return nil
	})
}

// eachRow gives nil for a null, and for a column that is skipped.
func (l *parquetLoader) eachRow(visit func([]*parquet.Value) error) error {
	for _, group := range l.file.RowGroups() {
		if err := guarded(func() error { return l.eachRowOf(group, visit) }); err != nil {
			return err
		}
	}
	return nil
}

func (l *parquetLoader) eachRowOf(group parquet.RowGroup, visit func([]*parquet.Value) error) error {
	cursors := make([]*parquetCursor, len(l.columns))
	for i, chunk := range group.ColumnChunks() {
		if !l.columns[i].isSkipped {
			cursors[i] = &parquetCursor{reader: parquet.NewColumnChunkValueReader(chunk)}
			defer cursors[i].reader.Close()
		}
	}
	values := make([]*parquet.Value, len(cursors))
	for range group.NumRows() {
		for i, cursor := range cursors {
			if cursor == nil {
				continue
			}
			stored, err := cursor.next()
			if err != nil {
				return fmt.Errorf("column %.40q: %w", l.columns[i].name, err)
			}
			values[i] = stored
			if stored.IsNull() {
				values[i] = nil
			} else if l.columns[i].isText {
				l.text += len(stored.ByteArray())
			}
		}
		if l.text > maxParquetText {
			return errLargeParquet
		}
		if err := visit(values); err != nil {
			return err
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

func (c *parquetCursor) next() (*parquet.Value, error) {
	if len(c.left) == 0 {
		count, err := c.reader.ReadValues(c.buffer[:])
		if count == 0 {
			return nil, err
		}
		c.left = c.buffer[:count]
	}
	next := &c.left[0]
	c.left = c.left[1:]
	return next, nil
}
