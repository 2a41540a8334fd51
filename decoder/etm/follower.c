// Follows A64 code along the packets, through cached blocks. Where the trace contradicts the code it makes a
// gap and waits for the next address.
#include "decoder/base/cancellation.h"
#include "decoder/etm/blocks.h"
#include "decoder/etm/builder.h"

enum { RETURN_STACK_DEPTH = 16, CONFIG_RETURN_STACK = 1 << 12, BYTES_PER_POLL = 256, MAX_ATOMS = 32 };

struct follower {
    struct builder *builder;
    bool has_pc, has_context;
    uint64_t pc;
    // The block at `pc`, if the fast path may take it: it has an end and lies wholly within `site`.
    struct block *block;
    const struct site *site;
    bool uses_return_stack, return_is_pending;
    bool has_resume_pc; // after an exception whose handler is not traced
    uint64_t resume_pc;
    uint64_t returns[RETURN_STACK_DEPTH];
    unsigned return_top, return_count;
};

static void push_return(struct follower *follower, uint64_t address) {
    follower->returns[++follower->return_top % RETURN_STACK_DEPTH] = address;
    follower->return_count = MIN(follower->return_count + 1, RETURN_STACK_DEPTH);
}

static void set_pc(struct follower *follower, uint64_t pc) {
    follower->pc = pc;
    follower->has_pc = true;
    follower->return_is_pending = follower->has_resume_pc = false;
    follower->block = NULL;
}

static void forget_pc(struct follower *follower) {
    follower->has_pc = follower->return_is_pending = follower->has_resume_pc = false;
    follower->block = NULL;
}

// The target waits until now because a context packet may follow its address.
static void settle(struct follower *follower) {
    if (follower->has_pc)
        builder_arrive(follower->builder, follower->pc);
}

static void add_gap(struct follower *follower, enum note_kind reason) {
    settle(follower);
    builder_add_gap(follower->builder, reason,
                    follower->has_pc && !follower->builder->in_gap ? &follower->pc : NULL);
    forget_pc(follower);
    follower->return_count = 0;
}

// An indirect branch with no address after it went to the top of the return stack.
static bool can_follow(struct follower *follower) {
    if (follower->return_is_pending && follower->return_count) {
        follower->return_count--;
        set_pc(follower, follower->returns[follower->return_top-- % RETURN_STACK_DEPTH]);
    }
    return follower->has_pc && follower->has_context;
}

// Atoms right after an exception, with no address between, go on from where it was taken.
static bool can_take_atoms(struct follower *follower) {
    if (follower->has_resume_pc) {
        builder_add_gap(follower->builder, NOTE_trace_on, NULL);
        set_pc(follower, follower->resume_pc);
    }
    return can_follow(follower);
}

static bool lies_within(const struct block *block, const struct site *site) {
    uint64_t address = block->offset + site->span.bias;
    return address >= site->start && address < site->end && block->size <= site->end - address;
}

static void enter_block(struct follower *follower) {
    const struct site *site = follower->site = builder_site(follower->builder, follower->pc);
    struct block *block = site && site->blocks ? block_at(site, follower->pc) : NULL;
    if (block && block->has_end && lies_within(block, site)) {
        builder_resume(follower->builder, follower->pc);
        follower->block = block;
    }
}

enum walk_end { AT_WAYPOINT, AT_STOP, AT_NO_CODE, AT_LIMIT };

// Walks from the pc to the next waypoint, across mappings, but not past `stop`. Leaves the pc after the run.
static enum walk_end walk(struct follower *follower, uint64_t stop, struct run *run,
                          const struct block **last) {
    *run = (struct run){.start = follower->pc, .flags = KIND_NONE};
    follower->block = NULL;
    while (follower->pc < stop && follower->pc - run->start < MAX_RANGE_SIZE) {
        const struct site *site = builder_site(follower->builder, follower->pc);
        const struct block *block = site && site->blocks ? block_at(site, follower->pc) : NULL;
        uint64_t size = block ? MIN(block->size, MIN(site->end, stop) - follower->pc) & ~3ULL : 0;
        if (size == 0)
            return AT_NO_CODE;
        follower->pc += size;
        run->count += (uint32_t)size / 4;
        run->last = follower->pc - 4;
        if (size == block->size && block->has_end) {
            run->flags = block->flags;
            *last = block;
            return AT_WAYPOINT;
        }
    }
    return follower->pc == stop ? AT_STOP : AT_LIMIT;
}

