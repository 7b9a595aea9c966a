# See base/embed.h.
$(addsuffix /user/runtimes/pattern_files.o, build build/sanitized build/fuzz): share/patterns.conf
build/user/runtimes/pattern_files.o: override CFLAGS += -fno-lto

build/programs/Grower.class: | build/programs
test-programs: build/programs/Grower.class
