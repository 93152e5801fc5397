# Shortcuts over CMake. Each first installs the Debian packages that it lacks (tools/packages.txt).

JOBS ?= $(shell tools/count-jobs)
INSTALL ?= tools/install-packages

# $(call configure,PRESET). Ninja reconfigures by itself for any change but that of a preset.
configure = test build/$(1)/configured -nt CMakePresets.json || \
  (cmake --preset $(1) --log-level=WARNING && touch build/$(1)/configured)
# $(call compile,PRESET,TARGETS)
compile = ($(call configure,$(1))) && cmake --build --preset $(1) --parallel $(JOBS) --target $(2)
# $(call run_tests,PRESET)
run_tests = ctest --preset $(1) --parallel $(JOBS) --no-tests=error

.NOTPARALLEL:
.PHONY: build demo test test-real soak sanitize sanitize-threads fuzz lint format bench bench-bazel install package

build:
	@$(INSTALL) build
	@$(call compile,release,muster muster-bench)

demo:
	@$(INSTALL) build
	@$(call compile,release,muster)
	examples/demo.sh

test:
	@$(INSTALL) build test
	@tools/install-promtool || true  # Its test then skips, and says so.
	@$(call compile,release,all)
	$(call run_tests,release) --label-exclude '^real$$'

# The heavy tests, those that need root, and those that need Kubernetes, S3 or build tools.
test-real:
	@$(INSTALL) build test faults package units
	@tools/install-kubernetes
	@tools/install-build-clients
	@tools/install-seaweedfs
	@$(call compile,release,all)
	$(call run_tests,release) --label-regex '^real$$'

# A long run of the fault harness on each store (docs/faults.md). It needs root.
STORES ?= sqlite postgresql
SEED ?= 1
FAULTS ?= 200
TASKS ?= 100000
soak:
	@$(INSTALL) build test faults
	@$(call compile,release,muster example-handlers)
	@for store in $(STORES); do \
	  tests/faults/main.py $$store --seed $(SEED) --faults $(FAULTS) --tasks $(TASKS) || exit; \
	done

sanitize:
	@$(INSTALL) build test sanitize
	@$(call compile,sanitize,all)
	$(call run_tests,sanitize) --label-exclude '^real$$'

# The parts that have threads, but not gRPC's: those need a gRPC that was built for it.
# The preset hides the sanitizer from the headers of protobuf, whose maps would change their layout.
THREADED = store blobs engine process worker providers
sanitize-threads:
	@$(INSTALL) build test
	@$(call compile,threads,$(THREADED:=_tests))
	$(call run_tests,threads) --label-regex "^($$(echo $(THREADED) | tr ' ' '|'))$$"

# Each parser in turn. It goes on from earlier runs, and leaves an input that fails in build/sanitize.
FUZZ_SECONDS ?= 60
fuzz:
	@$(INSTALL) build sanitize
	@$(call compile,sanitize,fuzzer)
	@cd build/sanitize && targets=$$(./fuzzer) && for target in $$targets; do \
	  mkdir -p corpus/$$target; \
	  MUSTER_FUZZ=$$target ./fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=20 corpus/$$target || exit; \
	done

# FILES narrows these two. Of the build, clang-tidy needs only the generated headers.
lint:
	@$(INSTALL) build lint
	@$(call compile,files,build.ninja)
	@$(call compile,files,$$(ninja -C build/files -t targets all | grep -o '^[^/].*\.pb\.h'))
	tools/lint.py --jobs $(JOBS) $(FILES)

format:
	@$(INSTALL) lint
	tools/lint.py --format $(FILES)

# Some peers come from conda-forge, and all need root. BENCH has flags for bench/compare.
bench: build
	@$(INSTALL) bench
	bench/compare $(BENCH)

bench-bazel: build
	@tools/install-build-clients bazel-9
	bench/bazel

# The program and the C++ library. A PREFIX of your own needs no root.
PREFIX ?= /usr/local
install:
	@$(INSTALL) build
	@$(call compile,release,muster)
	cmake --install build/release --strip --prefix $(PREFIX)

# Debian's own Python, because that is the one that sees python3-build.
package:
	@$(INSTALL) build package
	@$(call compile,release,muster)
	@rm -rf build/dist
	cpack --config build/release/CPackConfig.cmake -B build/dist
	PYTHONWARNINGS=ignore /usr/bin/python3 -m build --no-isolation -o build/dist/python python >/dev/null
	@mv build/dist/python/*.whl build/dist
	@rm -rf build/dist/_CPack_Packages build/dist/python
	@ls build/dist/*
