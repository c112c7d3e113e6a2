// Package xlsx reads the stored values of a workbook, a row at a time. It builds no tree of any part, as
// the libraries do, since a few kilobytes of a packed workbook can stand for millions of elements.
package xlsx

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

const (
	// maxDirectory bounds the archive's list of its parts, which takes five times as much in memory.
	maxDirectory = 4 << 20
	// maxDeclared bounds each of the lists of sheets, links and styles. Excel allows 65,490 styles.
	maxDeclared = 100_000
)

// ErrNoWorkbook is for a zip archive of other things.
var ErrNoWorkbook = errors.New("the archive holds no workbook")

var errTooManyDeclared = fmt.Errorf("it is over the limit of %d sheets, links or styles", maxDeclared)

// Book is an open workbook.
type Book struct {
	Sheets []Sheet
	// From1904 says that dates count from 1904, not 1900.
	From1904 bool

	parts map[string]*zip.File
	// unread is how many more bytes may be unpacked.
	unread  uint64
	shared  sharedStrings
	formats []Format
	// cells and text count what the sheets have given.
	cells, text int
	// skimmed counts the cells that SkimNumbers has passed.
	skimmed int
}

// Sheet is one tab of a workbook.
type Sheet struct {
	Name   string
	Hidden bool

	part string
}

// Open reads what the sheets have in common. All the parts together may unpack to maxBytes.
func Open(file io.ReaderAt, size int64, maxBytes uint64) (*Book, error) {
	rationed := &rationedFile{ReaderAt: file, left: maxDirectory}
	archive, err := zip.NewReader(rationed, size)
	if err != nil {
		return nil, err
	}
	rationed.lifted = true
	b := &Book{parts: map[string]*zip.File{}, unread: maxBytes}
	for _, part := range archive.File {
		if part.UncompressedSize64 > maxBytes {
			return nil, errTooLarge
		}
		maxBytes -= part.UncompressedSize64
		b.parts[partKey(part.Name)] = part
	}
	roots, err := b.readLinks("")
	if err != nil {
		return nil, err
	}
	workbook := cmp.Or(roots.byType["officeDocument"], "xl/workbook.xml")
	if b.parts[workbook] == nil {
		return nil, ErrNoWorkbook
	}
	linked, err := b.readLinks(workbook)
	if err != nil {
		return nil, err
	}
	if err := b.readSheetList(workbook, linked); err != nil {
		return nil, err
	}
	if err := b.readFormats(cmp.Or(linked.byType["styles"], "xl/styles.xml")); err != nil {
		return nil, err
	}
	b.openSharedStrings(cmp.Or(linked.byType["sharedStrings"], "xl/sharedstrings.xml"))
	return b, nil
}

// Close lets go of the part that is still being read.
func (b *Book) Close() { b.shared.stop() }

// partKey forgives the letter case and the slashes, on which writers differ.
func partKey(name string) string {
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:])
}

// links are the parts that one part refers to.
type links struct{ byID, byType map[string]string }

func (b *Book) readLinks(from string) (links, error) {
	folder, name := path.Split(from)
	found := links{byID: map[string]string{}, byType: map[string]string{}}
	err := b.walk(folder+"_rels/"+name+".rels", func(n node) error {
		if !n.opens("Relationship") {
			return nil
		}
		target := n.attribute("Target")
		if !strings.HasPrefix(target, "/") {
			target = folder + target
		}
		target = partKey(target)
		found.byID[n.attribute("Id")] = target
		found.byType[path.Base(n.attribute("Type"))] = target
		return checkDeclared(len(found.byID) + len(found.byType))
	})
	return found, err
}

func checkDeclared(count int) error {
	if count > maxDeclared {
		return errTooManyDeclared
	}
	return nil
}

func (b *Book) readSheetList(workbook string, linked links) error {
	return b.walk(workbook, func(n node) error {
		switch {
		case n.opens("workbookPr"):
			stated := n.attribute("date1904")
			b.From1904 = b.From1904 || stated == "1" || stated == "true"
		case n.opens("sheet"):
			isShown := cmp.Or(n.attribute("state"), "visible") == "visible"
			b.Sheets = append(b.Sheets, Sheet{Name: n.attribute("name"), Hidden: !isShown, part: linked.byID[n.attribute("id")]})
		}
		return checkDeclared(len(b.Sheets))
	})
}

// rationedFile fails once too much has been read, until its limit is lifted.
type rationedFile struct {
	io.ReaderAt
	left   int
	lifted bool
}

func (f *rationedFile) ReadAt(into []byte, offset int64) (int, error) {
	f.left -= len(into)
	if f.left < 0 && !f.lifted {
		return 0, fmt.Errorf("its list of parts is over the limit of %d MiB", maxDirectory>>20)
	}
	return f.ReaderAt.ReadAt(into, offset)
}
