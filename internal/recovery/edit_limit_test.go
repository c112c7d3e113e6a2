package recovery

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnEditedValueIsCountedBeforeItIsDecoded(t *testing.T) {
	edit := RecordEdit{Value: new(`{"observations": [` + strings.Repeat("{},", 300_000) + "{}]}"), Reason: "a test"}
	assert.ErrorContains(t, edit.check(), "limit of 50000 items")
}
