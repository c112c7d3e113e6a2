package hl7

import (
	"bufio"
	"io"
	"slices"
)

const (
	startBlock = 0x0b
	endBlock   = 0x1c
)

// Fault is a way in which a sender broke MLLP framing.
type Fault string

// The faults.
const (
	StrayBytes   Fault = "stray_bytes"
	DoubledStart Fault = "doubled_start"
	WrongEnd     Fault = "wrong_end"
	CutShort     Fault = "cut_short"
	Oversized    Fault = "oversized"
)

// Frame is a whole message if it has no Fault. With one, Data is whatever part of a message arrived.
type Frame struct {
	Data  []byte
	Fault Fault
}

// Framer finds MLLP frames in a stream, however its reads fall.
type Framer struct {
	// Started, if set, is called as each frame begins, so that a deadline can be set for its end.
	Started func()

	in *bufio.Reader
	// err ends the stream, once the frame that it broke has been returned.
	err error
	// strays counts the bytes outside any frame since the last one began.
	strays int
}

// NewFramer reads from a stream.
func NewFramer(stream io.Reader) *Framer { return &Framer{in: bufio.NewReaderSize(stream, 32<<10)} }

// Next returns the next frame or fault. After Oversized the stream is at its end: no frame can be trusted to follow.
func (f *Framer) Next() (Frame, error) {
	stray := false
	for f.err == nil {
		if stray && f.in.Buffered() == 0 {
			return Frame{Fault: StrayBytes}, nil
		}
		var next byte
		next, f.err = f.in.ReadByte()
		switch {
		case f.err != nil, next == '\r', next == '\n':
		case next != startBlock && f.strays == MaxMessage:
			f.err = io.EOF
			return Frame{Fault: Oversized}, nil
		case next != startBlock:
			stray = true
			f.strays++
		case stray:
			return Frame{Fault: StrayBytes}, f.in.UnreadByte()
		default:
			f.strays = 0
			if f.Started != nil {
				f.Started()
			}
			return f.collect()
		}
	}
	return Frame{}, f.err
}

func (f *Framer) collect() (Frame, error) {
	var data []byte
	ending := false
	for {
		var next byte
		next, f.err = f.in.ReadByte()
		switch {
		case f.err != nil:
			return Frame{data, CutShort}, nil //nolint:nilerr // What came is kept; the next call gives the error.
		case ending && next == '\r':
			return Frame{Data: data}, nil
		case ending:
			return Frame{data, WrongEnd}, f.in.UnreadByte()
		case next == endBlock:
			ending = true
		case next == startBlock && len(data) == 0:
			return Frame{Fault: DoubledStart}, f.in.UnreadByte()
		case next == startBlock:
			return Frame{data, CutShort}, f.in.UnreadByte()
		case len(data) == MaxMessage:
			f.err = io.EOF
			return Frame{data, Oversized}, nil
		default:
			data = append(data, next)
		}
	}
}

// Framed wraps a message for one write, since some senders read only once.
func Framed(message []byte) []byte {
	return slices.Concat([]byte{startBlock}, message, []byte{endBlock, '\r'})
}
