// Follows the code along the packets, through cached blocks. Where the trace contradicts the code it makes a
// gap and waits for the next address.
#include "decoder/etm/follower.h"

#include "decoder/base/cancellation.h"

enum { LONGEST_TRIAL = 1 << 14 };
// The return address of an exception that a Cortex-M took straight from another's end.
#define TAIL_CHAINED 0xfffffffe

enum walk_end { AT_WAYPOINT, AT_STOP, AT_NO_CODE, AT_LIMIT };

// The instructions that a walk went through.
struct walk {
    enum walk_end end;
    struct range range;
    const struct basic_block *block; // AT_WAYPOINT: the one that ends in it
};

static void take_packet(struct follower *follower);

static void forget_pc(struct follower *follower) {
    follower->has_pc = false;
    follower->return_is_pending = false;
    follower->has_resume_pc = false;
    follower->block = NULL;
}

static void set_pc(struct follower *follower, uint64_t pc, bool is_thumb) {
    forget_pc(follower);
    follower->pc = pc;
    follower->is_thumb = is_thumb;
    follower->has_pc = true;
}

// An address that was compressed against 64-bit ones has their upper half, and its context may come after it.
static uint64_t in_current_width(const struct follower *follower, uint64_t address) {
    return follower->has_context && !follower->is_64_bit ? (uint32_t)address : address;
}

// The target waits until now because a context packet may follow its address.
static void settle(struct follower *follower) {
    if (follower->has_pc)
        builder_arrive(follower->builder, in_current_width(follower, follower->pc));
}

static void lose_track(struct follower *follower) {
    forget_pc(follower);
    follower->returns.count = 0;
}

static const uint64_t *gap_origin(const struct follower *follower) {
    return follower->has_pc && !follower->builder->gap.is_open ? &follower->pc : NULL;
}

static void add_gap(struct follower *follower, enum note_kind reason) {
    settle(follower);
    builder_add_gap(follower->builder, reason, gap_origin(follower));
    lose_track(follower);
}

static void add_mismatch_at(struct follower *follower, const uint64_t *address) {
    builder_add_mismatch(follower->builder, address);
    lose_track(follower);
}

// In a gap nothing is known that the trace could contradict.
static void add_mismatch(struct follower *follower) {
    if (!follower->builder->gap.is_open)
        add_mismatch_at(follower, gap_origin(follower));
}

// An indirect branch with no address after it went to the top of the return stack.
static bool can_follow(struct follower *follower) {
    struct return_stack *returns = &follower->returns;
    if (follower->return_is_pending && returns->count) {
        uint64_t address = returns->addresses[returns->top-- % RETURN_STACK_DEPTH];
        returns->count--;
        set_pc(follower, address & ~(uint64_t)1, address & 1);
    }
    follower->pc = in_current_width(follower, follower->pc);
    return follower->has_pc && follower->has_context;
}

// Atoms right after an exception, with no address between, go on from where it was taken.
static bool can_take_atoms(struct follower *follower) {
    if (follower->has_resume_pc) {
        builder_add_gap(follower->builder, NOTE_trace_on, NULL);
        set_pc(follower, follower->pc, follower->is_thumb);
    }
    return can_follow(follower);
}

// Follows from the packet in hand up to the next boundary, as if the code ran within `window`, and undoes it.
static bool trace_fits(struct follower *follower, struct window window, const struct packet **trial_end) {
    struct follower copy = *follower;
    struct trial trial;
    builder_start_trial(copy.builder, &trial);
    builder_narrow_window(copy.builder, window);
    copy.is_trial = true;
    const struct packet *last = copy.packet + MIN(copy.end - copy.packet - 1, LONGEST_TRIAL);
    for (bool goes_on = true; goes_on; copy.packet++) {
        goes_on = copy.packet < last && !is_boundary(copy.packet);
        take_packet(&copy);
        goes_on &= copy.builder->contradictions == trial.saved.contradictions;
    }
    *trial_end = copy.packet;
    return builder_end_trial(copy.builder, &trial);
}

