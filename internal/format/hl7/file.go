package hl7

import (
	"bytes"
	"regexp"
	"strings"
)

// opener matches the start of a message, or of the envelope around a batch.
var opener = regexp.MustCompile(`^\x{feff}?(?:(?:MSH|FHS|BHS)[[:punct:]]{3}|[BF]TS(?:[[:punct:]]|\s*$))`)

// Split cuts a file into its messages, with or without MLLP framing or batch
// headers. Text before the first message is returned as one, which Decode refuses.
func Split(file []byte) (messages [][]byte) {
	start := 0
	for _, end := range append(boundaries(file), len(file)) {
		piece := bytes.Trim(file[start:end], "\x0b\x1c\x1a\r\n \t")
		start = end
		switch text := trim(piece); string(text[:min(len(text), 3)]) {
		case "", "FHS", "BHS", "BTS", "FTS":
		default:
			messages = append(messages, piece)
		}
	}
	return messages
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
