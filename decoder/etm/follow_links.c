// The follower's fast path, which nearly all atoms take. It does not branch on their outcomes, which no
// processor could predict.
#include "decoder/etm/follower.h"

enum { MOST_ATOMS_PER_POLL = 24 * BYTES_PER_POLL + 2 * MOST_ATOMS_IN_PACKET };

// What is constant in one copy of the loop.
struct variant {
    bool keeps_ranges, keeps_branches;
    bool is_general; // it copes with 32-bit code and with the return stack
};

// The block at the address after `atoms`, if that is where an indirect branch went and all else is as usual.
// A context after the address would change what it means.
static inline struct basic_block *indirect_target(const struct follower *follower, const struct packet *atoms,
                                                  const struct block_cache *cache) {
    const struct packet *address = atoms + 1;
    if (follower->end - address < 2 || address->type != PACKET_ADDRESS || address[1].type == PACKET_CONTEXT ||
        address->offset >= follower->next_poll || address->detail != follower->is_thumb ||
        !view_covers(follower->view, address->value))
        return NULL;
    uint64_t offset = address->value - follower->view->span.bias;
    _Atomic(struct basic_block *) *slot = block_slot(cache, offset);
    struct basic_block *block = slot ? atomic_load_explicit(slot, memory_order_acquire) : NULL;
    return block && block->offset == offset && block->has_end ? block : NULL;
}

static inline struct flow_point point_at(const struct builder *builder, const struct step *branch,
                                         const struct step *range, uint32_t position,
                                         struct variant variant) {
    return (struct flow_point){.branches =
                                   variant.keeps_branches ? (size_t)(branch - builder->branches->items) : 0,
                               .ranges = variant.keeps_ranges ? (size_t)(range - builder->ranges->items) : 0,
                               .position = position};
}

static inline uint32_t range_link(struct follower *follower, const struct basic_block *block) {
    enum isa isa = follower_isa(follower);
    uint32_t detail = isa == ISA_T32 ? block->instructions : 0;
    uint32_t link = builder_link(follower->builder, follower->view, follower->view, detail);
    return link << STEP_LINK_SHIFT | isa << RANGE_ISA_SHIFT;
}

// One function, so that all of its state stays in registers.
__attribute__((always_inline)) static inline void follow(struct follower *follower, struct variant variant) {
    struct builder *builder = follower->builder;
    const struct code_view *view = follower->view;
    const struct block_cache *cache = view->blocks[follower_isa(follower)];
    const uint64_t bias = view->span.bias, lowest = view->start - bias, highest = view->end - bias;
    const uint32_t link = view->self_link << STEP_LINK_SHIFT;
    struct step *branch = variant.keeps_branches ? builder->branches->items + builder->branches->count : NULL;
    struct step *range = variant.keeps_ranges ? builder->ranges->items + builder->ranges->count : NULL;
    const struct packet *packet = follower->packet;
    struct basic_block *block = follower->block;
    uint32_t position = builder->position;
    uint64_t atoms = follower->atoms;
    unsigned count = follower->atom_count;
    while (count > 0) {
        struct basic_block *next = atomic_load_explicit(&block->next[atoms & 1], memory_order_acquire);
        bool is_indirect = !next && count == 1 && atoms & 1 && block->flags & STEP_INDIRECT;
        if (is_indirect)
            next = indirect_target(follower, packet, cache);
        if (!next || next->offset < lowest || next->offset + block_size(next) > highest)
            break;

        uint32_t start = (uint32_t)(block->offset + bias), flags = block->flags;
        uint32_t last = start + (variant.is_general ? block_last_offset(block) : block_size(block) - 4);
        uint32_t taken = (uint32_t)atoms & (flags != KIND_NONE);
        if (variant.keeps_ranges) {
            uint32_t own_link = variant.is_general ? range_link(follower, block) : link;
            *range++ = (struct step){.from = start,
                                     .to = last,
                                     .position = position,
                                     .link_and_flags = own_link | flags | taken * RANGE_TAKEN};
        }
        position += block->instructions;
        if (variant.keeps_branches) {
            *branch = (struct step){.from = last,
                                    .to = (uint32_t)(next->offset + bias),
                                    .position = position - 1,
                                    .link_and_flags = link | flags};
            branch += taken;
        }
        if (variant.is_general && taken && (flags & STEP_KIND) == KIND_CALL)
            push_return(&follower->returns, (block->offset + bias + block_size(block)) | follower->is_thumb);

        block = next;
        atoms >>= 1;
        if (--count > 0)
            continue;
        if (is_indirect) {
            packet++;
            builder->anchor = (struct anchor){.point = point_at(builder, branch, range, position, variant),
                                              .pc = packet->value,
                                              .is_set = true};
        }
        if (packet + 1 < follower->end && packet[1].type == PACKET_ATOMS &&
            packet[1].offset < follower->next_poll) {
            packet++;
            atoms = packet->value;
            count = packet->detail;
        }
    }
    struct flow_point reached = point_at(builder, branch, range, position, variant);
    if (variant.keeps_branches)
        builder->branches->count = reached.branches;
    if (variant.keeps_ranges)
        builder->ranges->count = reached.ranges;
    builder->position = position;
    builder->offset = packet->offset;
    follower->packet = packet;
    follower->atoms = atoms;
    follower->atom_count = count;
    follower->block = block;
    follower->pc = block->offset + bias;
}

void follow_links(struct follower *follower) {
    struct builder *builder = follower->builder;
    size_t room = MIN(builder->packets->atom_count + 1, MOST_ATOMS_PER_POLL);
    if ((builder->branches && !vector_reserve(builder->branches, room)) ||
        (builder->ranges && !vector_reserve(builder->ranges, room)))
        return;
    if (!follower->is_64_bit || follower->uses_return_stack)
        follow(follower, (struct variant){.keeps_ranges = builder->ranges,
                                          .keeps_branches = builder->branches,
                                          .is_general = true});
    else if (builder->ranges && builder->branches)
        follow(follower, (struct variant){.keeps_ranges = true, .keeps_branches = true});
    else if (builder->ranges)
        follow(follower, (struct variant){.keeps_ranges = true});
    else if (builder->branches)
        follow(follower, (struct variant){.keeps_branches = true});
}

// In a large program, finding the block at an address takes two cache misses. Taken for many addresses at
// once, they overlap.
void prefetch_blocks(const struct follower *follower) {
    const struct code_view *view = follower->view;
    const struct block_cache *cache = view ? view->blocks[follower_isa(follower)] : NULL;
    if (!cache || !cache->is_large)
        return;
    _Atomic(struct basic_block *) *slots[BYTES_PER_POLL];
    uint64_t addresses[BYTES_PER_POLL];
    size_t count = 0;
    const struct packet *end = follower->packet + MIN(follower->end - follower->packet, BYTES_PER_POLL);
    for (const struct packet *packet = follower->packet; packet < end && packet->offset < follower->next_poll;
         packet++) {
        addresses[count] = packet->value;
        count += (packet->type == PACKET_ADDRESS) & view_covers(view, packet->value);
    }
    for (size_t i = 0; i < count; i++) {
        slots[i] = block_slot(cache, addresses[i] - view->span.bias);
        __builtin_prefetch(slots[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (slots[i])
            __builtin_prefetch(atomic_load_explicit(slots[i], memory_order_relaxed));
}
