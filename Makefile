# A thin driver over CMake. Each target first installs the Debian or Ubuntu packages that it lacks.
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 120
# Too slow under a sanitizer for CI; `make test` runs them.
LARGE_TESTS := ^docs$$|AKilledRunResumes|AFileOfFourTimes|PairsPast32Bits
VENV := build/venv
BUILD = cmake --build build --parallel $(JOBS)
SIDE_BY_SIDE = PYTHONPATH=bench $(VENV)/bin/python -m side_by_side --botrys build/bin/botrys --folder build/bench-data

.PHONY: all configure demo test sanitize threads fuzz lint format peers bench grid gpu-bundle package test-package clean

all: configure
	$(BUILD) --target botrys_cli

configure:
	@scripts/install-packages build
	@test -f build/build.ninja || cmake --preset release $(CMAKE_FLAGS)

demo: all
	build/bin/botrys generate uniform --rows 1000000 --cols 5 -o build/demo.npy
	build/bin/botrys kmeans build/demo.npy -k 10

test: configure
	$(BUILD)
	ctest --test-dir build --parallel $(JOBS) --output-on-failure

package: configure
	cmake -B build -DBOTRYS_ALL_GPUS=ON >/dev/null
	$(BUILD) --target botrys_cli
	@scripts/install-packages package
	@scripts/make-venv $(VENV) python/requirements.txt
	rm -rf dist
	cpack --config build/CPackConfig.cmake -B build/cpack
	$(VENV)/bin/pip wheel --quiet --no-deps --no-build-isolation --wheel-dir dist . \
	  -Cbuild-dir=build/python -Ccmake.define.BOTRYS_BUILD=$(CURDIR)/build
	cp build/cpack/*.deb build/cpack/*.tar.gz dist/

test-package: package
	tests/installed/run dist $(VENV)

sanitize threads: configure
	cmake --preset $@
	cmake --build --preset $@ --parallel $(JOBS)
	TSAN_OPTIONS=die_after_fork=0 ctest --test-dir build-$@ --parallel $(JOBS) --output-on-failure -L cpu -E '$(LARGE_TESTS)'

fuzz: configure
	@scripts/install-packages fuzz
	cmake --preset fuzz
	cmake --build build-fuzz --parallel $(JOBS) --target botrys_fuzz
	mkdir -p build-fuzz/corpus
	cd build-fuzz && bin/botrys_fuzz corpus -dict=../tests/fuzz.dict -max_len=600 -max_total_time=$(FUZZ_SECONDS)

lint format: configure
	@scripts/install-packages lint
	@scripts/make-venv $(VENV) scripts/requirements.txt
	PATH=$(CURDIR)/$(VENV)/bin:$$PATH scripts/$@

peers: package
	@scripts/install-packages bench
	@scripts/make-venv $(VENV) bench/requirements.txt
	$(VENV)/bin/pip install --quiet --no-deps --force-reinstall dist/*.whl
	$(BUILD) --target botrys_bench botrys_call

bench: peers
	build/bin/botrys_bench
	$(SIDE_BY_SIDE) $(BENCH_FLAGS)

grid: peers
	$(SIDE_BY_SIDE) --grid 220 --chart build/grid.svg $(BENCH_FLAGS)

gpu-bundle: configure
	@scripts/install-packages python
	@scripts/make-venv $(VENV)
	$(BUILD)
	bench/gpu/make-bundle build $(VENV) gpu-bundle

clean:
	rm -rf build build-dev build-fuzz build-sanitize build-threads dist gpu-bundle
