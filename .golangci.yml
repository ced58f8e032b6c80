version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        services-meet-on-the-bus:
          files: ["**/services/**"]
          deny:
            - pkg: github.com/bailey-runtime/bailey/client
              desc: a service is not a client
        only-checker-imports-checker:
          files: ["**/services/**", "**/client/**", "**/schemas/**", "!**/services/checker/**"]
          deny:
            - pkg: github.com/bailey-runtime/bailey/services/checker
              desc: services meet on the bus
        only-resolver-imports-resolver:
          files: ["**/services/**", "**/client/**", "**/schemas/**", "!**/services/resolver/**"]
          deny:
            - pkg: github.com/bailey-runtime/bailey/services/resolver
              desc: services meet on the bus
        only-perimeter-imports-perimeter:
          files: ["**/services/**", "**/client/**", "**/schemas/**", "!**/services/perimeter/**"]
          deny:
            - pkg: github.com/bailey-runtime/bailey/services/perimeter
              desc: services meet on the bus
        only-supervisor-imports-supervisor:
          files: ["**/services/**", "**/client/**", "**/schemas/**", "!**/services/supervisor/**"]
          deny:
            - pkg: github.com/bailey-runtime/bailey/services/supervisor
              desc: services meet on the bus
        only-auditor-imports-auditor:
          files: ["**/services/**", "**/client/**", "**/schemas/**", "!**/services/auditor/**"]
          deny:
            - pkg: github.com/bailey-runtime/bailey/services/auditor
              desc: services meet on the bus
        schemas-do-no-io:
          files: ["**/schemas/**", "!$test"]
          deny:
            - pkg: github.com/nats-io
              desc: the contract does no I/O
            - pkg: os
              desc: the contract does no I/O
            - pkg: net/http
              desc: the contract does no I/O
        guest-has-no-bus:
          files: ["**/cmd/bailey-guest/**", "**/internal/wire/**", "**/internal/tree/**"]
          deny:
            - pkg: github.com/nats-io
              desc: nothing inside a box talks to the bus
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
