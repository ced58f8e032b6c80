PREFIX  ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
ARCH    ?= $(shell go env GOARCH)
DISTDIR ?= dist

MODULE  := github.com/bailey-runtime/bailey
DIST    := bailey-$(VERSION)-linux-$(ARCH)
BUILD   := CGO_ENABLED=0 GOWORK=off GOOS=linux GOARCH=$(ARCH) go build -trimpath \
	-ldflags '-s -w -X $(MODULE)/internal/version.stamped=$(VERSION)'
LINTER  := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
GOLINT  ?= $(or $(shell command -v golangci-lint),go run $(LINTER))

.PHONY: build test test-packages test-e2e test-chaos test-kvm lint bench bench-speed bench-fleet bench-verify install dist clean

build:
	$(BUILD) -o bin/ ./cmd/bailey ./cmd/bailey-guest

# Side by side, because each spends much of its time waiting.
test: build
	$(MAKE) --no-print-directory --jobs=2 --keep-going test-packages test-e2e

# Both drive programs that are built apart, which Go's test cache cannot see.
test-packages:
	GOWORK=off go test -count=1 -timeout 20m ./...

test-e2e:
	cd e2e && go test -count=1 -timeout 20m ./...

SEED ?= 1
test-chaos: build
	cd e2e && BAILEY_TEST_RUNS=200 BAILEY_TEST_SEED=$(SEED) go test -count=1 -v -run TheFleetSurvives .

# TESTFLAGS go to the test binary, as in TESTFLAGS='-test.v -test.run=Freeze'.
test-kvm:
	scripts/test-kvm $(foreach flag,$(value TESTFLAGS),'$(flag)')

lint:
	go vet ./... ./e2e/...
	$(GOLINT) run ./... ./e2e/...

bench: bench-speed bench-fleet bench-verify

# The table and the plot are made even if a target is missed.
BENCH ?= .
bench-speed: build
	: > bin/figures.jsonl
	cd e2e && BAILEY_FIGURES=$(CURDIR)/bin/figures.jsonl go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h .; \
		status=$$?; go run ./internal/plot ../bin/speed.svg < ../bin/figures.jsonl && exit $$status

bench-fleet:
	GOWORK=off go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./bench
	GOWORK=off go test -run '^$$' -bench . ./services/resolver

bench-verify: build
	BAILEY_BIN=$(CURDIR)/bin GOWORK=off go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./internal/witness
	GOWORK=off go test -run '^$$' -bench Report -benchtime 1x ./client

install: build
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin bin/bailey bin/bailey-guest

dist:
	rm -rf $(DISTDIR)/$(DIST)
	$(BUILD) -o $(DISTDIR)/$(DIST)/ ./cmd/bailey ./cmd/bailey-guest
	cp -R README.md LICENSE docs deploy $(DISTDIR)/$(DIST)/
	rm $(DISTDIR)/$(DIST)/deploy/*_test.go
	mkdir $(DISTDIR)/$(DIST)/schemas
	cp -R schemas/asyncapi.yaml schemas/json $(DISTDIR)/$(DIST)/schemas/
	tar -C $(DISTDIR) --owner=0 --group=0 --mode=a+rX,go-w -czf $(DISTDIR)/$(DIST).tar.gz $(DIST)
	rm -rf $(DISTDIR)/$(DIST)

clean:
	rm -rf bin dist
