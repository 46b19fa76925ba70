# A front for CMake. On Debian and Ubuntu, each target installs what it needs.
#
#   make                   builds build/felsic and build/libfelsic.so
#   make install           installs under PREFIX, /usr/local by default
#   make deb               builds a Debian package in dist/
#   make wheel             builds a Python wheel in dist/ that carries the libraries it needs
#   make run               answers a question about examples/page.png; MODEL= picks the model
#   make test              lints; tests with -Werror, with ASan and UBSan, and NEON under qemu
#   make fuzz              a short, seeded run of each parser's fuzzer; `make test` ends with it
#   make lint              clang-format, clang-tidy, ruff and mypy
#   make parity            compares with transformers on real weights; downloads torch and models
#   make bench             times felsic beside its peers; takes about an hour, and 50 GB of disk
#   make bench-server      times and soaks felsic serve, also under ThreadSanitizer
#   make test-browser      tests the web page in Chromium
#   make test-installs     runs the wheel and the .deb in a bare Debian, and pip from git; needs root
#   make test-docling      converts PDFs with Docling; downloads granite-docling-258M
#   make test-ray          compares two Ray workers with felsic batch
#   make bench-documents   scores felsic batch, and measures its memory and its pages per hour
#   make bench-interfaces  times each feature by command line, C, Python and HTTP
#   make bench-python      times the Python package beside the command

SERVER_MODEL ?= ibm-granite/granite-4.0-micro
MODEL ?= ibm-granite/granite-vision-3.3-2b
PYTHON ?= python3
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

# "a|b" is either package. Formats and checks change between releases of LLVM, so 14 is preferred.
BUILD_PACKAGES := gcc libc6-dev cmake ninja-build pkg-config ca-certificates \
	libjson-c-dev libpcre2-dev libutf8proc-dev poppler-utils poppler-data \
	libjpeg-dev libpng-dev libwebp-dev libtiff-dev libgif-dev \
	'libcurl4-openssl-dev|libcurl4-gnutls-dev' nettle-dev libedit-dev libmicrohttpd-dev
TEST_PACKAGES := libcmocka-dev libsimde-dev python3-venv groff-base zsh fish \
	'clang-format-14|clang-format' 'clang-tidy-14|clang-tidy'
FUZZ_PACKAGES := 'clang-14|clang' 'libclang-rt-14-dev|libclang-rt-dev'
CROSS_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
llvm_tool = $(shell command -v $(1)-14 || echo $(1))

export CMAKE_GENERATOR ?= Ninja
CHECKED := -DFELSIC_TESTS=ON -DFELSIC_WERROR=ON --log-level=WARNING

.PHONY: all run test lint test-release test-sanitized test-neon fuzz parity bench clean
.PHONY: install deb wheel test-installs test-docling test-ray bench-python installed-package
.PHONY: bench-documents bench-interfaces bench-server test-browser
.PHONY: build-packages test-packages configure-checked
.NOTPARALLEL:

all: build-packages
	cmake -S . -B build --log-level=WARNING
	cmake --build build --parallel $(JOBS) --target felsic felsic_library felsic_manual

install: all
	cmake --install build --prefix "$(PREFIX)"

deb: all
	@sh .ci/install-packages dpkg-dev file
	cpack --config build/CPackConfig.cmake -B build/packages -D CPACK_OUTPUT_FILE_PREFIX="$(CURDIR)/dist"

