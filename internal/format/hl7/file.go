package hl7

import (
	"bytes"
	"regexp"
)

// boundary matches the start of a message, or of the envelope around a batch, with any framing before it.
var boundary = regexp.MustCompile(`(?:^|[\r\n\x0b])\x{feff}?(?:(?:MSH|FHS|BHS)[[:punct:]]{3}|[BF]TS(?:[[:punct:]]|\s*$))`)

// Split cuts a file into its messages, with or without MLLP framing or batch
// headers. Text before the first message is returned as one, which Decode refuses.
func Split(file []byte) (messages [][]byte) {
	start := 0
	for _, found := range append(boundary.FindAllIndex(file, -1), []int{len(file)}) {
		piece := bytes.Trim(file[start:found[0]], "\x0b\x1c\x1a\r\n \t")
		start = found[0]
		switch text := trim(piece); string(text[:min(len(text), 3)]) {
		case "", "FHS", "BHS", "BTS", "FTS":
		default:
			messages = append(messages, piece)
		}
	}
	return messages
}
