# What the unit tests of the sampling library run. Included by tests.mk.
build/programs/listener.so: tests/preload/listener.c tests/preload/listener.h include/sample.h | build/programs
	$(CC) $(PROGRAM_FLAGS) -Iinclude -shared -fPIC -o $@ $<

build/unit-tests: | build/libnmt-sample.so $(addprefix build/programs/, \
	listener.so known operators threads delicate hoards)