// Without times, several mappings can have held an address. If the trace contradicts all but one, it was
// that.
static void choose_among_rivals(struct follower *follower) {
    struct window rivals[MOST_RIVALS];
    size_t count = builder_rival_windows(follower->builder, follower->pc, rivals);
    size_t fitting = 0, chosen = 0;
    for (size_t i = 0; i < count; i++) {
        const struct packet *trial_end;
        if (trace_fits(follower, rivals[i], &trial_end)) {
            fitting++;
            chosen = i;
        }
        follower->undecided_until = MAX(follower->undecided_until, trial_end);
    }
    if (fitting != 1)
        return;
    builder_narrow_window(follower->builder, rivals[chosen]);
    follower->undecided_until = follower->packet;
}

// Call it before any of the packet in hand has been used, other than the atoms that are no longer in `atoms`.
static void settle_ambiguity(struct follower *follower) {
    if (follower->is_trial || follower->packet < follower->undecided_until)
        return;
    const struct code_view *view = builder_view(follower->builder, follower->pc);
    if (view && view->why_no_code == NOTE_ambiguous_code)
        choose_among_rivals(follower);
}

static struct basic_block *block_at_pc(struct follower *follower, struct code_view **view) {
    *view = builder_view(follower->builder, follower->pc);
    if (!*view)
        return NULL;
    struct block_cache *cache = block_cache_for(*view, follower->builder->flow->unit, follower_isa(follower));
    return cache ? block_at(cache, *view, follower->pc) : NULL;
}

static void enter_block(struct follower *follower) {
    struct basic_block *block = block_at_pc(follower, &follower->view);
    if (block && block->has_end && block_size(block) <= follower->view->end - follower->pc) {
        builder_resume(follower->builder, follower->pc);
        follower->block = block;
    }
}

// Adds the instructions of a block that lie wholly before `end`. None of them is a waypoint.
static void walk_part(struct follower *follower, const struct code_view *view, uint64_t end,
                      struct range *range) {
    for (;;) {
        uint8_t bytes[2] = {0};
        if (range->isa == ISA_T32)
            code_span_read(&view->span, follower->pc, bytes, sizeof bytes);
        unsigned size = range->isa == ISA_T32 ? t32_size(bytes[1]) : 4;
        if (size > end - follower->pc)
            return;
        range->last = follower->pc;
        range->count++;
        follower->pc += size;
    }
}

static void walk_whole(struct follower *follower, const struct basic_block *block, struct walk *walk) {
    walk->range.last = follower->pc + block_last_offset(block);
    walk->range.count += block->instructions;
    walk->range.flags = block->flags;
    walk->block = block;
    follower->pc += block_size(block);
}

// Walks from the pc to the next waypoint, across mappings, but not past `stop`. Leaves the pc after the
// range.
static struct walk walk_to(struct follower *follower, uint64_t stop) {
    struct walk walk = {.end = AT_WAYPOINT,
                        .range = {.start = follower->pc, .flags = KIND_NONE, .isa = follower_isa(follower)}};
    follower->block = NULL;
    while (follower->pc < stop && follower->pc - walk.range.start < MAX_RANGE_SIZE) {
        struct code_view *view;
        const struct basic_block *block = block_at_pc(follower, &view);
        uint64_t before = follower->pc;
        if (block && block_size(block) <= MIN(view->end, stop) - before) {
            walk_whole(follower, block, &walk);
            if (block->has_end)
                return walk;
        } else if (block) {
            walk_part(follower, view, MIN(view->end, stop), &walk.range);
        }
        if (follower->pc == before) {
            walk.end = block && stop < view->end ? AT_LIMIT : AT_NO_CODE;
            return walk;
        }
    }
    walk.end = follower->pc == stop ? AT_STOP : AT_LIMIT;
    return walk;
}

static void stop_at_missing_code(struct follower *follower, struct range range) {
    if (range.count)
        builder_add_range(follower->builder, range, false);
    builder_add_missing_code(follower->builder, follower->pc);
    lose_track(follower);
}

