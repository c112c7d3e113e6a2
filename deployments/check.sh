#!/usr/bin/env bash
# Checks the deployment files without starting them. Needs docker-compose, helm, promtool and Go.
set -euo pipefail
cd "$(dirname "$0")"

helm lint --strict helm/vigil
promtool check config prometheus/prometheus.yml
promtool test rules prometheus/alerts_test.yml
# These give what Compose and Helm render to Vigil's own parsers.
VIGIL_TEST_DEPLOYMENTS=1 go test -count=1 -run 'TestCompose|TestHelm|TestTheImage' ../cmd/vigil/internal/cli
