package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/policy"
)

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{"defaults": "", "own": "time_zone: Europe/London"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := policy.Parse(text)
				require.NoError(b, err)
			}
		})
	}
}
