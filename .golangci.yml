version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable: [bodyclose, containedctx, depguard, errorlint, forbidigo, gocritic, gosec, misspell, nilerr, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, crypto/rand.Read]
    forbidigo:
      # depguard sees only imports, and clinical code needs time's types. An exclusion below limits this to it.
      analyze-types: true
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: clinical code is given the time}
    gosec:
      # Running servers and reading the files that a user names is what the program is for; errcheck covers G104.
      excludes: [G104, G204, G304, G702, G703, G704]
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [normalize, normalized, normalizes, normalization, hospitalization, organization, authorization, initialize, serialize, color, center, dialog, canceled, analyzer, catalog]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        clinical-is-pure:
          files: ["**/internal/clinical/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/expr-lang/expr
            - github.com/google/uuid
            - github.com/shopspring/decimal
            - golang.org/x/text/unicode/norm
            - github.com/vigil-health/vigil/internal/clinical
            - github.com/vigil-health/vigil/internal/problem
          deny:
            - {pkg: os, desc: clinical code touches nothing outside itself}
            - {pkg: net, desc: clinical code touches nothing outside itself}
            - {pkg: database/sql, desc: clinical code has no driver}
        contracts-layer:
          files: ["**/internal/policy/**", "**/internal/events/**", "**/internal/flow/**", "**/internal/format/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/platform, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/consume, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/chart, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/monitor, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/recovery, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/intake, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/paging, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/discharge, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/reporting, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/projection, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/ops, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/outbound, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/web, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/dev, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/testkit, desc: it is in a later layer}
            - {pkg: github.com/jackc/pgx, desc: contracts and codecs have no database}
        platform-layer:
          files: ["**/internal/platform/**", "**/internal/consume/**", "**/internal/chart/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/monitor, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/recovery, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/intake, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/paging, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/discharge, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/reporting, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/projection, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/ops, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/outbound, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/web, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/dev, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/testkit, desc: it is in a later layer}
        monitoring-layer:
          files: ["**/internal/monitor/**", "**/internal/recovery/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/intake, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/paging, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/discharge, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/reporting, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/projection, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/ops, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/outbound, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/web, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/dev, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/testkit, desc: it is in a later layer}
        capabilities-layer:
          files: ["**/internal/intake/**", "**/internal/paging/**", "**/internal/discharge/**", "**/internal/reporting/**", "**/internal/projection/**", "**/internal/ops/**", "**/internal/outbound/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/web, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/dev, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/testkit, desc: it is in a later layer}
        web-layer:
          files: ["**/internal/web/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/dev, desc: it is in a later layer}
            - {pkg: github.com/vigil-health/vigil/internal/testkit, desc: it is in a later layer}
        test-kit-is-for-tests:
          files: ["$all", "!**/internal/testkit/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/testkit, desc: only tests may}
        flow-is-pure:
          files: ["**/internal/flow/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/google/uuid
            - go.temporal.io/api/common
            - go.temporal.io/sdk
            - github.com/vigil-health/vigil/internal/clinical
            - github.com/vigil-health/vigil/internal/events
        workflows-are-deterministic:
          files: ["**/workflows/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/google/uuid
            - go.temporal.io
            - github.com/vigil-health/vigil/activities
            - github.com/vigil-health/vigil/workflows
            - github.com/vigil-health/vigil/internal/clinical
            - github.com/vigil-health/vigil/internal/events
            - github.com/vigil-health/vigil/internal/flow
            - github.com/vigil-health/vigil/internal/reporting/state
        lower-layers-import-only-internal:
          files: ["**/internal/**", "**/relay/**", "**/consumers/**", "**/activities/**", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/activities, desc: only workflows and wiring may}
            - {pkg: github.com/vigil-health/vigil/consumers, desc: only wiring may}
            - {pkg: github.com/vigil-health/vigil/relay, desc: only wiring may}
            - {pkg: github.com/vigil-health/vigil/worker, desc: only wiring may}
            - {pkg: github.com/vigil-health/vigil/workflows, desc: only the worker and wiring may}
        monitoring-ignores-reporting:
          files: ["$all", "!**/cmd/**", "!**/reporting/**", "!**/reportapi/**", "!**/demofacility/**", "!**/worker/reporting.go", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/reporting, desc: live monitoring must not depend on reporting}
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gosec, forbidigo]}
      - {path-except: internal/clinical/, linters: [forbidigo]}
      # Synthetic vitals need no secure randomness.
      - {path: internal/dev/bench/, text: G404}

formatters:
  enable: [gofmt]
