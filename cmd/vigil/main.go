// Command vigil watches hospital patients for deterioration.
package main

import (
	"os"

	"github.com/vigil-health/vigil/cmd/vigil/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
