package hl7

import (
	"bytes"
	"regexp"
	"strings"
)

// opener matches the start of a message, or of the envelope around a batch.
var opener = regexp.MustCompile(`^\x{feff}?(?:(?:MSH|FHS|BHS)[[:punct:]]{3}|[BF]TS(?:[[:punct:]]|[ \t]*(?:[\r\n]|$)))`)

// Split cuts a file into its messages, with or without MLLP framing, and the segments of any envelope.
// Text before the first message is returned as one, which Decode refuses.
func Split(file []byte) (pieces [][]byte) {
	start := 0
	for _, end := range append(boundaries(file), len(file)) {
		piece := bytes.Trim(file[start:end], "\x0b\x1c\x1a\r\n \t")
		start = end
		if len(trim(piece)) > 0 {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// segmentAfterFeed matches a line feed before a segment that the messages which Vigil reads may have.
var segmentAfterFeed = regexp.MustCompile(`[\r\n]*\n[ \t]*(` + strings.Join(strings.Fields(`SFT UAC EVN PID PD1 ARV ROL PRT NK1 MRG PV1 PV2 DB1 AL1 IAM DG1 DRG PR1
	GT1 IN[123] ACC UB[12] PDA ORC OBR OBX NTE TQ[12] CTD CTI FT1 SPM SAC INV TCD SID RX[ACDEGOR] DSC Z[A-Z0-9]{2}`), "|") + `)([[:punct:]])`)

// MendLineEnds is for a message from a file that was saved with several kinds of line end.
// A bare line feed among carriage returns is text, unless a segment starts after it.
func MendLineEnds(message []byte) []byte {
	const separatorPlace = len("MSH")
	text := trim(message) // the message keeps its byte-order mark, which names its character set
	hasBareFeed := bytes.Count(message, []byte("\n")) > bytes.Count(message, []byte("\r\n"))
	if !hasBareFeed || !bytes.Contains(message, []byte("\r")) || len(text) <= separatorPlace || len(message) > MaxMessage {
		return message
	}
	return segmentAfterFeed.ReplaceAllFunc(message, func(start []byte) []byte {
		if start[len(start)-1] != text[separatorPlace] {
			return start
		}
		return append([]byte("\r"), bytes.TrimSpace(start)...)
	})
}

// CutUnfinished parts the start of a file into what Split can take, and the last message, which may go on.
// One that is already far too long is cut, so that it is refused in pieces and never held whole.
func CutUnfinished(start []byte) (finished, unfinished []byte) {
	const longestOpener = 16
	end := 0
	if places := boundaries(start); len(places) > 0 {
		end = places[len(places)-1] + 1
	}
	if len(start)-end > MaxMessage+MaxMessage/2 {
		end = len(start) - longestOpener
	}
	return start[:end], start[end:]
}

// boundaries are the places of the line ends and frames that come before an opener.
func boundaries(file []byte) (places []int) {
	for i, char := range file[:max(len(file)-1, 0)] {
		if char != '\r' && char != '\n' && char != '\x0b' {
			continue
		}
		// The first letter rules out most segments, at far less cost than the pattern.
		if strings.IndexByte("MFB\xef", file[i+1]) >= 0 && opener.Match(file[i+1:]) {
			places = append(places, i)
		}
	}
	return places
}
