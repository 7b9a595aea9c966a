# The sampling library. Included by the Makefile.
# Its own flags come last: its calls of malloc and free must stay calls that go through the loader,
# and its wrappers must end in jumps.
PRELOAD_FLAGS := -O2 -fno-lto -fPIC -shared -fvisibility=hidden -ftls-model=initial-exec -fno-builtin \
	-fsemantic-interposition -fno-plt -fasynchronous-unwind-tables -Wl,-z,now,-z,nodelete,-z,defs

all: build/libnmt-sample.so

build/libnmt-sample.so: $(wildcard user/preload/* include/*) user/base/id_map.h
	@mkdir -p $(@D)
	$(CC) $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(PRELOAD_FLAGS) -o $@ $(filter %.c, $^)
