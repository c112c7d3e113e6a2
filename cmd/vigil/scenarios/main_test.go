// Package scenarios_test holds the whole-system tests: real Vigil processes on real servers.
package scenarios_test

import (
	"testing"

	"github.com/vigil-health/vigil/cmd/vigil/internal/cli"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestMain(m *testing.M) { wardtest.Main(m, cli.Main) }
