/* A 32-bit program with no C library: says "ready", and exits when its input ends. */
enum { EXIT = 1, READ = 3, WRITE = 4 };

static long call(long number, long first, const void *second, long third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
    return number;
}

void start(void)
{
    char byte;
    call(WRITE, 1, "ready\n", 6);
    while (call(READ, 0, &byte, 1) > 0)
        ;
    call(EXIT, 0, 0, 0);
}
