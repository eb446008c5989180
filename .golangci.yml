version: "2"

linters:
  default: none
  # go vet runs by itself, in make lint.
  enable: [depguard, errcheck, ginkgolinter, ineffassign, revive, staticcheck, unused]
  settings:
    ginkgolinter:
      forbid-focus-container: true
    staticcheck:
      dot-import-whitelist: &dot-imports
        - github.com/allpods/allpods/matchers
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
        - github.com/onsi/gomega/gstruct
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages: *dot-imports
    depguard:
      rules:
        everywhere:
          list-mode: lax
          deny:
            - {pkg: k8s.io/kubernetes, desc: it cannot be imported without replace lines}
            - {pkg: sigs.k8s.io/controller-runtime, desc: a library's dependencies are forced on its users}
            - {pkg: sigs.k8s.io/kwok, desc: "kwok's programs are run, never imported"}
        ginkgo-only-in-framework:
          list-mode: lax
          files:
            - ${base-path}/matchers/**
            - ${base-path}/framework/*/**
            - ${base-path}/internal/**
            - "!${base-path}/internal/junit/**"
            - "!$test"
          deny:
            - {pkg: github.com/onsi/ginkgo, desc: matchers and the packages below them work without Ginkgo}
            - {pkg: github.com/allpods/allpods/framework$, desc: it imports Ginkgo}
            - {pkg: github.com/allpods/allpods/internal/junit, desc: it imports Ginkgo}
        errors-not-assertions:
          list-mode: lax
          files: ["${base-path}/framework/*/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/onsi/gomega, desc: these packages return errors}
        kind-only-in-its-provider:
          list-mode: lax
          files: ["!${base-path}/framework/kind/**", "!${base-path}/suites/**", "!$test"]
          deny:
            - {pkg: sigs.k8s.io/kind, desc: only a suite that uses kind may link it}
            - {pkg: github.com/allpods/allpods/framework/kind, desc: only a suite that uses kind may link it}
        pure-verdict:
          list-mode: lax
          files: ["${base-path}/framework/workload/**", "${base-path}/internal/verdict/**", "!$test"]
          allow: [github.com/allpods/allpods/framework/workload]
          deny:
            - {pkg: k8s.io/client-go, desc: the verdict has no client}
            - {pkg: github.com/allpods/allpods/framework, desc: "data flows from the verdict, not into it"}
            - {pkg: github.com/allpods/allpods/internal/conn, desc: the verdict has no client}
            - {pkg: context, desc: the verdict never waits}
        ambient-on-the-standard-library:
          list-mode: strict
          files: ["${base-path}/internal/ambient/**", "!$test"]
          allow: [$gostd]
        suites-on-the-public-api:
          list-mode: lax
          files: ["${base-path}/suites/**"]
          deny:
            - {pkg: github.com/allpods/allpods/internal, desc: suites use only what users can}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
