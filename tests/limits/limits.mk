# The tracker at its limits. Included by tests.mk.
.PHONY: scale test-parallel
test-programs: build/programs/starve.so

build/programs/starve.so: tests/limits/starve.c | build/programs
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -o $@ $<

build/limits/scale: build/tests/limits/scale.o $(KERNEL_FREE:%.c=build/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

scale:
	@scripts/install-packages build test
	@$(MAKE) --silent all build/limits/scale build/programs/oddball
	@/usr/bin/python3 tests/limits/scale.py

# The exactness tests on four CPUs at once. Status 124 is most likely the emulator's fault.
test-parallel:
	@scripts/install-packages build guest test
	@$(MAKE) --silent test-programs
	@tests/guest/run -p -c 4 -t 1400 'python3 tests/e2e/run.py --long forced_preemption' | tee /dev/stderr | grep -q ^ok

-include $(wildcard build/tests/limits/*.d)
