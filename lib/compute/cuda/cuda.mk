# The CUDA plug-in, which is built where there is nvcc.

NVCC ?= $(shell PATH="$$PATH:/usr/local/cuda/bin:$$(contrib/install-deps path)" command -v nvcc)
NVCC := $(NVCC)
# Machine code for each generation of cards, since no driver takes the PTX of a newer toolkit.
CUDA_ARCH ?= all-major
PLUGIN_NAME = libps-cuda.so
PLUGIN = $(if $(SANITIZE),,$(if $(NVCC),$(BUILD)/$(PLUGIN_NAME)))
PLUGIN_SOURCES = lib/compute/cuda/plugin.cu $(wildcard lib/compute/*.h) include/ps/error.h
CUDA_LIBDIR = $(abspath $(firstword $(wildcard $(addprefix $(dir $(realpath $(NVCC)))../,lib64 lib))))

all: $(PLUGIN)

$(BUILD)/$(PLUGIN_NAME): $(PLUGIN_SOURCES)
	$(if $(NVCC),,$(error no nvcc: install the CUDA toolkit, or set NVCC))
	$(call step,nvcc,$<)
	$(Q)$(NVCC) -O2 -arch=$(CUDA_ARCH) -ftz=true -fmad=false \
	    -Iinclude -Ilib -shared -Xcompiler -fPIC,-fvisibility=hidden,-Wall \
	    -Xlinker -z,defs,-rpath,$(CUDA_LIBDIR) -L$(CUDA_LIBDIR) -o $@ $< -lcublas