static void add_mismatch(struct follower *follower, uint64_t address) {
    follower->pc = address;
    builder_resume(follower->builder, address);
    add_gap(follower, NOTE_mismatch);
}

static void stop_at_missing_code(struct follower *follower, struct run run) {
    if (run.count)
        builder_add_run(follower->builder, run, false);
    builder_add_missing_code(follower->builder, follower->pc);
    forget_pc(follower);
    follower->return_count = 0;
}

// Some trace units mark a branch to the next instruction as not taken.
static bool can_fall_through(const struct block *block) {
    return block->flags & STEP_CONDITIONAL || block->flags == KIND_NONE || block->displacement == 4;
}

static void take_branch(struct follower *follower, struct run run, const struct block *block) {
    if ((block->flags & STEP_KIND) == KIND_CALL)
        push_return(follower, run.last + 4);
    if (block->flags & STEP_INDIRECT) {
        forget_pc(follower);
        follower->return_is_pending = follower->uses_return_stack;
        return;
    }
    const struct site *site = block->displacement == 0 ? builder_site(follower->builder, run.last) : NULL;
    if (site && site->span.code && site->span.code->unrelocated) {
        forget_pc(follower);
        builder_add_gap(follower->builder, NOTE_no_code, NULL);
        return;
    }
    follower->pc = run.last + (uint64_t)(int64_t)block->displacement;
}

// The general case of one atom.
static void follow_atom(struct follower *follower, bool executed) {
    struct run run;
    const struct block *block = follower->block;
    enum walk_end end = AT_WAYPOINT;
    if (block) {
        run = (struct run){follower->pc, follower->pc + block->size - 4, block->size / 4U, block->flags,
                           ISA_A64};
        follower->pc += block->size;
        follower->block = NULL;
    } else {
        end = walk(follower, UINT64_MAX, &run, &block);
    }
    if (end == AT_NO_CODE) {
        stop_at_missing_code(follower, run);
    } else if (end == AT_WAYPOINT && !executed && !can_fall_through(block) &&
               follower->builder->trusts_code) {
        builder_add_run(follower->builder, run, false);
        builder_add_gap(follower->builder, NOTE_mismatch, &follower->pc);
    } else if (end != AT_WAYPOINT || (!executed && !can_fall_through(block))) {
        add_mismatch(follower, run.start);
    } else {
        builder_add_run(follower->builder, run, executed);
        if (executed && block->flags != KIND_NONE)
            take_branch(follower, run, block);
    }
}

// Takes one atom the slow way, and links the blocks so that next time it need not.
static void follow_and_link(struct follower *follower, bool executed) {
    struct block *from = follower->block;
    const struct site *site = follower->site;
    follow_atom(follower, executed);
    if (!follower->has_pc || follower->builder->in_gap)
        return;
    enter_block(follower);
    if (from && follower->block && follower->site == site)
        atomic_store_explicit(&from->next[executed], follower->block, memory_order_release);
}

// Takes atoms for as long as the blocks are linked, without a branch on their outcome. Returns how many it
// took.
__attribute__((always_inline)) static inline unsigned follow_links(struct follower *follower, uint64_t atoms,
                                                                   unsigned count, bool keeps_ranges) {
    struct builder *builder = follower->builder;
    const struct site *site = follower->site;
    const uint64_t bias = site->span.bias, lowest = site->start - bias, highest = site->end - bias;
    const uint32_t link = site->self_link << STEP_LINK_SHIFT;
    struct step *step = builder->flow->storage.items + builder->flow->storage.count;
    struct block *block = follower->block;
    uint32_t position = builder->position;
    unsigned done = 0;
    for (; done < count; done++, atoms >>= 1) {
        struct block *next = atomic_load_explicit(&block->next[atoms & 1], memory_order_acquire);
        if (!next || next->offset < lowest || next->offset + next->size > highest)
            break;
        uint32_t start = (uint32_t)(block->offset + bias), last = start + block->size - 4;
        bool taken = (atoms & 1) & (block->flags != KIND_NONE);
        if (keeps_ranges)
            *step++ =
                (struct step){start, last, position, link | block->flags | (uint32_t)taken * RANGE_TAKEN};
        position += block->size / 4U;
        if (!keeps_ranges) {
            *step = (struct step){last, (uint32_t)(next->offset + bias), position - 1, link | block->flags};
            step += taken;
        }
        if (follower->uses_return_stack && block->flags == KIND_CALL && taken)
            push_return(follower, site->high | (last + 4));
        block = next;
    }
    builder->flow->storage.count = (size_t)(step - builder->flow->storage.items);
    builder->position = position;
    follower->block = block;
    follower->pc = block->offset + bias;
    return done;
}

