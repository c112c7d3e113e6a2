package xlsx

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"golang.org/x/net/html/charset"
)

// maxText bounds one tag, one cell and one row.
const maxText = 1 << 20

var (
	errTooLarge = errors.New("it unpacks to more than the limit")
	errTooLong  = fmt.Errorf("a row, a cell or a tag is over the limit of %d MiB", maxText>>20)
)

// node is an opening tag, a closing tag or text. It is good until the next.
type node struct {
	opened, closed string
	attributes     []xml.Attr
	text           []byte
}

func (n node) opens(name string) bool { return n.opened == name }

func (n node) closes(name string) bool { return n.closed == name }

func (n node) attribute(name string) string {
	for _, attribute := range n.attributes {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

// strikes is true of the tag that crosses out a font.
func (n node) strikes() bool {
	return n.opens("strike") && n.attribute("val") != "0" && n.attribute("val") != "false"
}

// walk visits each node of a part. A part that is missing has none.
func (b *Book) walk(name string, visit func(node) error) error {
	part := b.parts[name]
	if part == nil {
		return nil
	}
	// Many sheets can name one part.
	if part.UncompressedSize64 > b.unread {
		return errTooLarge
	}
	b.unread -= part.UncompressedSize64
	unpacked, err := part.Open()
	if err != nil {
		return err
	}
	defer unpacked.Close()
	rationed := &io.LimitedReader{R: unpacked}
	decoder := xml.NewDecoder(rationed)
	decoder.CharsetReader = charset.NewReaderLabel
	for depth := 0; ; {
		rationed.N = maxText
		token, err := decoder.RawToken() // Token would keep a stack of the open tags
		switch {
		case rationed.N == 0:
			return errTooLong
		case errors.Is(err, io.EOF) && depth == 0:
			return nil
		case errors.Is(err, io.EOF):
			return fmt.Errorf("%.100s is cut short", name)
		case err != nil:
			return err
		}
		var n node
		switch token := token.(type) {
		case xml.StartElement:
			depth++
			n = node{opened: token.Name.Local, attributes: token.Attr}
		case xml.EndElement:
			depth--
			n = node{closed: token.Name.Local}
		case xml.CharData:
			n = node{text: token}
		}
		if err := visit(n); err != nil {
			return err
		}
	}
}