// The pc is just after the branch.
static void take_branch(struct follower *follower, const struct walk *walk) {
    const struct basic_block *block = walk->block;
    if ((block->flags & STEP_KIND) == KIND_CALL)
        push_return(&follower->returns, follower->pc | follower->is_thumb);
    if (block->flags & STEP_INDIRECT) {
        forget_pc(follower);
        follower->return_is_pending = follower->uses_return_stack;
        return;
    }
    const struct code_view *view =
        block->displacement ? NULL : builder_view(follower->builder, walk->range.last);
    if (view && view->span.code && view->span.code->unrelocated) {
        forget_pc(follower);
        builder_add_gap(follower->builder, NOTE_no_code, NULL);
        return;
    }
    follower->pc = block_target(block, walk->range.isa, walk->range.last);
    follower->is_thumb ^= block->switches_isa;
}

// The general case of one atom.
static void follow_atom(struct follower *follower, bool executed) {
    struct builder *builder = follower->builder;
    struct walk walk = {.end = AT_WAYPOINT, .range = {.start = follower->pc, .isa = follower_isa(follower)}};
    if (follower->block)
        walk_whole(follower, follower->block, &walk);
    else
        walk = walk_to(follower, UINT64_MAX);
    follower->block = NULL;
    if (walk.end == AT_NO_CODE) {
        stop_at_missing_code(follower, walk.range);
    } else if (walk.end == AT_WAYPOINT &&
               (executed || block_can_fall_through(walk.block, walk.range.isa, walk.range.count))) {
        builder_add_range(builder, walk.range, executed);
        if (executed && walk.range.flags != KIND_NONE)
            take_branch(follower, &walk);
    } else if (walk.end == AT_WAYPOINT && builder->trusts_code) {
        builder_add_range(builder, walk.range, false);
        builder_add_mismatch(builder, &follower->pc);
    } else {
        add_mismatch_at(follower, &walk.range.start);
    }
}

// Takes one atom the slow way, and links the blocks so that next time it need not.
static void follow_and_link(struct follower *follower) {
    struct basic_block *from = follower->block;
    const struct code_view *view = follower->view;
    bool executed = follower->atoms & 1;
    follow_atom(follower, executed);
    follower->atoms >>= 1;
    follower->atom_count--;
    if (!from || !follower->has_pc || follower->builder->gap.is_open || (executed && from->switches_isa))
        return;
    enter_block(follower);
    if (follower->block && follower->view == view)
        atomic_store_explicit(&from->next[executed], follower->block, memory_order_release);
}

static void follow_atoms(struct follower *follower) {
    if (follower->atom_count == 0) {
        follower->atoms = follower->packet->value;
        follower->atom_count = follower->packet->detail;
    }
    while (follower->atom_count > 0) {
        if (!follower->block && !can_take_atoms(follower)) {
            add_mismatch(follower);
            follower->atom_count = 0;
            return;
        }
        if (!follower->block) {
            settle_ambiguity(follower);
            enter_block(follower);
        }
        if (follower->block && !follower->is_trial)
            follow_links(follower);
        if (follower->atom_count > 0)
            follow_and_link(follower);
    }
}

// The branch at the packet's address was taken, and those on the way to it were not.
static void follow_to_source(struct follower *follower) {
    uint64_t source = in_current_width(follower, follower->packet->value);
    if (!can_follow(follower) || source - follower->pc > MAX_RANGE_SIZE) {
        add_mismatch(follower);
        set_pc(follower, source, follower->packet->detail);
    }
    settle_ambiguity(follower);
    for (bool is_last = false; follower->has_pc && follower->has_context && !is_last;) {
        struct walk walk = walk_to(follower, source + 4);
        is_last = follower->pc > source;
        follower->pc = walk.range.start;
        bool misses_source = walk.end == AT_WAYPOINT && is_last && walk.range.last != source;
        if (walk.end == AT_STOP || walk.end == AT_LIMIT || misses_source)
            add_mismatch_at(follower, &walk.range.start);
        else
            follow_atom(follower, is_last);
    }
}