static void follow_atoms(struct follower *follower, uint64_t atoms, unsigned count) {
    struct builder *builder = follower->builder;
    while (count > 0) {
        if (!follower->block && !can_take_atoms(follower)) {
            if (!builder->in_gap)
                add_gap(follower, NOTE_mismatch);
            return;
        }
        if (!follower->block)
            enter_block(follower);
        if (follower->block && vector_reserve(&builder->flow->storage, MAX_ATOMS)) {
            unsigned done = builder->keeps_ranges ? follow_links(follower, atoms, count, true)
                                                  : follow_links(follower, atoms, count, false);
            if (done == count)
                return;
            atoms >>= done;
            count -= done;
        }
        follow_and_link(follower, atoms & 1);
        atoms >>= 1;
        count--;
    }
}

// The branch at `source` was taken, and those on the way to it were not.
static void follow_to_source(struct follower *follower, uint64_t source) {
    if (!can_follow(follower) || source < follower->pc || source - follower->pc > MAX_RANGE_SIZE) {
        if (!follower->builder->in_gap)
            add_gap(follower, NOTE_mismatch);
        set_pc(follower, source);
    }
    for (bool is_last = false; follower->has_pc && follower->has_context && !is_last;) {
        struct run run;
        const struct block *block;
        enum walk_end end = walk(follower, source + 4, &run, &block);
        is_last = follower->pc > source;
        follower->pc = run.start;
        if (end == AT_STOP || end == AT_LIMIT)
            add_mismatch(follower, run.start);
        else
            follow_atom(follower, is_last);
    }
}

static void follow_to_exception(struct follower *follower, uint64_t return_address) {
    struct run run;
    const struct block *block;
    enum walk_end end = return_address - follower->pc <= MAX_RANGE_SIZE
                            ? walk(follower, return_address, &run, &block)
                            : AT_LIMIT;
    bool passes_branch = end == AT_WAYPOINT && follower->pc != return_address;
    for (struct run more;
         follower->builder->trusts_code && end == AT_WAYPOINT && follower->pc != return_address;) {
        end = walk(follower, return_address, &more, &block);
        run.count += more.count;
        run.last = follower->pc - 4;
    }
    run.flags = KIND_NONE;
    if (end == AT_LIMIT)
        add_gap(follower, NOTE_mismatch);
    else if (end == AT_NO_CODE)
        stop_at_missing_code(follower, run);
    else if (follower->pc != return_address)
        add_mismatch(follower, run.start);
    else if (run.count)
        builder_add_run(follower->builder, run, false);
    else
        builder_resume(follower->builder, return_address);
    if (passes_branch && follower->has_pc)
        add_gap(follower, NOTE_mismatch);
}

static void take_context(struct follower *follower, const struct packet *packet, size_t index) {
    builder_set_context(follower->builder, packet->detail, packet->value);
    builder_cross_boundary(follower->builder, index);
    follower->has_context = true;
    follower->block = NULL;
}

// Returns the index of the exception's last packet.
static size_t take_exception(struct follower *follower, const struct packet *packets, size_t index) {
    struct builder *builder = follower->builder;
    const struct packet *exception = &packets[index];
    bool has_address = packets_exception_address(builder->packets, index) != NULL;
    while (has_address && packets[++index].type != PACKET_ADDRESS)
        if (packets[index].type == PACKET_CONTEXT)
            take_context(follower, &packets[index], index);
    uint64_t address = packets[index].value;
    if (has_address && exception->detail & EXCEPTION_IS_BRANCH_TARGET)
        set_pc(follower, address);
    if (has_address && can_follow(follower))
        follow_to_exception(follower, address);
    settle(follower);
    address -= exception_is_call(builder->flow->unit, (uint32_t)exception->value) ? 4 : 0;
    builder_add_exception(builder, (uint32_t)exception->value, has_address ? &address : NULL);
    forget_pc(follower);
    follower->has_resume_pc = has_address;
    follower->resume_pc = packets[index].value;
    builder_cross_boundary(builder, index);
    return index;
}

