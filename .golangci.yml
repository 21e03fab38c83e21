version: "2"

run:
  timeout: 10m

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - reassign
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allow-types-before: "*testing.T,testing.TB,*testing.B"}]
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    testifylint:
      disable:
        - float-compare # Many results are exact, and a test should say so.
        - require-error
  exclusions:
    presets: [std-error-handling]