// Goes on through waypoints as if they were other instructions.
static void walk_on_to(struct follower *follower, uint64_t stop, struct walk *walk) {
    while (walk->end == AT_WAYPOINT && follower->pc != stop) {
        struct walk more = walk_to(follower, stop);
        walk->end = more.end;
        walk->range.count += more.range.count;
        walk->range.last = more.range.count ? more.range.last : walk->range.last;
    }
}

// Returns the address of the last instruction before the exception, or `otherwise` if it followed none.
static uint64_t follow_to_exception(struct follower *follower, uint64_t return_address, uint64_t otherwise) {
    struct builder *builder = follower->builder;
    if (return_address - follower->pc > MAX_RANGE_SIZE) {
        add_mismatch(follower);
        return otherwise;
    }
    struct walk walk = walk_to(follower, return_address);
    bool passes_branch = walk.end == AT_WAYPOINT && follower->pc != return_address;
    if (builder->trusts_code)
        walk_on_to(follower, return_address, &walk);
    walk.range.flags = KIND_NONE;
    if (walk.end == AT_NO_CODE) {
        stop_at_missing_code(follower, walk.range);
        return otherwise;
    }
    if (follower->pc != return_address) {
        add_mismatch_at(follower, &walk.range.start);
        return otherwise;
    }
    if (walk.range.count)
        builder_add_range(builder, walk.range, false);
    else
        builder_resume(builder, return_address);
    if (passes_branch)
        add_mismatch(follower);
    return walk.range.count ? walk.range.last : otherwise;
}

static size_t index_of(const struct follower *follower) {
    return (size_t)(follower->packet - follower->builder->packets->list.items);
}

static void take_context(struct follower *follower) {
    builder_set_context(follower->builder, follower->packet->detail, follower->packet->value);
    builder_cross_boundary(follower->builder, index_of(follower));
    follower->has_context = true;
    follower->is_64_bit = follower->packet->detail & CONTEXT_64_BIT;
    follower->block = NULL;
}

// Moves on to the address that belongs to the packet in hand.
static void skip_to(struct follower *follower, const struct packet *address) {
    while (++follower->packet < address)
        if (follower->packet->type == PACKET_CONTEXT)
            take_context(follower);
}

static void take_exception(struct follower *follower) {
    struct builder *builder = follower->builder;
    const struct trace_unit *unit = builder->flow->unit;
    const struct packet *exception = follower->packet;
    const struct packet *address = packets_address_after(builder->packets, index_of(follower));
    if (address && !(exception->detail & EXCEPTION_IS_BRANCH_TARGET) && can_follow(follower))
        settle_ambiguity(follower);
    if (address)
        skip_to(follower, address);
    if (address && unit->profile == 'M' && (uint32_t)(address->value | 2) == TAIL_CHAINED)
        address = NULL;
    uint64_t return_address = address ? in_current_width(follower, address->value) : 0;
    uint64_t last = return_address - (address && address->detail ? 2 : 4);
    if (address && exception->detail & EXCEPTION_IS_BRANCH_TARGET)
        set_pc(follower, return_address, address->detail);
    if (address && can_follow(follower))
        last = follow_to_exception(follower, return_address, last);
    settle(follower);
    uint64_t from = exception_is_call(unit, (uint32_t)exception->value) ? last : return_address;
    builder_add_exception(builder, (uint32_t)exception->value, address ? &from : NULL);
    forget_pc(follower);
    follower->has_resume_pc = address != NULL;
    follower->pc = return_address;
    follower->is_thumb = address && address->detail;
    builder_cross_boundary(builder, index_of(follower));
}

// A count of instructions says which they were only if no branch lies before the last.
static void follow_count(struct follower *follower, uint64_t count, uint64_t next) {
    uint64_t start = follower->pc;
    struct walk walk = walk_to(follower, UINT64_MAX);
    bool ends_at_waypoint = walk.end == AT_WAYPOINT && walk.range.count == count;
    if (!ends_at_waypoint) {
        follower->pc = start;
        walk = walk_to(follower, next);
    }
    if (count > 0 && walk.range.count == count && (ends_at_waypoint || walk.end == AT_STOP)) {
        bool is_taken = !(walk.range.flags & STEP_CONDITIONAL) || follower->pc != next;
        builder_add_range(follower->builder, walk.range, is_taken);
        return;
    }
    builder_resume(follower->builder, start);
    builder_add_gap(follower->builder, NOTE_unknown_path, &start);
}

