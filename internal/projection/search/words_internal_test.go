package search

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The names are made up.
func TestWordsLoseAccentsAndCaseButKeepTheirScript(t *testing.T) {
	for text, want := range map[string]string{
		"José Müller-Lindqvist": "jose muller lindqvist", "Mu\u0308ller": "muller", "O’Reilly, dʼArcy": "oreilly darcy",
		"Łukasz Strauß": "lukasz strauss", "Søren Æbelø Þór": "soren aebelo thor", "İlkay Işık": "ilkay isik", "Nguyễn Đức": "nguyen duc",
		"Əliyev": "əliyev", "Андрей 王小明": "андрей 王小明", "प्रिया": "प्रिया", "ＡＢ１２": "ab12", "heart_rate_high 4.5": "heart rate high 4 5",
	} {
		assert.Equal(t, want, folded(text))
	}
}
