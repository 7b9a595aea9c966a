/* Builds a file into the program as a string. The object file must depend on it, and be made with
 * -fno-lto: the assembler reads the file, and can find it only outside link-time optimisation. */
#pragma once

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n.global " #name "\n" #name ": .incbin \"" path "\"\n.byte 0\n"  \
            ".popsection");                                                                        \
    extern const char name[]
