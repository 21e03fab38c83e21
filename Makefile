# `make build` and `make test` need only Go. The other targets say what else they need.

MODULES := $(patsubst %/go.mod,%,$(shell find . -name go.mod | sort))
# mypy reads the packages inside oracle together with it.
SCRIPTS := $(filter-out ./oracle/%/,$(sort $(dir $(shell find . -name '*.py'))))
PYTHON = $$(oracle/setup)
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags='-s -w'
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
# The race detector needs cgo and a supported platform; the go command knows whether it has both.
RACE ?= $(shell go list -race runtime/race >/dev/null 2>&1 && echo -race)
CASES ?= testdata/cases
SEED ?= 1
TRIALS ?= 300
FUZZTIME ?= 2m
THREADS ?= 1 2
RELEASE := 1f97cabdd9520ffe87a4f2179c9286f7c436a55c
SERVED := resnet50 mlp dlrm
export RAPID_SEED ?= $(SEED)
# oneDNN's kernels stand in for some of TensorFlow's own, and differ from them on unusual inputs.
WITH_LIBTENSORFLOW = KFRT_LIBTENSORFLOW=$$(oracle/setup-libtensorflow) TF_ENABLE_ONEDNN_OPTS=0 TF_CPP_MIN_LOG_LEVEL=2
CACHE := $(or $(KFRT_CACHE),$(HOME)/.cache/kfrt)
RACE_PYTHON = $$(bench/race/setup)
RACE_COMMAND = $(RACE_PYTHON) bench/race/race.py --kfrt bin/kfrt
HEADLINE := resnet50 mobilenet_v2 efficientnet_b0 minilm lstm dlrm
TRAINED := minilm_16 minilm_128 distilbert vit_base distilgpt2 t5_small whisper_tiny
SCALED := resnet50 minilm inception_v3 mobilenet_v2

.PHONY: build test test-serial fuzz lint generate bench microbench race conformance check-opt test-libtensorflow differential cases architectures dist
.PHONY: race-jpeg race-exports trained apidiff scaling
.PHONY: test-clients check-kubernetes check-rollout bench-serve
.PHONY: test-onnx test-onnx-all onnx-models race-onnx

build: ## bin/kfrt
	$(BUILD) -o bin/kfrt ./cmd/kfrt

test: ## Every test, the conformance suites included, under the race detector where there is one
	go test $(RACE) -timeout 20m ./...

test-serial: ## The long, serial parts that tests leave out under the race detector
	go test . ./graph ./kernels -run 'ControlFlowConformance|SuitesRoundTrip|HeedLimits'

# Left alone, Go spends up to a minute shrinking each new input, and most of the time goes there.
fuzz: ## Each fuzz target for FUZZTIME
	grep -ro --include '*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		go test $$(dirname $$file) -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit 1; \
	done

lint: ## Needs golangci-lint, ruff and mypy
	for module in $(MODULES); do (cd $$module && go vet ./... && golangci-lint run) || exit 1; done
	ruff check .
	for folder in $(SCRIPTS); do mypy $$folder || exit 1; done

apidiff: ## Fails if the exported API has broken with the last release's
	.ci/apidiff $(RELEASE)

generate: ## Assembly, wire types and docs/ops.md
	for module in $(MODULES); do (cd $$module && go generate ./...) || exit 1; done
	go run ./cmd/kfrt ops --markdown > docs/ops.md

bench: microbench race ## Every benchmark

microbench: ## The Go benchmarks
	go test -p 1 -run '^$$' -bench . -benchmem -benchtime 200ms ./...

