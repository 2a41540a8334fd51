// Chooses between an access's address and its instruction, and remembers the answers.
#include "decoder/types/catalogue.h"
#include "decoder/types/function.h"

enum { CACHED_FIELDS = 1024, CACHED_PAGES = 64, PAGE_SHIFT = 12 };

const struct data_field unknown_data_field = {.offset = -1};

// An answer for an instruction, or for an address in a variable.
struct cached_field {
    const void *owner; // the mapping of the former; the binary of the latter
    uint64_t address;
    const struct data_field *field;
};

// A page that holds no binary's data, as most of the heap and the stack do not.
struct plain_page {
    const struct who *who;
    int64_t moment;
    uint64_t number;
};

struct data_field_cache {
    struct cached_field fields[CACHED_FIELDS];
    struct plain_page pages[CACHED_PAGES];
};

// A question for the DWARF.
struct question {
    struct types *types;
    uint64_t address;
    const struct data_field *answer;
    const char *type_name;
    layout_rows *rows;
    bool (*ask)(struct question *question);
    struct error refusal; // an interruption or a limit, which leaves the DWARF sound
};

static void free_types(void *subject) {
    struct types *types = subject;
    catalogue_free(types->catalogue);
    function_free(types->function);
    map_free(&types->types_by_die);
    map_free(&types->texts);
    map_free(&types->fields);
    map_free(&types->analysed_functions);
    map_free(&types->field_by_instruction);
    map_free(&types->field_by_data_address);
    vector_free(&types->text);
    vector_free(&types->pending_members);
    arena_free(&types->arena);
    free(types);
}

static bool attach_types(void *subject) {
    struct line_index *index = subject;
    if (index->types)
        return true;
    struct types *types = NEW(struct types);
    if (!types)
        return false;
    types->index = index;
    index->free_types = free_types;
    __atomic_store_n(&index->types, types, __ATOMIC_RELEASE);
    return true;
}

// NULL for a binary without DWARF.
static struct types *types_of(struct binary *binary) {
    struct line_index *index = binary_line_index(binary);
    if (!index || !index->units.count)
        return NULL;
    if (!__atomic_load_n(&index->types, __ATOMIC_ACQUIRE) && !line_index_read(index, attach_types, index))
        return NULL;
    return index->types;
}

static bool ask_and_keep_refusal(void *context) {
    struct question *question = context;
    if (question->ask(question))
        return true;
    error_take(&question->refusal);
    return question->refusal.kind != ERROR_MEMORY || fail_memory();
}

// Any failure inside line_index_read spoils the binary's DWARF, so only a shortage of memory may happen
// there.
static bool put_question(struct question *question) {
    if (!line_index_read(question->types->index, ask_and_keep_refusal, question))
        return false;
    return question->refusal.kind == ERROR_NONE || fail_with(&question->refusal);
}

static bool ask_about_instruction(struct question *question) {
    struct types *types = question->types;
    Dwarf_Die function;
    if (!catalogue_function(types, question->address, &function))
        return !failed();
    if (map_number(&types->analysed_functions, (uintptr_t)function.addr))
        return true;
    if (!function_analyse(types, &function))
        return false;
    question->answer = map_get(&types->field_by_instruction, question->address);
    return map_put_number(&types->analysed_functions, (uintptr_t)function.addr, 1);
}

// A variable's symbol that DWARF's globals lack is most likely a function's static.
static bool ask_about_variable(struct question *question) {
    struct types *types = question->types;
    struct reach reach = catalogue_variable(types, question->address, false);
    const struct symbol *symbol = symbol_table_find(&types->index->binary->symbols, question->address);
    if (!reach.type && symbol && symbol->type == SYMBOL_OBJECT && symbol->binding != BINDING_GLOBAL)
        reach = catalogue_variable(types, question->address, true);
    question->answer = reach.type ? reach_field(types, reach, 1) : NULL;
    return !failed();
}

static const struct data_field *find_and_remember(struct types *types, struct map *answers, uint64_t address,
                                                  bool (*ask)(struct question *question)) {
    // A sweep through a large array would otherwise leave an answer for every element.
    const size_t most_data_addresses = 1 << 20;
    struct question question = {.types = types, .address = address, .ask = ask};
    if (!put_question(&question))
        return &unknown_data_field;
    const struct data_field *answer = question.answer ? question.answer : &unknown_data_field;
    if (types->field_by_data_address.count > most_data_addresses)
        map_free(&types->field_by_data_address);
    map_put(answers, address, answer);
    return answer;
}