wheel: build-packages .venv-wheel/installed
	rm -f build/wheel/*.whl dist/*.whl
	.venv-wheel/bin/python -m pip wheel --no-deps --wheel-dir build/wheel .
	PATH="$(CURDIR)/.venv-wheel/bin:$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl

# A model without a vision tower gets a question without an image.
run: all
	@model="$(MODEL)"; \
	folder=$$(build/felsic pull --no-update "$$model") || exit; \
	if grep -q '"vision_config"' "$$folder/config.json"; then \
		set -x; build/felsic run "$$model" -i examples/page.png "What is the invoice total?"; \
	else \
		set -x; build/felsic run "$$model" "Explain RoPE in two sentences."; \
	fi

test: lint test-release test-sanitized test-neon fuzz

lint: configure-checked .venv/installed
	find app bench examples include src tests -name '*.[ch]' | \
		xargs $(call llvm_tool,clang-format) --dry-run --Werror
	sed -n 's/^ *"file": "\(.*\)",*$$/\1/p' build/compile_commands.json | sort -u | \
		xargs -d '\n' -n 1 -P $(JOBS) $(call llvm_tool,clang-tidy) -p build --quiet \
			--extra-arg=-fno-caret-diagnostics
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy bench examples python

define build_and_test
	cmake --build $(1) --parallel $(JOBS)
	ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error
	FELSIC_BUILD=$(1) .venv/bin/python -m pytest --numprocesses $(JOBS) --dist loadfile
endef

test-release: configure-checked .venv/installed
	$(call build_and_test,build)

test-sanitized: .venv/installed
	cmake -S . -B build-sanitized $(CHECKED) -DFELSIC_SANITIZE=ON
	$(call build_and_test,build-sanitized)

# On arm64 the two builds above have already run these kernels.
test-neon:
ifeq ($(shell uname -m),x86_64)
	@sh .ci/install-packages $(CROSS_PACKAGES)
	cmake -S tests/kernels/cross -B build-neon --log-level=WARNING
	cmake --build build-neon --parallel $(JOBS)
	ctest --test-dir build-neon --parallel $(JOBS) --output-on-failure --no-tests=error
endif

fuzz: .venv/installed
	@sh .ci/install-packages $(FUZZ_PACKAGES)
	CC=$$(command -v clang-14 || echo clang) cmake -S . -B build-fuzz --log-level=WARNING \
		-DFELSIC_FUZZ=ON -DFELSIC_SANITIZE=ON -DFELSIC_PYTHON="$(CURDIR)/.venv/bin/python"
	cmake --build build-fuzz --parallel $(JOBS) --target fuzzers
	ctest --test-dir build-fuzz --parallel $(JOBS) --output-on-failure --no-tests=error

parity: configure-checked .venv-parity/installed
	cmake --build build --parallel $(JOBS) --target felsic probe_api_vision
	.venv-parity/bin/python bench/parity.py

bench: configure-checked .venv-parity/installed .venv-openvino/installed
	cmake --build build --parallel $(JOBS) --target felsic bench_ceilings
	.venv-parity/bin/python bench/compare.py
	.venv-parity/bin/python bench/extras.py

# The peers' figures are those that `make bench` left, if it has run.
bench-documents: all .venv/installed
	.venv/bin/python bench/documents.py accuracy
	.venv/bin/python bench/documents.py memory
	.venv/bin/python bench/documents.py speed

bench-interfaces: configure-checked .venv/installed
	cmake --build build --parallel $(JOBS) --target felsic felsic_library bench_interface_c
	.venv/bin/python bench/interfaces.py

bench-server: configure-checked .venv/installed
	cmake --build build --parallel $(JOBS) --target felsic
	.venv/bin/python bench/server.py clients "$(SERVER_MODEL)"
	.venv/bin/python bench/server.py soak
	cmake -S . -B build-threads $(CHECKED) -DFELSIC_SANITIZE_THREADS=ON
	cmake --build build-threads --parallel $(JOBS) --target felsic
	.venv/bin/python bench/server.py --build build-threads soak --any-memory

test-browser: configure-checked .venv/installed
	@sh .ci/install-packages chromium fonts-dejavu-core
	.venv/bin/python -m pip install --quiet --requirement tests/browser/requirements.txt
	cmake --build build --parallel $(JOBS) --target felsic
	.venv/bin/python -m pytest tests/browser/check_page.py

test-installs: deb wheel .venv/installed
	@sh .ci/install-packages mmdebstrap git
	.venv/bin/python -m pytest tests/packages/check_installs.py

test-docling: installed-package
	.venv-packages/bin/python -m pytest tests/packages/check_docling.py

# In a network that has only loopback: Ray listens on every address, and asks for no password.
test-ray: installed-package
	@sh .ci/install-packages iproute2
	unshare --map-root-user --net sh -c \
		'ip link set lo up && .venv-packages/bin/python -m pytest tests/packages/check_ray.py'

bench-python: installed-package
	.venv-packages/bin/python bench/python_overhead.py

installed-package: all .venv-packages/installed
	.venv-packages/bin/python -m pip install --quiet .

configure-checked: test-packages
	cmake -S . -B build $(CHECKED)

build-packages:
	@sh .ci/install-packages $(BUILD_PACKAGES)

test-packages:
	@sh .ci/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)

define make_venv
	@sh .ci/install-packages python3-venv
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@
endef

.venv/installed: tests/requirements.txt | test-packages
	$(make_venv)

.venv-wheel/installed: python/requirements-wheel.txt
	$(make_venv)

.venv-packages/installed: tests/packages/requirements.txt tests/requirements.txt
	$(make_venv)

.venv-parity/installed: bench/requirements.txt
	$(make_venv)

.venv-openvino/installed: bench/requirements-openvino.txt
	$(make_venv)

clean:
	rm -rf dist build build-sanitized build-threads build-neon build-fuzz
