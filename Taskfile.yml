version: "3"

tasks:
  dev:
    desc: Run Vigil and its servers, with a simulated ward
    cmd: go run ./cmd/vigil dev {{.CLI_ARGS}}

  test:
    desc: Run the tests, on real servers
    cmd: go test ./...

  test:long:
    desc: Run the scenarios that wait out outages or start servers of their own
    env: {VIGIL_TEST_LONG: "1"}
    cmd: go test -count=1 -run TestLong ./cmd/vigil/scenarios

  test:kafka:
    desc: Run the whole-system tests on Apache Kafka (needs Java 17 and Maven)
    env: {VIGIL_TEST_KAFKA: apache}
    cmd: go test -count=1 ./cmd/vigil/scenarios ./relay ./internal/consume

  test:elasticsearch:
    desc: Run the search tests on Elasticsearch (needs Java 17 and Maven)
    env: {VIGIL_TEST_ELASTICSEARCH: "1", VIGIL_TEST_LONG: "1"}
    cmd: go test -count=1 -run 'Search|Indexer|TestRebuildKeeps' ./cmd/vigil/scenarios

  test:upgrade:
    desc: Fill a data folder with each earlier release, and check that this build goes on from it
    env: {VIGIL_TEST_UPGRADE: "1"}
    cmd: go test -count=1 -timeout 15m -v ./cmd/vigil/upgrade

  lint:
    desc: Run go vet and golangci-lint
    cmds:
      - go vet ./...
      - golangci-lint run ./...

  generate:
    desc: Regenerate the Go code for the SQL queries, and the schema of the events
    cmd: go generate ./...

  ci:
    desc: Run everything that CI runs
    cmd: bash .ci/run

  chaos:
    desc: Run two of each role on Apache Kafka through seeded faults, and check every promise (about an hour)
    env:
      VIGIL_TEST_KAFKA: apache
      VIGIL_CHAOS_SEEDS: '{{.SEEDS | default "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30"}}'
      VIGIL_CHAOS_OUTAGE: '{{.OUTAGE | default "16s"}}'
    cmd: go test -count=1 -timeout 2h -v ./cmd/vigil/chaos

  bench:
    desc: Measure throughput and the time to a page, on Apache Kafka (about 15 minutes)
    cmd: go run ./cmd/vigil bench --apache {{.CLI_ARGS}}

  pgbouncer:
    desc: Check Vigil through a real PgBouncer (needs pgbouncer on PATH)
    env: {VIGIL_TEST_PGBOUNCER: "1"}
    cmd: go test -count=1 -run PgBouncer ./internal/platform/postgres ./cmd/vigil/scenarios

  interop:
    desc: Check HL7 v2 and FHIR with HAPI's clients and validator (needs Java 17 and Maven)
    env: {VIGIL_TEST_HAPI: "1"}
    cmd: go test -count=1 -timeout 20m -v -run TestHAPI ./cmd/vigil/scenarios

  keycloak:
    desc: Check sign-in on a real Keycloak (needs Java 17, Maven and Chromium)
    env: {VIGIL_TEST_KEYCLOAK: "1", VIGIL_TEST_BROWSER: "1"}
    cmd: go test -count=1 -timeout 20m -v -run TestKeycloak ./cmd/vigil/scenarios

  check:deployments:
    desc: Check the Compose file, the Helm chart and the Prometheus rules
    cmd: bash deployments/check.sh

  build:
    desc: Make archives for Linux and macOS in .dist
    vars:
      VERSION: {sh: git describe --tags --always --dirty}
      TARGETS: '{{.TARGETS | default "linux-amd64 linux-arm64 darwin-amd64 darwin-arm64"}}'
    cmds:
      - for: {var: TARGETS}
        cmd: |
          target={{.ITEM}}
          name=vigil-{{.VERSION}}-$target
          mkdir -p .dist/$name
          CGO_ENABLED=0 GOOS=${target%-*} GOARCH=${target#*-} go build -trimpath -o .dist/$name/vigil \
            -ldflags "-s -w -X github.com/vigil-health/vigil/cmd/vigil/internal/cli.version={{.VERSION}}" ./cmd/vigil
          cp -R LICENSE README.md docs .dist/$name
          tar -czf .dist/$name.tar.gz -C .dist $name
          rm -r .dist/$name