// With branch broadcast, and at each sync point, the trace repeats an address that the code already gave.
static void take_address(struct follower *follower, uint64_t address) {
    if (follower->has_pc && follower->pc == address)
        return;
    if (follower->has_pc && !follower->builder->in_gap)
        add_gap(follower, NOTE_mismatch);
    set_pc(follower, address);
}

static size_t take_other(struct follower *follower, const struct packet *packets, size_t index) {
    struct builder *builder = follower->builder;
    const struct packet *packet = &packets[index];
    switch (packet->type) {
    case PACKET_EXCEPTION: return take_exception(follower, packets, index);
    case PACKET_SOURCE_ADDRESS: follow_to_source(follower, packet->value); break;
    case PACKET_CONTEXT: take_context(follower, packet, index); break;
    case PACKET_CYCLES: builder_add_cycles(builder, packet->value); break;
    case PACKET_TRACE_INFO: follower->return_count = 0; break;
    case PACKET_TIMESTAMP:
        builder_add_timestamp(builder, packet->value);
        follower->block = builder->recent[0] == follower->site ? follower->block : NULL;
        break;
    case PACKET_TRACE_ON:
    case PACKET_BREAK:
        add_gap(follower, packet->type == PACKET_BREAK ? (enum note_kind)packet->value : NOTE_trace_on);
        follower->has_context &= packet->type == PACKET_TRACE_ON;
        builder_cross_boundary(builder, index);
        break;
    default: break;
    }
    return index;
}

// In a large program, finding the block at an address takes two cache misses. Taken for many addresses at
// once, they overlap.
static void prefetch_blocks(const struct site *site, const struct packet *packet, const struct packet *end) {
    _Atomic(struct block *) *slots[BYTES_PER_POLL];
    uint64_t addresses[BYTES_PER_POLL];
    size_t count = 0;
    for (uint32_t last = packet->offset + BYTES_PER_POLL;
         packet < end && packet->offset < last && count < BYTES_PER_POLL; packet++) {
        addresses[count] = packet->value;
        count += (packet->type == PACKET_ADDRESS) & (packet->value - site->start < site->end - site->start);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(slots[i] = block_slot(site, addresses[i]));
    for (size_t i = 0; i < count; i++)
        if (slots[i])
            __builtin_prefetch(atomic_load_explicit(slots[i], memory_order_relaxed));
}

void follow_packets(struct builder *builder) {
    const struct trace_unit *unit = builder->flow->unit;
    struct follower follower = {.builder = builder, .uses_return_stack = unit->config & CONFIG_RETURN_STACK};
    const struct packet *packets = builder->packets->list.items;
    size_t next_edge = 0;
    for (size_t index = 0; index < builder->packets->list.count; index++) {
        const struct packet *packet = &packets[index];
        builder->offset = packet->offset;
        if (packet->offset >= next_edge || builder->position >= MAX_POSITION) {
            builder_reach(builder, packet->offset);
            if (failed() || !keep_going() || !builder_has_room(builder))
                return;
            next_edge = MIN(builder->has_ended     ? SIZE_MAX
                            : builder->has_started ? builder->loaded->own_end
                                                   : builder->loaded->own_start,
                            packet->offset + BYTES_PER_POLL);
            if (follower.site && follower.site->blocks && follower.site->blocks->is_large)
                prefetch_blocks(follower.site, packet, packets + builder->packets->list.count);
        }
        if (packet->type == PACKET_ATOMS)
            follow_atoms(&follower, packet->value, packet->detail);
        else if (packet->type == PACKET_ADDRESS)
            take_address(&follower, packet->value);
        else
            index = take_other(&follower, packets, index);
    }
    settle(&follower);
}
