# The CUDA plug-in over a mock of CUDA, and the check of either against the CPU.

GPU_TESTS = $(BUILD)/tools/check-gpu $(BUILD)/mock/$(PLUGIN_NAME)

# Without the sanitizers, whose libraries a plug-in could not find in the program.
$(BUILD)/mock/$(PLUGIN_NAME): $(PLUGIN_SOURCES) $(wildcard test/gpu/mock/*)
	$(call step,cc,$@)
	$(Q)$(filter-out $(SANITIZER_FLAGS),$(COMPILE)) -Itest/gpu/mock -shared -o $@ \
	    -x c $< test/gpu/mock/mock.c -lm

# From few sources, so that it builds with nothing but the C library.
$(BUILD)/tools/check-gpu: $(call objects,test/gpu/check.c lib/compute/*.c lib/compute/*/*.c \
    $(patsubst %,lib/base/%.c,bytes cgroup error number plugin thread))
	$(call step,ld,$@)
	$(Q)$(LINK) -o $@ $^ -lm -ldl

check-gpu: $(BUILD)/tools/check-gpu $(BUILD)/$(PLUGIN_NAME)
	@export LD_LIBRARY_PATH="$(abspath $(BUILD))$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"; \
	    $< compare && $< time
	@if python3 -c 'import torch' 2>/dev/null; then echo PyTorch:; \
	    python3 test/bench/torch-mlp.py --device cuda --passes 3; \
	else echo "PyTorch is not installed, so its time is left out"; fi

.PHONY: check-gpu
