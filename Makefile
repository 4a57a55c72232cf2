EXTENSION = pg_kafka_sink
EXTVERSION = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = $(EXTENSION)
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))

# The types come first, and the tables before the views on them.
SCHEMA_FIRST = src/schema/message.sql src/schema/catalog.sql
SCHEMA = $(SCHEMA_FIRST) $(filter-out $(SCHEMA_FIRST),$(sort $(wildcard src/schema/*.sql)))
DATA_built = $(EXTENSION)--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale

PG_CONFIG ?= pg_config
PKG_CONFIG ?= pkg-config
LIBRARIES = rdkafka jansson libpcre2-8 libcurl libpq

# These goals install what they need first, so they must work on a machine without PGXS.
SCRIPTED = $(basename $(notdir $(wildcard test/commands/*.sh)))
SELF_CONTAINED = test demo lint bench $(SCRIPTED)

ifneq ($(filter $(SELF_CONTAINED),$(MAKECMDGOALS)),)
include test/targets.mk
else

PG_CPPFLAGS = -Isrc -DEXTENSION_VERSION='"$(EXTVERSION)"' $(shell $(PKG_CONFIG) --cflags $(LIBRARIES))
PG_CFLAGS = -fvisibility=hidden -pthread -MMD -MP
SHLIB_LINK = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -pthread
EXTRA_CLEAN = $(OBJS:.o=.d) src/runtime/conditions.inc

# Nothing here is worth inlining into JIT code, and bitcode would need clang.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): $(SCHEMA)
	cat $^ > $@

# Condition names for ignore_errors and retry_errors, from the server's own list.
src/runtime/conditions.inc: $(datadir)/errcodes.txt
	awk '$$2 == "E" && NF == 4 { printf "{\"%s\", \"%s\"},\n", $$4, $$1 }' $< > $@

src/runtime/failure.o: src/runtime/conditions.inc

-include $(OBJS:.o=.d)

endif
