#!/usr/bin/env bash
# Checks the deployment files without starting them. Needs docker-compose, helm and prometheus.
set -euo pipefail
cd "$(dirname "$0")"

for required in $(grep -o '{[A-Z_]*:?' compose.yaml | tr -d '{:?'); do
  export "$required=placeholder"
done
docker-compose --file compose.yaml config --quiet
helm lint --strict helm/vigil
helm template vigil helm/vigil --set mllp.enabled=true,filesSecret=tls,settings.KAFKA=kafka:9092,policy.time_zone=UTC \
  --set 'deployments.search.role=consumers,deployments.search.replicas=1,deployments.search.groups={es-indexer}' |
  grep -e '--groups=es-indexer' >/dev/null

# conda-forge's Prometheus comes without promtool, so the server itself loads the rules, with nothing to scrape.
scratch=$(mktemp -d)
echo "rule_files: [$PWD/prometheus/alerts.yml]" >"$scratch/config.yml"
prometheus --config.file "$scratch/config.yml" --storage.tsdb.path "$scratch/data" --web.listen-address 127.0.0.1:0 2>"$scratch/log" &
server=$!
trap 'kill $server 2>/dev/null || true; wait; rm -r "$scratch"' EXIT
until grep -q 'Server is ready' "$scratch/log"; do
  kill -0 $server 2>/dev/null || { cat "$scratch/log"; exit 1; }
  sleep 0.1
done
