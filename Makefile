SHELL := bash
export PATH := $(PATH):$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/warrener/bin

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
STAMP := -X github.com/warrener/warrener/protocol.Version=$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
PACKAGES ?= ./...
RACE ?= -race
WITH_SERVERS := deploy/local/with-servers

# What the integration tests run besides RabbitMQ and Redis.
TEST_PROGRAMS := chromium curl jq node npm \
	python3-pika python3-celery python3-msgpack \
	php-cli php-amqp php-symfony-amqp-messenger php-symfony-serializer php-symfony-property-access \
	php-symfony-event-dispatcher php-symfony-dependency-injection \
	prometheus promtool kustomize docker-compose systemd-analyze
NODE_MODULES := $(patsubst %/package-lock.json,%/node_modules,$(wildcard examples/package-lock.json examples/*/package-lock.json integration/testdata/*/package-lock.json))

.PHONY: build install demo dev test test-integration test-tools lint bench chaos docs dist help

build: ## Build bin/warrener
	go build -ldflags '$(STAMP)' -o bin/warrener ./cmd/warrener

install: ## Install warrener in Go's bin directory
	go install -ldflags '$(STAMP)' ./cmd/warrener

demo: build ## Work a dead-letter queue on a private broker, then clean up
	@echo 'Starting a private RabbitMQ ...'
	@$(WITH_SERVERS) deploy/local/with-agent bin/warrener deploy/local/demo

dev: build ## Run a private broker and an agent to play with, until Ctrl-C
	@echo 'Starting a private RabbitMQ ...'
	@$(WITH_SERVERS) deploy/local/with-agent bin/warrener deploy/local/dev

test: ## Test on private servers; takes RABBITMQ=4.2.5 or debian, PACKAGES and ARGS
	$(WITH_SERVERS) go test $(RACE) -count=1 -p=4 -parallel=8 $(ARGS) $(PACKAGES)

test-integration: test-tools ## Test with a browser, frameworks, the examples and deployment tools; takes RABBITMQ and ARGS
	$(WITH_SERVERS) go test -C integration $(RACE) -count=1 -parallel=8 $(ARGS) ./...

test-tools: ## Find or install the programs that the integration tests run
	@deploy/local/need $(TEST_PROGRAMS)
	@$(if $(NODE_MODULES),$(MAKE) --silent $(NODE_MODULES))

%/node_modules: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund

lint: ## Run the compiler, go vet and golangci-lint on both modules, and shellcheck
	@deploy/local/need golangci-lint shellcheck
	go build ./...
	for module in . integration; do \
		(cd $$module && go mod tidy -diff && go vet ./... && golangci-lint run --allow-parallel-runners) || exit; \
	done
	shellcheck --exclude=SC1090,SC1091 --external-sources --source-path=SCRIPTDIR .ci/run $$(grep -rl '^#!.*sh$$' --exclude-dir=node_modules deploy examples)

# The published figures are for this version, so it is used wherever it can be fetched.
bench: export RABBITMQ ?= $(if $(shell command -v micromamba),4.2.5)
bench: ## Measure speed beside the baselines; takes RABBITMQ, and ARGS=-all or ROWS=REGEXP
	cd internal/bench && go test -tags bench -timeout=2h -rows="$$ROWS" $(ARGS)

chaos: ## Check the guarantees under 500 faults
	WARRENER_CHAOS_FAULTS=$${WARRENER_CHAOS_FAULTS:-500} $(WITH_SERVERS) go test -count=1 -timeout=1h -v $(ARGS) ./internal/chaos

docs: ## Write the generated pages under docs/
	go run ./internal/docgen

dist: ## Build release archives in dist/, and run the demo with this machine's; takes PLATFORMS and VERSION
	deploy/dist '$(VERSION)' '$(STAMP)' $(PLATFORMS)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-17s %s\n", $$1, $$2 }' Makefile
