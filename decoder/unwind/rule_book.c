// The rules of one binary, by address. Threads read them without a lock. One that finds none takes the lock,
// works the rule out, and adds it.
#include "decoder/symbols/dwarf_file.h"
#include "decoder/unwind/rule.h"

const struct machine_model machine_models[] = {
    [ARCH_ARM64] = {.elf_machine = EM_AARCH64,
                    .word_size = 8,
                    .register_count = 32,
                    .stack_pointer = ARM64_SP,
                    .frame_pointer = ARM64_FP},
    [ARCH_ARM] = {.elf_machine = EM_ARM,
                  .word_size = 4,
                  .register_count = 15,
                  .stack_pointer = ARM_SP,
                  .frame_pointer = ARM_FP},
    [ARCH_X86_64] = {.elf_machine = EM_X86_64,
                     .word_size = 8,
                     .register_count = 16,
                     .stack_pointer = X86_64_SP,
                     .frame_pointer = X86_64_BP},
    [ARCH_X86] = {.elf_machine = EM_386,
                  .word_size = 4,
                  .register_count = 8,
                  .stack_pointer = X86_SP,
                  .frame_pointer = X86_BP},
};

// Its key is written before its rule, and neither changes afterwards.
struct entry {
    uint64_t key;
    _Atomic(const struct rule *) rule;
};

// A hash table. When it is half full a larger one replaces it, but it stays for those who are still reading.
struct entries {
    size_t capacity, count;
    struct entry items[];
};

// A binary's rules, and the sources of further ones.
struct rule_book {
    _Atomic(struct entries *) entries;
    pthread_mutex_t lock; // for adding entries, and for what follows
    struct map distinct_rules;
    struct arena arena;
    struct call_frame_info *call_frame_info;
    struct arm_tables *arm_tables;
};

// The working out of one rule.
struct derivation {
    struct rule_book *book;
    const struct rule_request *request;
    struct rule rule;
};

static void close_sources(struct rule_book *book) {
    call_frame_info_free(book->call_frame_info);
    arm_tables_free(book->arm_tables);
    book->call_frame_info = NULL;
    book->arm_tables = NULL;
}

static void free_book(struct rule_book *book) {
    close_sources(book);
    map_free(&book->distinct_rules);
    arena_free(&book->arena);
    free(book);
}

static struct entry *entry_for(struct entries *entries, uint64_t key) {
    for (size_t index = hash_mix(0, key);; index++) {
        struct entry *entry = &entries->items[index & (entries->capacity - 1)];
        if (!atomic_load_explicit(&entry->rule, memory_order_acquire) || entry->key == key)
            return entry;
    }
}

static const struct rule *look_up(struct rule_book *book, uint64_t key) {
    struct entry *entry = entry_for(atomic_load_explicit(&book->entries, memory_order_acquire), key);
    const struct rule *rule = atomic_load_explicit(&entry->rule, memory_order_acquire);
    return rule && entry->key == key ? rule : NULL; // a free entry may have been taken meanwhile
}

static void insert(struct entries *entries, uint64_t key, const struct rule *rule) {
    struct entry *entry = entry_for(entries, key);
    entry->key = key;
    atomic_store_explicit(&entry->rule, rule, memory_order_release);
    entries->count++;
}

static bool make_room(struct rule_book *book) {
    struct entries *old = book->entries;
    if (old && 2 * old->count < old->capacity)
        return true;
    size_t capacity = old ? 2 * old->capacity : 64;
    struct entries *grown = arena_allocate(&book->arena, sizeof *grown + capacity * sizeof(struct entry));
    if (!grown)
        return false;
    grown->capacity = capacity;
    for (size_t i = 0; old && i < old->capacity; i++)
        if (old->items[i].rule)
            insert(grown, old->items[i].key, old->items[i].rule);
    atomic_store_explicit(&book->entries, grown, memory_order_release);
    return true;
}

static bool open_book(void *subject) {
    struct binary *binary = subject;
    struct rule_book *book = NEW(struct rule_book);
    if (!book || !make_room(book)) {
        free(book);
        return false;
    }
    binary->rules = book;
    binary->free_rules = free_book;
    return true;
}

static size_t size_of(const struct rule *rule) {
    return offsetof(struct rule, registers) + rule->count * sizeof(struct operand);
}