static void take_q(struct follower *follower) {
    const struct packet *address = packets_address_after(follower->builder->packets, index_of(follower));
    if (address && can_follow(follower))
        follow_count(follower, follower->packet->value, in_current_width(follower, address->value));
    else
        add_gap(follower, NOTE_unknown_path);
    lose_track(follower);
}

// With branch broadcast, and at each sync point, the trace repeats an address that the code already gave.
static void take_address(struct follower *follower) {
    const struct packet *packet = follower->packet;
    if (!follower->has_pc || follower->pc != in_current_width(follower, packet->value)) {
        if (follower->has_pc)
            add_mismatch(follower);
        set_pc(follower, packet->value, packet->detail);
    }
    builder_set_anchor(follower->builder, in_current_width(follower, packet->value));
}

static void take_pause(struct follower *follower, enum note_kind reason) {
    add_gap(follower, reason);
    builder_cross_boundary(follower->builder, index_of(follower));
}

// Trace Info empties the unit's return stack but not ours: the branch before it may still need the top entry,
// and the unit never refers to the others again.
static void take_packet(struct follower *follower) {
    struct builder *builder = follower->builder;
    const struct packet *packet = follower->packet;
    builder->offset = packet->offset;
    switch (packet->type) {
    case PACKET_ATOMS: follow_atoms(follower); break;
    case PACKET_ADDRESS: take_address(follower); break;
    case PACKET_EXCEPTION: take_exception(follower); break;
    case PACKET_EXCEPTION_RETURN: builder_mark_exception_return(builder); break;
    case PACKET_SOURCE_ADDRESS: follow_to_source(follower); break;
    case PACKET_Q: take_q(follower); break;
    case PACKET_CONTEXT: take_context(follower); break;
    case PACKET_CYCLES: builder_add_cycles(builder, packet->value); break;
    case PACKET_INSTRUMENTATION:
        if (!follower->is_trial)
            builder_add_instrumentation(builder, packet);
        break;
    case PACKET_TRACE_ON: take_pause(follower, NOTE_trace_on); break;
    case PACKET_TIMESTAMP:
        builder_add_timestamp(builder, packet->value);
        if (builder->viewpoint.recent[0] != follower->view)
            follower->block = NULL;
        break;
    case PACKET_BREAK:
        take_pause(follower, (enum note_kind)packet->value);
        follower->has_context = false;
        break;
    default: break;
    }
}

// Now and then, and wherever rows change their owner. False if decoding must stop.
static bool poll(struct follower *follower) {
    struct builder *builder = follower->builder;
    size_t offset = follower->packet->offset;
    builder_reach(builder, offset);
    if (failed() || !keep_going() || !builder_has_room(builder))
        return false;
    follower->next_poll = offset + BYTES_PER_POLL;
    if (!builder->has_started)
        follower->next_poll = MIN(follower->next_poll, builder->loaded->own_start);
    if (!builder->has_ended)
        follower->next_poll = MIN(follower->next_poll, builder->loaded->own_end);
    prefetch_blocks(follower);
    return true;
}

void follow_packets(struct builder *builder) {
    const struct packet *first = builder->packets->list.items;
    struct follower follower = {.builder = builder,
                                .packet = first,
                                .end = first + builder->packets->list.count,
                                .undecided_until = first,
                                .uses_return_stack = builder->flow->unit->config & TRCCONFIGR_RETURN_STACK};
    for (; follower.packet < follower.end; follower.packet++) {
        bool must_poll = follower.packet->offset >= follower.next_poll || builder->position >= MAX_POSITION;
        if (must_poll && !poll(&follower))
            return;
        take_packet(&follower);
    }
    settle(&follower);
}
