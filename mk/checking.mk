# Longer runs of the test suite. TESTS takes pytest's arguments, as in TESTS=tests/compiled.
#
#   make test-thorough   all that `make test` takes a sample of, with the product's compiler flags
#   make asan            the CPU's kernels, pool and sort built with AddressSanitizer
#   make ubsan           the same with UndefinedBehaviorSanitizer
#   make sanitizers      both in one run
#   make coverage        the lines of Python that no test runs; it fails below COVERED per cent
#
# CUDA's kernels need neither sanitizer: the emulator's checked builds have their own.
TESTS ?= tests
WORKERS ?= 2
COVERED ?= 90
PYTEST = $(PYTHON) -m pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder
UNDEFINED = undefined,float-cast-overflow
NVCC = $(shell command -v nvcc)
SANITIZER_REPORTS = $(CURDIR)/build/$@

.PHONY: asan coverage sanitizers test-thorough ubsan

test-thorough: setup cuda-setup
	SNESL_TEST_THOROUGH=1 $(PYTEST) $(TESTS)

# Python is not built with it, so its library must come first. That crashes nvcc, which is therefore
# started without. Tests ask for absurd sizes.
asan: SANITIZER = address
asan: SANITIZER_SETTINGS = \
  $(if $(NVCC),REAL_NVCC="$(NVCC)" PATH="$(CURDIR)/tools/no_preload:$$PATH") \
  LD_PRELOAD="$(shell g++ -print-file-name=libasan.so) $(shell g++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:log_path=$(SANITIZER_REPORTS)/report
ubsan: SANITIZER = $(UNDEFINED)
ubsan: SANITIZER_SETTINGS = UBSAN_OPTIONS=log_path=$(SANITIZER_REPORTS)/report

# Reports go to files, since pytest swallows the output of a test that passes or crashes.
asan ubsan: setup cuda-setup
	rm -rf $(SANITIZER_REPORTS) && mkdir -p $(SANITIZER_REPORTS)
	CXX="env -u LD_PRELOAD g++ -fsanitize=$(SANITIZER)" $(SANITIZER_SETTINGS) $(PYTEST) $(TESTS); status=$$?; \
	  ! grep -rh -A12 -e 'ERROR: ' -e 'runtime error: ' $(SANITIZER_REPORTS) && exit $$status

sanitizers:
	UBSAN_OPTIONS=log_path=$(CURDIR)/build/asan/report $(MAKE) asan SANITIZER=address,$(UNDEFINED)

coverage: .venv/installed-coverage setup cuda-setup
	$(PYTEST) --cov --cov-report term-missing:skip-covered --cov-fail-under $(COVERED) $(TESTS)