static bool is_same_rule(const void *object, const void *wanted) {
    return size_of(object) == size_of(wanted) && memcmp(object, wanted, size_of(object)) == 0;
}

static void keep_operations(struct rule_book *book, struct operand *operand) {
    if (operand->kind != OPERAND_EXPRESSION)
        return;
    size_t size = (size_t)operand->offset * sizeof(Dwarf_Op);
    Dwarf_Op *copy = arena_allocate(&book->arena, size);
    operand->operations = copy ? memcpy(copy, operand->operations, size) : NULL;
}

// Most addresses share one of a few rules.
static const struct rule *keep_rule(struct rule_book *book, struct rule *rule) {
    keep_operations(book, &rule->cfa);
    keep_operations(book, &rule->return_address);
    for (size_t i = 0; i < rule->count; i++)
        keep_operations(book, &rule->registers[i]);
    uint64_t key = hash_bytes(0, rule, size_of(rule));
    const struct rule *known = map_find(&book->distinct_rules, &key, is_same_rule, rule);
    if (known || failed())
        return known;
    void *copy = arena_allocate(&book->arena, size_of(rule));
    return copy && map_put(&book->distinct_rules, key, copy) ? memcpy(copy, rule, size_of(rule)) : NULL;
}

static struct rule *blank(struct rule *rule) {
    *rule = (struct rule){0};
    return rule;
}

static bool try_tables(struct derivation *derivation) {
    struct rule_book *book = derivation->book;
    const struct rule_request *request = derivation->request;
    struct binary *binary = request->location.binary;
    if (request->architecture == ARCH_ARM && rule_from_arm_epilogue(request, blank(&derivation->rule)))
        return true;
    if (!book->call_frame_info)
        book->call_frame_info = call_frame_info_new(binary);
    if (book->call_frame_info &&
        rule_from_call_frame_info(book->call_frame_info, request, blank(&derivation->rule)))
        return true;
    if (failed() || rule_for_stub(request, blank(&derivation->rule)))
        return true;
    if (request->architecture != ARCH_ARM)
        return false;
    if (!book->arm_tables)
        book->arm_tables = arm_tables_new(binary);
    return book->arm_tables && rule_from_arm_tables(book->arm_tables, request, blank(&derivation->rule));
}

// On 32-bit Arm, the tables can only say that it cannot be unwound.
static bool is_entry_point(const struct rule_request *request) {
    const struct symbol *symbol = location_symbol(instruction_of(request));
    return symbol && strcmp(symbol->mangled_name, "_start") == 0;
}

static bool derive(void *context) {
    struct derivation *derivation = context;
    const struct rule_request *request = derivation->request;
    struct rule *rule = &derivation->rule;
    if (!rule_for_signal_return(request, blank(rule)) && !try_tables(derivation)) {
        if (is_entry_point(request))
            *rule = (struct rule){.end = CHAIN_COMPLETE};
        else if (!rule_for_frame_pointer(request->architecture, blank(rule)))
            *rule = (struct rule){.end = CHAIN_NO_RULE};
    }
    rule->may_be_resumed =
        rule->origin == FRAME_SIGNAL_CONTEXT || (request->is_return_address && follows_call(request));
    return !failed();
}

static const struct rule *add_rule(struct rule_book *book, const struct rule_request *request, uint64_t key) {
    const struct rule *rule = look_up(book, key);
    if (rule)
        return rule;
    struct derivation derivation = {.book = book, .request = request};
    if (!make_room(book) || !with_libdw(derive, &derivation)) {
        close_sources(book); // libdw would remember the failure as a lack of rules
        request->location.binary->had_failure = true;
        return NULL;
    }
    rule = keep_rule(book, &derivation.rule);
    if (rule)
        insert(book->entries, key, rule);
    return rule;
}

const struct rule *find_rule(const struct rule_request *request) {
    struct binary *binary = request->location.binary;
    if (!run_once(&binary->rules_opened, open_book, binary))
        return NULL;
    struct rule_book *book = binary->rules;
    uint64_t key = (request->location.address | request->is_thumb) << 1 | request->is_return_address;
    const struct rule *rule = look_up(book, key);
    if (rule)
        return rule;
    pthread_mutex_lock(&book->lock);
    rule = add_rule(book, request, key);
    pthread_mutex_unlock(&book->lock);
    return rule;
}