race: build ## kfrt beside its peers, with each of THREADS and at full load, into docs/performance.md; needs micromamba
	$(RACE_PYTHON) bench/race/zoo.py $(CACHE)/zoo
	$(RACE_PYTHON) bench/race/trained.py $(CACHE)/trained $(TRAINED)
	$$(oracle/setup-onnx exporters) bench/race/generators.py $(CACHE)/trained
	mkdir -p $(CACHE)/results
	for threads in $(THREADS); do \
		$(RACE_COMMAND) $(CACHE)/zoo --threads $$threads --save $(CACHE)/results/$$threads-zoo.json || exit 1; \
		$(RACE_COMMAND) $(CACHE)/trained $(TRAINED) --threads $$threads --save $(CACHE)/results/$$threads-trained.json || exit 1; \
	done
	$(RACE_COMMAND) $(CACHE)/zoo $(HEADLINE) --full-load --save $(CACHE)/results/load.json
	go run -C bench/report . $(CURDIR)/docs/race.svg $(CURDIR)/docs/performance.md $(CACHE)/results/*.json

race-exports: build ## Models as Transformers, Keras 3 and feature columns export them, beside TensorFlow; needs micromamba
	$(RACE_PYTHON) bench/race/exports.py $(CACHE)/exports --kfrt bin/kfrt

trained: build ## Holds trained models from Hugging Face, and other Transformers architectures, to TensorFlow's answers; needs micromamba
	$(RACE_PYTHON) bench/race/trained.py $(CACHE)/trained --saved-only
	$(RACE_PYTHON) bench/race/check.py $(CACHE)/trained --kfrt bin/kfrt

scaling: ## Speed-ups on this machine's cores, and simulated on up to 64; needs micromamba
	$(RACE_PYTHON) bench/race/zoo.py $(CACHE)/zoo --saved-only $(SCALED)
	go run ./bench/scaling $(SCALED:%=$(CACHE)/zoo/%)
	go run ./bench/scaling -simulate $(SCALED:%=$(CACHE)/zoo/%)

INT8_ZOO := mobilenet_v2 lstm dlrm
INT8_TRAINED := minilm_128 distilbert vit_base resnet50_trained distilgpt2
RACE_INT8 = $$(bench/race/setup-int8) bench/race/race_int8.py --kfrt bin/kfrt $(INT8_ZOO:%=$(CACHE)/zoo/%) $(INT8_TRAINED:%=$(CACHE)/trained/%)
.PHONY: prepare-int8 race-int8

prepare-int8: build ## Quantises the models of race-int8 for each engine, and measures their errors; needs Linux and micromamba
	$$(bench/race/setup) bench/race/zoo.py $(CACHE)/zoo $(INT8_ZOO)
	$$(bench/race/setup) bench/race/trained.py $(CACHE)/trained $(INT8_TRAINED)
	$(RACE_INT8) --prepare

race-int8: build ## kfrt's int8 beside its float32 and the peers' int8, with FLAGS such as --rounds 5; needs make prepare-int8 first
	$(RACE_INT8) --save $(CACHE)/race-int8.json $(FLAGS)

race-jpeg: build ## DecodeJpeg beside TensorFlow's, on a photograph of one megapixel; needs micromamba
	$(PYTHON) bench/pictures/race_jpeg.py --kfrt bin/kfrt

conformance: build ## The suites in CASES through the command, with FLAGS; needs Python
	python3 oracle/check.py --kfrt bin/kfrt --flags='$(FLAGS)' $(CASES)

check-opt: build ## TensorFlow runs the graphs that kfrt opt writes; needs micromamba
	$(PYTHON) oracle/check_opt.py --kfrt bin/kfrt $(CASES)/flow $(CASES)/saved

test-libtensorflow: ## The fallback to TensorFlow's C library, with a brief differential test; needs micromamba
	$(WITH_LIBTENSORFLOW) go test ./libtensorflow
	$(WITH_LIBTENSORFLOW) go test -tags libtensorflow -run Libtensorflow ./cmd/kfrt

bench-serve: build ## kfrt serve beside KServe, as Markdown, with SERVE_FLAGS such as -duration=1s -overload=10s; needs Linux and micromamba
	@ls $(SERVED:%=$(CACHE)/zoo/%/want.npz) >/dev/null 2>&1 || $(RACE_PYTHON) bench/race/zoo.py $(CACHE)/zoo --saved-only $(SERVED) >&2
	@go run ./bench/serve -kfrt bin/kfrt -zoo $(CACHE)/zoo -python $$(serving/clients/setup) $(SERVE_FLAGS)

test-clients: build ## The clients of TensorFlow Serving, Triton and KServe, and grpcurl, against kfrt serve; needs micromamba
	TF_CPP_MIN_LOG_LEVEL=2 $$(serving/clients/setup) serving/clients/check.py bin/kfrt

check-kubernetes: build ## The manifests in deploy, on a real control plane; needs micromamba
	$$(serving/clients/setup) deploy/check_kubernetes.py bin/kfrt $$(deploy/setup)

check-rollout: build ## Restarts and version swaps behind HAProxy lose no request; needs haproxy and micromamba
	$$(serving/clients/setup) deploy/check_rollout.py bin/kfrt

ONNX_PYTHON = $$(oracle/setup-onnx)
ONNX_TEST = KFRT_ONNX_NODES=$(CACHE)/onnx/nodes KFRT_ONNX_MODELS=$(CACHE)/onnx/models go test -count 1 ./onnx

$(CACHE)/onnx/nodes/index.json: oracle/setup-onnx oracle/make_onnx_nodes.py
	$(ONNX_PYTHON) oracle/make_onnx_nodes.py $(@D)

test-onnx: $(CACHE)/onnx/nodes/index.json ## ONNX's node tests, MiniLM, a voice and examples/search; needs Python and Hugging Face
	$(ONNX_PYTHON) oracle/make_onnx_models.py published $(CACHE)/onnx/models minilm minilm_int8 minilm_int8_first_layer piper
	$(ONNX_TEST) -run 'Specification|DamagedNode|WholeModels/minilm|WholeModels/piper'
	KFRT_SEARCH_MODEL=$(CACHE)/onnx/search go test -C examples/search -count 1 ./...

onnx-models: ## Fetches and exports every ONNX model into the cache; needs micromamba and Hugging Face
	$(ONNX_PYTHON) oracle/make_onnx_models.py published $(CACHE)/onnx/models
	$$(oracle/setup-onnx exporters) oracle/make_onnx_models.py exported $(CACHE)/onnx/models

test-onnx-all: onnx-models ## Holds all those models to ONNX Runtime's answers
	$(ONNX_TEST) -run WholeModels

race-onnx: build onnx-models ## kfrt beside ONNX Runtime on the neural ones, with each of THREADS, and FLAGS
	for threads in $(THREADS); do \
		$(ONNX_PYTHON) bench/race/race_onnx.py $(CACHE)/onnx/models --kfrt bin/kfrt --threads $$threads $(FLAGS) || exit 1; \
	done

differential: ## TRIALS random calls of each kernel, from SEED, against TensorFlow's; needs micromamba
	$(WITH_LIBTENSORFLOW) go test ./libtensorflow -run Differential -count 1 -seed $(SEED) -trials $(TRIALS)

cases: ## Records the suites again; needs micromamba
	$(PYTHON) oracle/make_ops.py testdata/cases/ops
	$(PYTHON) oracle/make_flow.py testdata/cases/flow
	$(PYTHON) oracle/make_saved.py testdata/cases/saved
	$(PYTHON) oracle/make_faults.py testdata/cases/faults
	$(PYTHON) oracle/make_pictures.py testdata/cases/faults
	$(PYTHON) oracle/make_greedy.py testdata/greedy
	$(PYTHON) oracle/make_functions.py testdata/functions
	$(PYTHON) oracle/make_signatures.py testdata/signatures.pb
	$(ONNX_PYTHON) oracle/make_onnx_small.py onnx/testdata/small.zip
	$$(oracle/setup-onnx exporters) oracle/make_embeddings.py examples/search/testdata/embeddings.json

architectures: build ## Exports nine whole architectures into the cache, and checks them; needs micromamba
	$(PYTHON) oracle/make_architectures.py $(CACHE)/architectures/saved
	$(MAKE) conformance CASES=$(CACHE)/architectures

dist: ## Static binaries for every platform, in dist/
	for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		$(BUILD) -o dist/kfrt-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/kfrt || exit 1; \
	done
