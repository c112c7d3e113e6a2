// Package deployments holds the files that say how Vigil and its servers are run.
package deployments

import "embed"

// Local holds what the binary needs to install servers on a developer's machine.
//
//go:embed servers.yaml kafka/pom.xml
var Local embed.FS
