package scoring

import "testing"

// ShortenStretches is for a test that does not run in parallel.
func ShortenStretches(t *testing.T, sets int) {
	usual := setsPerStretch
	setsPerStretch = sets
	t.Cleanup(func() { setsPerStretch = usual })
}
