version: "3"

tasks:
  dev:
    desc: Run Vigil and its servers, with a simulated ward
    cmd: go run ./cmd/vigil dev {{.CLI_ARGS}}

  test:
    desc: Run every test, on real servers
    cmd: go test ./...

  test:kafka:
    desc: Run the whole-system tests on Apache Kafka (needs Java 17 and Maven)
    env: {VIGIL_TEST_KAFKA: apache}
    cmd: go test -count=1 ./cmd/vigil/scenarios ./relay ./internal/consume

  lint:
    desc: Run go vet and golangci-lint
    cmds:
      - go vet ./...
      - golangci-lint run ./...

  generate:
    desc: Regenerate the Go code for the SQL queries
    cmd: go generate ./...

  ci:
    desc: Run everything that CI runs
    cmd: bash .ci/run

  chaos:
    desc: Run two of each role on Apache Kafka through seeded faults, and check every promise (about half an hour)
    env:
      VIGIL_TEST_KAFKA: apache
      VIGIL_CHAOS_SEEDS: '{{.SEEDS | default "1 2 3 4 5 6 7 8 9 10 11 12"}}'
      VIGIL_CHAOS_OUTAGE: '{{.OUTAGE | default "30s"}}'
    cmd: go test -count=1 -timeout 2h -v ./cmd/vigil/chaos
