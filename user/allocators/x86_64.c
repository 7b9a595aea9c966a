#include "allocators/flow.h"

#include <Zydis/Zydis.h>
#include <fnmatch.h>

#define MOST_INSTRUCTIONS 20000
#define LONGEST_PROLOGUE 32

struct instruction {
    uint64_t address, next;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const struct image *image, uint64_t address, struct instruction *instruction)
{
    unsigned char bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecoder decoder;
    size_t size = image_read_code(image, address, bytes, sizeof(bytes));
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->decoded,
                                           instruction->operands)))
        return false;
    instruction->address = address;
    instruction->next = address + instruction->decoded.length;
    return true;
}

static bool is_jump(const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->decoded.meta.category;
    return category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR;
}

static bool falls_through(const struct instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    return mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET &&
           mnemonic != ZYDIS_MNEMONIC_UD2 && mnemonic != ZYDIS_MNEMONIC_HLT &&
           mnemonic != ZYDIS_MNEMONIC_INT3;
}

static struct binding direct_target(const struct image *image, const struct instruction *jump)
{
    ZyanU64 target;
    if (ZYAN_FAILED(
            ZydisCalcAbsoluteAddress(&jump->decoded, jump->operands, jump->address, &target)))
        return (struct binding){"", 0};
    bool through_table = jump->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    return through_table ? image_binding(image, target) : (struct binding){"", target};
}

/* Looks through a stub of the procedure linkage table, where a probe would meet every caller. */
static struct binding jump_target(const struct image *image, const struct instruction *jump)
{
    struct binding target = direct_target(image, jump);
    struct instruction stub;
    if (jump->decoded.mnemonic != ZYDIS_MNEMONIC_JMP || !decode(image, target.address, &stub) ||
        (stub.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 && !decode(image, stub.next, &stub)))
        return target;
    bool is_stub = stub.decoded.mnemonic == ZYDIS_MNEMONIC_JMP &&
                   stub.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   stub.operands[0].mem.base == ZYDIS_REGISTER_RIP;
    return is_stub ? direct_target(image, &stub) : target;
}

struct flow {
    exit_vec exits;
    VEC(uint64_t) jump_targets;
};

static void note_jump(struct flow *flow, const struct image *image, const struct instruction *jump)
{
    struct binding target = jump_target(image, jump);
    bool passes_block = fnmatch("*mem@(set|cpy|move)", target.name, FNM_EXTMATCH) == 0;
    if (target.address && !passes_block)
        VEC_PUSH(&flow->jump_targets, target.address);
    else
        VEC_PUSH(&flow->exits,
                 (struct function_exit){jump->address,
                                        passes_block ? MANNER_PASSES_BLOCK : MANNER_VANISHES});
}

static void follow(const struct image *image, uint64_t entry, const struct id_map *stops,
                   struct flow *flow)
{
    struct id_map seen = {0};
    size_t targets_followed = 0;
    for (uint64_t address = entry; seen.count < MOST_INSTRUCTIONS;) {
        struct instruction instruction;
        bool goes_on = !id_map_get(&seen, address) && !id_map_get(stops, address) &&
                       decode(image, address, &instruction);
        if (goes_on) {
            id_map_put(&seen, address, true);
            if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_RET)
                VEC_PUSH(&flow->exits, (struct function_exit){address, MANNER_PLAIN});
            else if (is_jump(&instruction))
                note_jump(flow, image, &instruction);
        }
        if (goes_on && falls_through(&instruction))
            address = instruction.next;
        else if (targets_followed < flow->jump_targets.count)
            address = flow->jump_targets.at[targets_followed++];
        else
            break;
    }
    id_map_clear(&seen);
}

exit_vec flow_find_exits(const struct image *image, uint64_t entry,
                         const struct id_map *return_probed)
{
    struct flow flow = {0};
    follow(image, entry, return_probed, &flow);
    VEC_FREE(&flow.jump_targets);
    return flow.exits;
}

/* See branch_setup_xol_ops and push_setup_xol_ops in the kernel's arch/x86/kernel/uprobes.c. */
static bool is_emulated(const struct instruction *instruction)
{
    ZydisOperandType operand = instruction->operands[0].type;
    if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_PUSH)
        return operand == ZYDIS_OPERAND_TYPE_REGISTER;
    return is_jump(instruction) && operand == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

/* Calls and jumps count, as they write the instruction pointer. */
static bool disturbs(const struct instruction *instruction, ZydisRegister argument)
{
    for (int i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->reg.value == ZYDIS_REGISTER_RIP ||
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
                argument)
            return true;
    }
    return !falls_through(instruction);
}

static bool is_jumped_into(const struct image *image, uint64_t entry, uint64_t place)
{
    struct flow flow = {0};
    bool jumped_into = false;
    follow(image, entry, &(struct id_map){0}, &flow);
    VEC_EACH (target, &flow.jump_targets)
        jumped_into |= *target > entry && *target <= place;
    VEC_FREE(&flow.exits);
    VEC_FREE(&flow.jump_targets);
    return jumped_into;
}

uint64_t flow_find_cheap_place(const struct image *image, uint64_t entry, int argument)
{
    static const ZydisRegister arguments[] = {
        ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
        ZYDIS_REGISTER_RCX,  ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9};
    struct instruction instruction = {.next = entry};
    for (int i = 0; i < LONGEST_PROLOGUE && decode(image, instruction.next, &instruction); i++) {
        if (is_emulated(&instruction))
            return is_jumped_into(image, entry, instruction.address) ? entry : instruction.address;
        if (disturbs(&instruction, arguments[argument]))
            break;
    }
    return entry;
}
