# Short names for what CMake, Ninja and scripts/ do. Each target installs the packages it needs.
#
#   make               build an optimized build/perk
#   make demo          profile a program, print its top functions and draw a flame graph
#   make static        build build-static/perk, one file for any Linux; ARCHITECTURE=arm64 crosses
#   make test          run the core tests, which need little; TESTS=REGEX picks others
#   make test-all      run all tests; TESTS=REGEX picks some
#   make test-minimal  test a build without the optional libraries
#   make test-static   test the static command in an empty root
#   make test-arm64    cross-build for arm64, and run the tests that read files under qemu-user
#   make test-kernels  boot Debian's kernels under QEMU and test in them; GUESTS=REGEX picks some
#   make bench         race stock perf; BENCH=--help lists the options
#   make lint          check format, static analysis, types and layering
#   make fuzz          run the fuzz targets; TARGET=NAME picks one, TIME=SECONDS is for each
#   make install       install under PREFIX, /usr/local by default; DESTDIR=FOLDER stages it
#   make package       build a .deb in build/
#   make clean         remove what was built
#
# BUILD=FOLDER and OPTIONS='-DNAME=VALUE ...' make another build beside the usual one.

BUILD = build
OPTIONS =
PREFIX ?= /usr/local
TIME = 60
STATIC_BUILD = build-static$(ARCHITECTURE:%=-%)
# The distribution's Python is the one that sees the distribution's packages.
PYTHON = $(firstword $(wildcard /usr/bin/python3) python3)

export CMAKE_GENERATOR ?= Ninja
# Configuring every time finds libraries that were installed since the last.
CONFIGURE = cmake -S . $(OPTIONS)
# Under sudo, the user still does the building: root's files would stop their next build.
AS_USER = $(if $(filter 0:$(SUDO_UID),$(shell id -u):$(shell stat -c %u .)),sudo -EH -u $(SUDO_USER))

# An emulator has no perf_event_open, so it runs the tests of what reads and writes files.
READING_TESTS = ^(base|format|pt|session|symbols|views|compatibility_stored|cli_inputs)_

# Quick, and content with a C compiler and perf.
CORE_TESTS = _c$$|^(cli_(as_perf|config|flags|inputs|listings|outputs|small_commands|streams|strict)
CORE_TESTS := $(CORE_TESTS)|compatibility_stored|format_reading|kernel_events|stat_stat
CORE_TESTS := $(CORE_TESTS)|record_(attrs|record|targets)|session_(import|pass|processes|selection)
CORE_TESTS := $(CORE_TESTS)|views_(diff|flamegraph|inject|inspect|report|report_keys|script))_py$$

.PHONY: all static demo test test-all test-minimal test-static test-arm64 test-kernels bench
.PHONY: lint fuzz install package clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	@$(CONFIGURE) -B $(BUILD) >/dev/null
	@cmake --build $(BUILD) --target perk

static:
	@scripts/install-packages build static $(ARCHITECTURE)
	@$(if $(ARCHITECTURE),scripts/make-sysroot $(ARCHITECTURE) $(STATIC_BUILD)/sysroot)
	@$(CONFIGURE) -B $(STATIC_BUILD) -DPERK_STATIC=ON --no-warn-unused-cli \
		$(ARCHITECTURE:%=-DCMAKE_TOOLCHAIN_FILE=cmake/%.cmake) >/dev/null
	@cmake --build $(STATIC_BUILD) --target perk
	@echo "$(STATIC_BUILD)/perk is ready. It lacks:"
	@grep -o '\[ OFF \][^\\]*' $(STATIC_BUILD)/generated/build_options.h | sed 's/\[ OFF \]/ /'

demo: all
	@scripts/install-packages demo
	@scripts/demo $(BUILD)

test: PACKAGES = core
test: TESTS = $(CORE_TESTS)
test-all: PACKAGES = core test
test test-all:
	@scripts/install-packages build $(PACKAGES)
	@$(CONFIGURE) -B $(BUILD) -DPERK_BUILD_TESTS=ON >/dev/null
	@cmake --build $(BUILD)
	@$(PYTHON) scripts/run_tests.py $(BUILD) '$(TESTS)'

test-minimal:
	@$(MAKE) -s test-all BUILD=build-minimal OPTIONS='-DPERK_OPTIONAL_LIBRARIES=OFF $(OPTIONS)'

test-static: static
	@scripts/install-packages core
	@cd tests && PERK_BUILD=$(abspath $(STATIC_BUILD)) \
		$(PYTHON) -B -m pytest -q -rs -p no:cacheprovider static

test-arm64:
	@scripts/install-packages arm64
	@scripts/make-sysroot arm64 build-arm64/sysroot
	@$(MAKE) -s test-all BUILD=build-arm64 TESTS='$(or $(TESTS),$(READING_TESTS))' \
		OPTIONS='-DCMAKE_TOOLCHAIN_FILE=cmake/arm64.cmake $(OPTIONS)'

# The arm64 guests run the cross build. Both builds keep the options that they last had.
test-kernels:
	@scripts/install-packages build core test arm64 kernels
	@scripts/unpack-guests $(BUILD)/guests
	@scripts/make-sysroot arm64 build-arm64/sysroot
	@$(CONFIGURE) -B $(BUILD) -DPERK_BUILD_TESTS=ON >/dev/null
	@$(CONFIGURE) -B build-arm64 -DPERK_BUILD_TESTS=ON -DCMAKE_TOOLCHAIN_FILE=cmake/arm64.cmake \
		--no-warn-unused-cli >/dev/null
	@cmake --build $(BUILD) --target perk use_meter
	@cmake --build build-arm64 --target perk use_meter
	@$(PYTHON) scripts/run_tests.py $(BUILD) '^guest_.*($(or $(GUESTS),.))'

bench: all
	@scripts/install-packages bench
	@cmake --build $(BUILD) --target perk_counter_read perk_callbacks pt_tools
	@$(PYTHON) -B -u -m bench --perk $(BUILD)/perk $(BENCH)

lint:
	@scripts/install-packages build lint
	@$(CONFIGURE) -B $(BUILD) -DPERK_BUILD_TESTS=ON >/dev/null
	@scripts/lint $(BUILD)

fuzz:
	@scripts/install-packages build fuzz
	@$(CONFIGURE) -B build-fuzz -DCMAKE_C_COMPILER=clang -DPERK_FUZZ=ON >/dev/null
	@scripts/fuzz build-fuzz $(TIME) $(TARGET)

install:
	@scripts/install-packages build
	@$(AS_USER) $(CONFIGURE) -B $(BUILD) -DCMAKE_INSTALL_PREFIX='$(PREFIX)' >/dev/null
	@$(AS_USER) cmake --build $(BUILD) --target perk_installed
	@DESTDIR='$(DESTDIR)' cmake --install $(BUILD)
	@$(if $(AS_USER),chown $(SUDO_UID):$(SUDO_GID) $(BUILD)/install_manifest.txt)

package:
	@scripts/install-packages build package
	@$(CONFIGURE) -B $(BUILD) -DCMAKE_INSTALL_PREFIX=/usr >/dev/null
	@cmake --build $(BUILD) --target perk_installed
	@cd $(BUILD) && cpack

clean:
	rm -rf build build-*/
