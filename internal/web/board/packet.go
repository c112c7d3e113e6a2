package board

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"strings"
	"sync"
	"time"
)

// slowestWrite is how long a screen may take to accept what it is sent before it is dropped.
const slowestWrite = 20 * time.Second

// packet is part of a response, compressed once for any number of them. It ends on a byte and refers
// to nothing before it, so packets can follow one another in any order. A gzip.Writer for each
// screen would do the same work for each, and hold most of a megabyte.
type packet struct{ plain, deflated []byte }

var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.DefaultCompression) // fails only for an unknown level
	return compressor
}}

func pack[Text string | []byte](text Text) *packet {
	plain := []byte(text)
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	var deflated bytes.Buffer
	compressor.Reset(&deflated)
	// A buffer takes every write.
	_, _ = compressor.Write(plain)
	_ = compressor.Flush()
	return &packet{plain: plain, deflated: deflated.Bytes()}
}

// What RFC 1952 puts before the blocks, and the empty block that RFC 1951 marks as the last.
var (
	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}
	lastBlock  = []byte{3, 0}
)

// body is a response made of packets, in gzip if the client takes that.
type body struct {
	w              http.ResponseWriter
	gzipped        bool
	checksum, size uint32
}

func newBody(w http.ResponseWriter, r *http.Request) *body {
	b := &body{w: w, gzipped: strings.Contains(r.Header.Get("Accept-Encoding"), "gzip")}
	w.Header().Set("Vary", "Accept-Encoding")
	if b.gzipped {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(gzipHeader) // send will fail too
	}
	return b
}

func (b *body) send(packets ...*packet) error {
	connection := http.NewResponseController(b.w)
	_ = connection.SetWriteDeadline(time.Now().Add(slowestWrite)) // a writer that has none cannot block
	for _, p := range packets {
		data := p.plain
		if b.gzipped {
			data = p.deflated
			b.checksum = crc32.Update(b.checksum, crc32.IEEETable, p.plain)
			b.size += uint32(len(p.plain)) //nolint:gosec // gzip keeps only the low 32 bits.
		}
		if _, err := b.w.Write(data); err != nil {
			return err
		}
	}
	return connection.Flush()
}

func (b *body) close() {
	if !b.gzipped {
		return
	}
	trailer := bytes.Clone(lastBlock)
	trailer = binary.LittleEndian.AppendUint32(trailer, b.checksum)
	trailer = binary.LittleEndian.AppendUint32(trailer, b.size)
	_, _ = b.w.Write(trailer) //nolint:gosec // It holds no text. An error means that the browser has gone.
}
