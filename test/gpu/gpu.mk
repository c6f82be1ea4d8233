# The CUDA plug-in, built where there is nvcc; the same source over a mock; and their check.

NVCC ?= $(shell PATH="$$PATH:/usr/local/cuda/bin:$$(contrib/install-deps path)" command -v nvcc)
NVCC := $(NVCC)
# Machine code for each generation of cards, since no driver takes the PTX of a newer toolkit.
CUDA_ARCH ?= all-major
PLUGIN_NAME = libps-cuda.so
PLUGIN = $(if $(SANITIZE),,$(if $(NVCC),$(BUILD)/$(PLUGIN_NAME)))
PLUGIN_SOURCES = lib/compute/cuda/plugin.cu $(wildcard lib/compute/*.h) include/ps/error.h
CUDA_LIBDIR = $(abspath $(firstword $(wildcard $(addprefix $(dir $(realpath $(NVCC)))../,lib64 lib))))
GPU_TESTS = $(BUILD)/tools/check-gpu $(BUILD)/mock/$(PLUGIN_NAME)

all: $(PLUGIN)

$(BUILD)/$(PLUGIN_NAME): $(PLUGIN_SOURCES)
	$(if $(NVCC),,$(error no nvcc: install the CUDA toolkit, or set NVCC))
	$(call step,nvcc,$<)
	$(Q)$(NVCC) -O2 -arch=$(CUDA_ARCH) -ftz=true -fmad=false \
	    -Iinclude -Ilib -shared -Xcompiler -fPIC,-fvisibility=hidden,-Wall \
	    -Xlinker -z,defs,-rpath,$(CUDA_LIBDIR) -L$(CUDA_LIBDIR) -o $@ $< -lcublas

# Without the sanitizers, whose libraries a plug-in could not find in the program.
$(BUILD)/mock/$(PLUGIN_NAME): $(PLUGIN_SOURCES) $(wildcard test/gpu/mock/*)
	$(call step,cc,$@)
	$(Q)$(filter-out $(SANITIZER_FLAGS),$(COMPILE)) -Itest/gpu/mock -shared -o $@ \
	    -x c $< test/gpu/mock/mock.c -lm

# From few sources, so that it builds with nothing but the C library.
$(BUILD)/tools/check-gpu: $(call objects,test/gpu/check.c lib/compute/*.c lib/compute/*/*.c \
    $(patsubst %,lib/base/%.c,bytes cgroup error number thread))
	$(call step,ld,$@)
	$(Q)$(LINK) -o $@ $^ -lm -ldl

check-gpu: $(BUILD)/tools/check-gpu $(BUILD)/$(PLUGIN_NAME)
	@export LD_LIBRARY_PATH="$(abspath $(BUILD))$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"; \
	    $< compare && $< time
	@if python3 -c 'import torch' 2>/dev/null; then echo PyTorch:; \
	    python3 test/bench/torch-mlp.py --device cuda --passes 3; \
	else echo "PyTorch is not installed, so its time is left out"; fi

.PHONY: check-gpu
