version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - syscall.Close
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: \.Skip(f|Now)?$
          msg: a sandbox test must not skip under CI; use testkit.NoMode, Lacks or NotApplicable
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true # some hold on one system only
    staticcheck:
      checks:
        - all
        - -ST1005 # messages are whole sentences, for a model to read
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: (sandbox|internal/confine)/.*_test\.go
    presets:
      - std-error-handling # closing what was only read, and printing
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - example.com/loomtools
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
