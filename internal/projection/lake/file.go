package lake

import (
	"bytes"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// file builds a Parquet file in which no row stands twice.
type file interface {
	add(rows []Row) error
	// merge adds the rows of another file of the same kind.
	merge(content []byte) error
	count() int
	finish() ([]byte, error)
}

var newFile = map[Kind]func() file{Observations: fileOf[Observation], Alerts: fileOf[Alert], Encounters: fileOf[Encounter]}

// rowsPerGroup bounds what is held in memory before it is compressed.
const rowsPerGroup = 100_000

// pageBytes are set aside for each column of each file, however few its rows.
const pageBytes = 32 << 10

type typedFile[R Row] struct {
	content bytes.Buffer
	writer  *parquet.GenericWriter[R]
	seen    map[identity]struct{}
}

func fileOf[R Row]() file {
	f := &typedFile[R]{seen: map[identity]struct{}{}}
	f.writer = parquet.NewGenericWriter[R](&f.content,
		parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(rowsPerGroup), parquet.PageBufferSize(pageBytes))
	return f
}

func (f *typedFile[R]) add(rows []Row) error {
	typed := make([]R, len(rows))
	for i, row := range rows {
		typed[i] = row.(R)
	}
	return f.write(typed)
}

func (f *typedFile[R]) merge(content []byte) error {
	source, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return err
	}
	reader := parquet.NewGenericReader[R](source)
	defer reader.Close()
	for {
		rows := make([]R, 1024)
		read, err := reader.Read(rows)
		if errors.Is(err, io.EOF) {
			return f.write(rows[:read])
		}
		if err != nil {
			return err
		}
		if err := f.write(rows[:read]); err != nil {
			return err
		}
	}
}

func (f *typedFile[R]) write(rows []R) error {
	fresh := rows[:0]
	for _, row := range rows {
		if _, repeated := f.seen[row.identity()]; !repeated {
			f.seen[row.identity()] = struct{}{}
			fresh = append(fresh, row)
		}
	}
	_, err := f.writer.Write(fresh)
	return err
}

func (f *typedFile[R]) count() int { return len(f.seen) }

func (f *typedFile[R]) finish() ([]byte, error) {
	err := f.writer.Close()
	return f.content.Bytes(), err
}
