# libFuzzer, with ASan and UBSan, on each parser. Included by tests.mk.
# make fuzz [FUZZERS='options requests'] [FUZZ_SECONDS=600]
.PHONY: fuzz fuzz-programs
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS := 600
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(KERNEL_FREE:%.c=build/fuzz/%.o)

build/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(INCLUDES) $(FUZZ_FLAGS) -MD -MP -c -o $@ $<

build/fuzz/user/report/html.o: user/report/page.html user/report/page.js

build/fuzz/kernel-free.a: $(FUZZ_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

# A fuzzer stands in for a function NAME by defining __wrap_NAME.
$(FUZZERS:%=build/fuzz/%): build/fuzz/%: build/fuzz/tests/fuzz/%.o build/fuzz/kernel-free.a
	$(CLANG) $(FUZZ_FLAGS) -o $@ $(filter %.o, $^) $(filter %.a, $^) $(filter-out -lbpf, $(LDLIBS)) \
		$$(nm --defined-only $< | sed -n 's/.* __wrap_/-Wl,--wrap=/p')

build/fuzz/requests: build/fuzz/user/tracker/answers.o build/fuzz/tests/unit/scene.o

fuzz-programs: $(FUZZERS:%=build/fuzz/%)

fuzz:
	@scripts/install-packages build test
	@$(MAKE) --silent fuzz-programs
	@tests/fuzz/run -t $(FUZZ_SECONDS) $(FUZZERS)

-include $(wildcard build/fuzz/*/*.d build/fuzz/*/*/*.d)
