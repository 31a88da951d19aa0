version: "2"

run:
  build-tags: [cluster, envtest]

linters:
  default: standard
  enable:
    - bodyclose
    - errname
    - errorlint
    - gocritic
    - modernize
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      # Deferred on locks and on files that were only read. Writers check theirs.
      exclude-functions:
        - (*os.File).Close
        - (*quoth.invalid/quoth/merkle-commit/server/internal/store.Log).Close

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - quoth.invalid/quoth
