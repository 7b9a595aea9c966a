# Benchmarks. Included by tests.mk.
.PHONY: bench bench-programs
bench-programs: all build/programs/puppet build/programs/heaps build/bench/collector build/bench/pairs build/bench/floor

build/bench/pairs: tests/bench/pairs.c $(PROGRAM_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -o $@ $<

build/bench/collector build/bench/floor: build/bench/%: build/tests/bench/%.o $(KERNEL_FREE:%.c=build/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

bench:
	@scripts/install-packages build guest test bench
	@$(MAKE) --silent bench-programs
	@/usr/bin/python3 tests/bench/run.py

-include $(wildcard build/tests/bench/*.d)
