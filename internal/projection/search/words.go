package search

import (
	"strings"
	"unicode"

	"github.com/mozillazg/go-unidecode"
)

// A part of a word is found if it is shortestPart to longestPart letters long; the start of one, however short.
const shortestPart, longestPart = 3, 30

// wordsOf splits text into words, in small letters. An apostrophe joins, and other punctuation divides.
// Latin letters lose their accents, and other scripts stay as they are.
func wordsOf(text string) []string {
	var folded strings.Builder
	for _, r := range text {
		isAccent := r >= '\u0300' && r <= '\u036f'
		switch {
		case isAccent || strings.ContainsRune("'’ʼ", r):
		case r > unicode.MaxASCII && (unicode.Is(unicode.Latin, r) || isWideDigit(r)):
			folded.WriteString(plainLetters(r))
		default:
			folded.WriteRune(r)
		}
	}
	return strings.FieldsFunc(strings.ToLower(folded.String()), func(r rune) bool { return !isInWord(r) })
}

func isInWord(r rune) bool { return unicode.In(r, unicode.L, unicode.M, unicode.N) }

func isWideDigit(r rune) bool { return r >= '０' && r <= '９' }

// plainLetters keeps a letter, such as ə, for which the library has only a sign.
func plainLetters(r rune) string {
	plain := unidecode.Unidecode(string(r))
	if plain == "" || strings.ContainsFunc(plain, func(r rune) bool { return !isInWord(r) }) {
		return string(r)
	}
	return plain
}

func folded(text string) string { return strings.Join(wordsOf(text), " ") }

// spellings are the ways in which a name or an MRN can be typed. They are made here, so that the server needs no analysis module.
type spellings struct {
	Words  []string `json:"words"`
	Starts []string `json:"starts"`
	Parts  []string `json:"parts"`
}

func spellingsOf(text string) spellings {
	var all spellings
	all.Words = append(all.Words, wordsOf(text)...)
	for _, word := range all.Words {
		letters := []rune(word)
		for from := range letters {
			for to := from + 1; to <= min(len(letters), from+longestPart); to++ {
				piece := string(letters[from:to])
				if from == 0 {
					all.Starts = append(all.Starts, piece)
				} else if to-from >= shortestPart {
					all.Parts = append(all.Parts, piece)
				}
			}
		}
	}
	return all
}
