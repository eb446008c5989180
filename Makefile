.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help test e2e operators lint api newest oldest-go precompile soak bench

# Each setting of cgo or of the race detector compiles client-go anew, so there are only two: this and RACE.
export CGO_ENABLED := 0
RACE := CGO_ENABLED=1

# One folder for the reports of all packages.
export ARTIFACTS ?= $(CURDIR)/_artifacts

# Packages outside suites/ need no cluster. Those inside run on kwok, unless they are named here.
ON_KIND := /suites/(e2e|operator|conformance/kubelet|providers/kind)(/|$$)
PACKAGES = go list -e ./...
UNIT = $(shell $(PACKAGES) | grep -v /suites/)
KWOK_SUITES = $(shell $(PACKAGES) | grep /suites/ | grep -Ev '$(ON_KIND)')
KIND_SUITES = $(shell $(PACKAGES) | grep -E '$(ON_KIND)')

# go vet is left to make lint. TESTFLAGS is for the caller, as in TESTFLAGS=-v.
TEST = go test -vet=off -count=1 -timeout=30m

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

test: ## Run the unit tests, and the suites on a real control plane (kwok), with the race detector
	@$(RACE) hack/run browser $(TEST) -race $(UNIT) $(TESTFLAGS)
	@$(RACE) hack/run kwok,browser $(TEST) -race -p=1 $(KWOK_SUITES) $(TESTFLAGS)

e2e: ## Run the suites that need real nodes (kind)
	@hack/run kind $(TEST) -p=1 $(KIND_SUITES) $(TESTFLAGS)

operators: ## Check the verdict on the real LeaderWorkerSet operator (kind)
	@go mod download -C suites/operators
	@cd suites/operators && ../../hack/run kind $(TEST) . $(TESTFLAGS)

lint: ## Check format, vet, linters, scripts, workflow, go.mod and the exported API
	@hack/run lint hack/lint

api: ## Rewrite api.txt from the exported API
	go run ./hack/api -write api.txt

newest: ## Run the unit tests with the newest k8s.io modules
	@hack/run browser hack/with-newest-modules $(TEST) $(UNIT) $(TESTFLAGS)

oldest-go: ## Run the unit tests with the oldest Go that go.mod allows
	@hack/run browser,oldest-go $(TEST) $(UNIT) $(TESTFLAGS)

precompile: ## Compile what operators, newest and oldest-go need, so that they are quick
	@go list -C suites/operators -export -deps -test . tool >/dev/null
	@hack/run oldest-go go build ./...
	@hack/with-newest-modules go build ./...

soak: ## Check the verdicts of 1,000 random steps and faults on kwok
	ALLPODS_SOAK_STEPS=1000 hack/run kwok $(TEST) -timeout=3h -v ./suites/faults $(TESTFLAGS)

bench: ## Measure allpods and its peers on kwok and kind
	cd suites/bench && go mod download && ../../hack/run kwok,kind go run . $(BENCHFLAGS)