static const struct data_field *remembered(struct types *types, struct map *answers, uint64_t address,
                                           bool (*ask)(struct question *question)) {
    pthread_mutex_lock(&types->lock);
    const struct data_field *answer = map_get(answers, address);
    if (!answer)
        answer = find_and_remember(types, answers, address, ask);
    pthread_mutex_unlock(&types->lock);
    return answer;
}

static const struct data_field *field_of_variable(struct location data) {
    struct types *types = types_of(data.binary);
    if (!types || !binary_load_symbols(data.binary))
        return &unknown_data_field;
    return remembered(types, &types->field_by_data_address, data.address, ask_about_variable);
}

static const struct data_field *field_of_instruction(struct place instruction) {
    struct location code = place_location(instruction);
    struct types *types = code.binary ? types_of(code.binary) : NULL;
    if (!types || code.binary->image.summary.machine != EM_AARCH64)
        return &unknown_data_field;
    return remembered(types, &types->field_by_instruction, code.address, ask_about_instruction);
}

static bool have_cache(struct data_field_cache **cache) {
    if (!*cache)
        *cache = NEW(struct data_field_cache);
    return *cache != NULL;
}

struct location data_location_of(struct data_field_cache **cache, const struct data_access *access) {
    if (!access->has_address || !have_cache(cache))
        return (struct location){0};
    uint64_t number = access->address >> PAGE_SHIFT;
    struct plain_page *page = &(*cache)->pages[number % CACHED_PAGES];
    if (page->who == access->who && page->moment == access->moment && page->number == number)
        return (struct location){0};
    struct location location = data_location_at(access->who, access->address, access->moment);
    if (location.binary)
        return location;
    // A binary's data can start or end within the page.
    uint64_t first = number << PAGE_SHIFT, last = first + (1 << PAGE_SHIFT) - 1;
    if (!data_location_at(access->who, first, access->moment).binary &&
        !data_location_at(access->who, last, access->moment).binary)
        *page = (struct plain_page){.who = access->who, .moment = access->moment, .number = number};
    return location;
}

// The slot's field is NULL unless it holds the answer.
static struct cached_field *slot_for(struct data_field_cache *cache, const void *owner, uint64_t address) {
    struct cached_field *slot = &cache->fields[hash_mix(0, address) % CACHED_FIELDS];
    if (slot->owner != owner || slot->address != address)
        *slot = (struct cached_field){.owner = owner, .address = address};
    return slot;
}

static const struct data_field *cached_variable(struct data_field_cache *cache, struct location data) {
    if (!data.binary)
        return &unknown_data_field;
    struct cached_field *slot = slot_for(cache, data.binary, data.address);
    if (!slot->field)
        slot->field = field_of_variable(data);
    return slot->field;
}

static const struct data_field *cached_instruction(struct data_field_cache *cache, struct place instruction) {
    if (!instruction.mapping)
        return &unknown_data_field;
    struct cached_field *slot = slot_for(cache, instruction.mapping, instruction.pc);
    if (!slot->field)
        slot->field = field_of_instruction(instruction);
    return slot->field;
}

// A global's address is certain. But a global array of bytes may be an allocator's pool, and then the
// instruction knows better.
const struct data_field *data_field_of(struct data_field_cache **cache, const struct data_access *access) {
    if (!have_cache(cache))
        return &unknown_data_field;
    const struct data_field *by_address = cached_variable(*cache, data_location_of(cache, access));
    if (by_address->name)
        return by_address;
    const struct data_field *by_instruction = cached_instruction(*cache, access->instruction);
    return by_instruction->name || !by_address->type ? by_instruction : by_address;
}

static bool ask_for_layout(struct question *question) {
    bool is_ambiguous = false;
    struct type *type = catalogue_aggregate(question->types, question->type_name, false, &is_ambiguous);
    if (is_ambiguous)
        return fail("%s has several different types named %s; give the name as data_type does",
                    question->types->index->binary->file->path, question->type_name);
    return type ? type_list_layout(question->types, type, question->rows) : !failed();
}

bool binary_type_layout(struct binary *binary, const char *type_name, layout_rows *rows) {
    struct types *types = types_of(binary);
    if (!types)
        return !failed();
    struct question question = {.types = types, .type_name = type_name, .rows = rows, .ask = ask_for_layout};
    pthread_mutex_lock(&types->lock);
    bool ok = put_question(&question);
    pthread_mutex_unlock(&types->lock);
    return ok;
}
