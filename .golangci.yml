version: "2"

run:
  build-tags: [browser, dist, long]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - comments # a comment gives a contract or a reason; a name that says it all needs none
      - std-error-handling # Close, Flush, printing and os.Remove

formatters:
  enable:
    - gofmt
