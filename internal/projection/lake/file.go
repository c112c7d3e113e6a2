package lake

import (
	"bytes"
	"errors"
	"io"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
)

// file builds a Parquet file in which no row stands twice.
type file interface {
	add(rows []Row) error
	// merge adds the rows of another file of the same kind.
	merge(content []byte) error
	count() int
	// dropped counts the rows that were left out because their patient has been erased.
	dropped() int
	finish() ([]byte, error)
}

// format reads and writes the files of one table.
type format struct {
	newFile func(leftOut erased) file
	scan    func(content []byte, visit func(Row)) error
}

func formatOf[R Row]() format { return format{newFile: fileOf[R], scan: scanRows[R]} }

var formats = map[Kind]format{
	Observations: formatOf[Observation](),
	Alerts:       formatOf[Alert](),
	Encounters:   formatOf[Encounter](),
	Scores:       formatOf[Score](),
	Pages:        formatOf[Page](),
	Bundles:      formatOf[Bundle](),
}

// rowsPerGroup bounds what is held in memory before it is compressed.
const rowsPerGroup = 100_000

// pageBytes are set aside for each column of each file, however few its rows.
const pageBytes = 32 << 10

type typedFile[R Row] struct {
	content bytes.Buffer
	writer  *parquet.GenericWriter[R]
	// first holds the event of each change's first row.
	first map[change]uuid.UUID
	// others are rows of further events about one change, as when a restored database gives out a number again.
	others  map[identity]struct{}
	leftOut erased
	drops   int
}

func fileOf[R Row](leftOut erased) file {
	f := &typedFile[R]{first: map[change]uuid.UUID{}, others: map[identity]struct{}{}, leftOut: leftOut}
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

func (f *typedFile[R]) merge(content []byte) error { return readRows(content, f.write) }

func (f *typedFile[R]) write(rows []R) error {
	fresh := rows[:0]
	for _, row := range rows {
		if f.leftOut[row.about()] {
			f.drops++
			continue
		}
		if f.admit(row.identity(), row.change()) {
			fresh = append(fresh, row)
		}
	}
	_, err := f.writer.Write(fresh)
	return err
}

// admit reports whether a row is new to the file. A rebuilt row and an event's own are copies of each other.
func (f *typedFile[R]) admit(row identity, says change) bool {
	first, known := f.first[says]
	if !known {
		f.first[says] = row.event
		return true
	}
	_, repeated := f.others[row]
	if repeated || first == row.event || first.Version() == rebuiltVersion || row.event.Version() == rebuiltVersion {
		return false
	}
	f.others[row] = struct{}{}
	return true
}

func (f *typedFile[R]) count() int { return len(f.first) + len(f.others) }

func (f *typedFile[R]) dropped() int { return f.drops }

func (f *typedFile[R]) finish() ([]byte, error) {
	// An object's version is a hash of its content. A compaction that read the erased rows earlier must find it changed.
	if f.drops > 0 {
		f.writer.SetKeyValueMetadata("vigil.rewrite", uuid.NewString())
	}
	err := f.writer.Close()
	return f.content.Bytes(), err
}

// readRows hands over a file's rows, some at a time.
func readRows[R Row](content []byte, take func([]R) error) error {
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
			return take(rows[:read])
		}
		if err != nil {
			return err
		}
		if err := take(rows[:read]); err != nil {
			return err
		}
	}
}

func scanRows[R Row](content []byte, visit func(Row)) error {
	return readRows(content, func(rows []R) error {
		for _, row := range rows {
			visit(row)
		}
		return nil
	})
}
