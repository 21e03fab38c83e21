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
    - depguard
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
    # A package imports only from the layers below its own (docs/architecture.md).
    # Each rule lists what of kfrt its layer may import. Tests may import anything.
    depguard:
      rules:
        foundations:
          list-mode: lax
          files: ["**/status/*.go", "**/tfpb/*.go", "**/internal/simd/*.go", "!$test"]
          allow:
            - github.com/kfrt/kfrt/internal/simd
            - github.com/kfrt/kfrt/status
          deny: &upward
            - pkg: github.com/kfrt/kfrt
              desc: a package imports only from the layers below its own
        values:
          list-mode: lax
          files: ["**/async/*.go", "**/tensor/*.go", "!$test"]
          allow:
            - github.com/kfrt/kfrt/internal/
            - github.com/kfrt/kfrt/status
            - github.com/kfrt/kfrt/tfpb
          deny: *upward
        context:
          list-mode: lax
          files: ["**/opmeta/*.go", "**/hostctx/*.go", "!$test"]
          allow:
            - github.com/kfrt/kfrt/async
            - github.com/kfrt/kfrt/internal/
            - github.com/kfrt/kfrt/status
            - github.com/kfrt/kfrt/tensor
            - github.com/kfrt/kfrt/tfpb
          deny: *upward
        interfaces:
          list-mode: lax
          files: ["**/graph/*.go", "**/fallback/*.go", "!$test"]
          allow:
            - github.com/kfrt/kfrt/async
            - github.com/kfrt/kfrt/hostctx
            - github.com/kfrt/kfrt/internal/
            - github.com/kfrt/kfrt/opmeta
            - github.com/kfrt/kfrt/status
            - github.com/kfrt/kfrt/tensor
            - github.com/kfrt/kfrt/tfpb
          deny: *upward
        machinery:
          list-mode: lax
          files: ["**/passes/*.go", "**/executor/*.go", "**/savedmodel/*.go", "!$test"]
          deny:
            - {pkg: github.com/kfrt/kfrt$, desc: the root package is a layer above}
            - {pkg: github.com/kfrt/kfrt/engine, desc: the engine is a layer above}
            - {pkg: github.com/kfrt/kfrt/executor$, desc: packages of one layer do not import each other}
            - {pkg: github.com/kfrt/kfrt/kernels, desc: kernels are reached through the registry}
            - {pkg: github.com/kfrt/kfrt/passes$, desc: packages of one layer do not import each other}
            - {pkg: github.com/kfrt/kfrt/savedmodel$, desc: packages of one layer do not import each other}
        kernels:
          list-mode: lax
          files: ["**/kernels/**", "!$test"]
          deny:
            - {pkg: github.com/kfrt/kfrt$, desc: the root package is a layer above}
            - {pkg: github.com/kfrt/kfrt/engine, desc: the engine is a layer above}
            - {pkg: github.com/kfrt/kfrt/executor, desc: packages of one layer do not import each other}
            - {pkg: github.com/kfrt/kfrt/passes, desc: packages of one layer do not import each other}
            - {pkg: github.com/kfrt/kfrt/savedmodel, desc: packages of one layer do not import each other}
        engine:
          list-mode: lax
          files: ["**/engine/*.go", "!$test"]
          deny:
            - {pkg: github.com/kfrt/kfrt$, desc: the root package is a layer above}
            - {pkg: github.com/kfrt/kfrt/kernels, desc: a host chooses which op families to link}
        hosts:
          list-mode: lax
          files: ["**/cmd/kfrt/*.go", "**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/kfrt/kfrt/internal, desc: the command and the examples use only the exported API}
  exclusions:
    presets: [std-error-handling]
