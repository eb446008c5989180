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
          files: ["${base-path}/framework/workload/**", "${base-path}/internal/health/**", "${base-path}/internal/verdict/**", "!$test"]
          allow: [github.com/allpods/allpods/framework/workload]
          deny:
            - {pkg: k8s.io/client-go, desc: the verdict has no client}
            - {pkg: github.com/allpods/allpods/framework, desc: "data flows from the verdict, not into it"}
            - {pkg: github.com/allpods/allpods/internal/conn, desc: the verdict has no client}
            - {pkg: context, desc: the verdict never waits}
        # Each internal package imports only those before it, and of the public ones only workload.
        internal-below-public:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          allow: [github.com/allpods/allpods/framework/workload]
          deny:
            - {pkg: github.com/allpods/allpods/framework, desc: public packages are facades over internal ones}
            - {pkg: github.com/allpods/allpods/matchers, desc: public packages are facades over internal ones}
            - {pkg: github.com/allpods/allpods/internal/current, desc: the default cluster and the running node are handed down}
        only-matchers-checker-and-framework-read-the-defaults:
          list-mode: lax
          files: ["${base-path}/framework/*/**", "!${base-path}/framework/checker/**", "!${base-path}/framework/kube/**", "!$test"]
          deny:
            - {pkg: github.com/allpods/allpods/internal/current, desc: "kube sets the default cluster, and only matchers, checker and framework read it"}
        layer-text:
          list-mode: lax
          files: ["${base-path}/internal/text/**", "!$test"]
          deny: &later [{pkg: github.com/allpods/allpods/internal, desc: "it comes later in the order of docs/architecture.md"}]
        layer-host:
          list-mode: lax
          files: ["${base-path}/internal/host/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
          deny: *later
        layer-health:
          list-mode: lax
          files: ["${base-path}/internal/health/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
          deny: *later
        layer-verdict:
          list-mode: lax
          files: ["${base-path}/internal/verdict/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
          deny: *later
        layer-conn:
          list-mode: lax
          files: ["${base-path}/internal/conn/**", "!$test"]
          allow: [github.com/allpods/allpods/internal/text, github.com/allpods/allpods/internal/host]
          deny: *later
        layer-manifest:
          list-mode: lax
          files: ["${base-path}/internal/manifest/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
          deny: *later
        layer-podcache:
          list-mode: lax
          files: ["${base-path}/internal/podcache/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
          deny: *later
        layer-podlog:
          list-mode: lax
          files: ["${base-path}/internal/podlog/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
          deny: *later
        layer-diagnosis:
          list-mode: lax
          files: ["${base-path}/internal/diagnosis/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
            - github.com/allpods/allpods/internal/podlog
          deny: *later
        layer-wait:
          list-mode: lax
          files: ["${base-path}/internal/wait/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
            - github.com/allpods/allpods/internal/podlog
            - github.com/allpods/allpods/internal/diagnosis
          deny: *later
        layer-tracker:
          list-mode: lax
          files: ["${base-path}/internal/tracker/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
            - github.com/allpods/allpods/internal/podlog
            - github.com/allpods/allpods/internal/diagnosis
            - github.com/allpods/allpods/internal/wait
          deny: *later
        layer-current:
          list-mode: lax
          files: ["${base-path}/internal/current/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
            - github.com/allpods/allpods/internal/podlog
            - github.com/allpods/allpods/internal/diagnosis
            - github.com/allpods/allpods/internal/wait
            - github.com/allpods/allpods/internal/tracker
          deny: *later
        layer-evidence:
          list-mode: lax
          files: ["${base-path}/internal/evidence/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
            - github.com/allpods/allpods/internal/podlog
            - github.com/allpods/allpods/internal/diagnosis
            - github.com/allpods/allpods/internal/wait
            - github.com/allpods/allpods/internal/tracker
          deny: *later
        layer-junit:
          list-mode: lax
          files: ["${base-path}/internal/junit/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
            - github.com/allpods/allpods/internal/podlog
            - github.com/allpods/allpods/internal/diagnosis
            - github.com/allpods/allpods/internal/wait
            - github.com/allpods/allpods/internal/tracker
            - github.com/allpods/allpods/internal/evidence
          deny: *later
        layer-lifecycle:
          list-mode: lax
          files: ["${base-path}/internal/lifecycle/**", "!$test"]
          allow:
            - github.com/allpods/allpods/internal/text
            - github.com/allpods/allpods/internal/host
            - github.com/allpods/allpods/internal/health
            - github.com/allpods/allpods/internal/verdict
            - github.com/allpods/allpods/internal/conn
            - github.com/allpods/allpods/internal/manifest
            - github.com/allpods/allpods/internal/podcache
            - github.com/allpods/allpods/internal/podlog
            - github.com/allpods/allpods/internal/diagnosis
            - github.com/allpods/allpods/internal/wait
            - github.com/allpods/allpods/internal/tracker
            - github.com/allpods/allpods/internal/evidence
            - github.com/allpods/allpods/internal/junit
          deny: *later
        suites-on-the-public-api:
          list-mode: lax
          files: ["${base-path}/suites/**"]
          deny:
            - {pkg: github.com/allpods/allpods/internal, desc: suites use only what users can}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
