# The Parquet plug-in, which is built where there is Apache Arrow: in pyarrow's folder, or else as
# pkg-config knows it.  "make install" copies the former's libraries, since that folder is a cache.

ARROW ?= $(shell contrib/install-deps arrow-path)
ARROW := $(ARROW)
PARQUET_NAME = libps-parquet.so
ARROW_FOLDER = ps-arrow

ifneq ($(ARROW),)
ARROW_LIBRARIES = $(wildcard $(ARROW)/libarrow.so.* $(ARROW)/libparquet.so.*)
ARROW_CFLAGS = -isystem $(ARROW)/include
ARROW_LIBS = $(ARROW_LIBRARIES) -Wl,-rpath,'$$ORIGIN/$(ARROW_FOLDER):$(ARROW)'
else
ARROW_CFLAGS := $(shell pkg-config --cflags 'parquet >= 21' 2>/dev/null)
ARROW_LIBS := $(shell pkg-config --libs 'parquet >= 21' 2>/dev/null)
endif

PARQUET_PLUGIN = $(if $(ARROW_LIBS),$(if $(shell command -v $(CXX)),$(BUILD)/$(PARQUET_NAME)))
PARQUET_SOURCE = lib/data/parquet/plugin.cc
# The sanitized builds are given the plain one, since Arrow is not sanitized either.
PARQUET_OBJECT = $(BUILD)/obj/$(PARQUET_SOURCE).o
PARQUET_FLAGS = -std=c++20 -Wall -Wextra -Iinclude -Ilib $(ARROW_CFLAGS)

all: $(PARQUET_PLUGIN)

# Arrow does the work, so optimising this would only make the build longer.
$(PARQUET_OBJECT): $(PARQUET_SOURCE) lib/data/parquet/plugin.h lib/data/arrow/abi.h $(ARROW_LIBRARIES)
	$(call step,c++,$<)
	$(Q)$(CXX) $(PARQUET_FLAGS) $(filter -Werror,$(CFLAGS)) -DNDEBUG -fPIC -fvisibility=hidden -c -o $@ $<

$(BUILD)/$(PARQUET_NAME): $(PARQUET_OBJECT)
	$(call step,ld,$@)
	$(Q)$(CXX) -shared -Wl,-z,defs $(LDFLAGS) -o $@ $< $(ARROW_LIBS)

lint-tidy: $(if $(PARQUET_PLUGIN),$(BUILD)/tidy/$(PARQUET_SOURCE).ok)

$(BUILD)/tidy/$(PARQUET_SOURCE).ok: $(PARQUET_SOURCE) .clang-tidy
	$(call step,tidy,$<)
	$(Q)clang-tidy --quiet $< -- $(PARQUET_FLAGS) $(TIDY_FLAGS)
	@touch $@
