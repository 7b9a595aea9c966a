build/programs/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -o $@ $<
