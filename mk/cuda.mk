# The CUDA back end's targets. docs/testing.md and docs/cuda-back-end.md describe them.

# The Python of the machine with the GPU, and one of the same version here to make its pack.
GPU_PYTHON ?= python3
PACK_PYTHON ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.12.*/bin/python) python3.12)

.PHONY: cuda-costs cuda-setup gpu-check gpu-pack gpu-rehearse pycuda-wheel

# It needs no package, so it can be built while they are installed.
pycuda-wheel: | $(PYTHON)
	@if command -v nvcc > /dev/null && ! $(PYTHON) -c 'import pycuda' 2> /dev/null; then \
	  tools/pycuda_wheel.sh $(PYTHON); \
	fi

cuda-setup: setup pycuda-wheel
	@if ! command -v nvcc > /dev/null; then \
	  echo "cuda-setup: skipped, because nvcc is not on PATH; the CUDA tests will skip too"; \
	elif ! $(PYTHON) -c 'import pycuda' 2> /dev/null; then \
	  wheel=$$(tools/pycuda_wheel.sh $(PYTHON)) && $(PIP) install "$$wheel"; \
	fi

cuda-costs: cuda-setup
	$(PYTHON) -m tools.gpu.costs

gpu-pack:
	$(PACK_PYTHON) -m tools.gpu.pack

gpu-check:
	$(GPU_PYTHON) -m tools.gpu.check $(STAGE)

gpu-rehearse: gpu-pack
	$(PACK_PYTHON) -m tools.gpu.check --rehearse $(STAGE)
