version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable: [bodyclose, containedctx, depguard, errorlint, gocritic, gosec, misspell, nilerr, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, crypto/rand.Read]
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
            - github.com/google/uuid
            - github.com/shopspring/decimal
            - github.com/vigil-health/vigil/internal/clinical
            - github.com/vigil-health/vigil/internal/problem
        flow-is-pure:
          files: ["**/internal/flow/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/google/uuid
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
        lower-layers-import-only-internal:
          files: ["**/internal/**", "**/relay/**", "**/consumers/**", "**/activities/**", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/activities, desc: only workflows and wiring may}
            - {pkg: github.com/vigil-health/vigil/consumers, desc: only wiring may}
            - {pkg: github.com/vigil-health/vigil/relay, desc: only wiring may}
            - {pkg: github.com/vigil-health/vigil/worker, desc: only wiring may}
            - {pkg: github.com/vigil-health/vigil/workflows, desc: only the worker and wiring may}
        monitoring-ignores-reporting:
          files: ["$all", "!**/cmd/**", "!**/reporting/**", "!**/worker/reporting.go", "!$test"]
          deny:
            - {pkg: github.com/vigil-health/vigil/internal/reporting, desc: live monitoring must not depend on reporting}
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gosec]}
      # Synthetic vitals need no secure randomness.
      - {path: internal/dev/bench/, text: G404}

formatters:
  enable: [gofmt]
