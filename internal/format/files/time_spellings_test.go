package files_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFormsQuestionOutranksItsTimestamp(t *testing.T) {
	for _, question := range []string{"When were the observations taken?", "What time was this measured?", "When was the sample collected"} {
		collection := read(t, "", "mrn,Timestamp,"+question+",pulse\nSYNTHETIC-1,2026-05-01T12:00Z,2026-05-01T09:00Z,130\n")
		assert.Equal(t, []string{"SYNTHETIC-1 2026-05-01T09:00 heart_rate 130"}, readings(collection), question)
	}
}

func TestAnOffsetThatReadsTwoWaysIsRefused(t *testing.T) {
	const profile = `time: {column: offset, minutes_after: "2026-05-01T00:00:00Z"}`
	values, remarks := charted(t, profile, "mrn;offset;pulse\nSYNTHETIC-1;1,440;130\nSYNTHETIC-1;1,5;80\n")
	assert.Equal(t, []string{"heart_rate 80"}, values)
	assert.Contains(t, remarks, "1,440")
}
