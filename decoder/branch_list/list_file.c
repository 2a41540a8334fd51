// Reads a branch list. It is one message or, in newer files, a header and several messages that may be
// compressed.
#include "branch_list.pb-c.h"
#include "decoder/base/cancellation.h"
#include "decoder/branch_list/branch_list.h"
#include "decoder/recording/builder.h"

#include <zstd.h>

enum { ATOMS_PER_GROUP = 1 << 16, MOST_ATOMS = 1 << 22, MOST_BINARIES = 1 << 20 };
enum { LISTED_KERNEL = 1, LISTED_MODULE = 2 };

static const char magic[] = "simpleperf:EtmBranchList";

// One reading of a list.
struct list_reader {
    struct branch_list *list;
    struct recording *recording;
    size_t memory_limit;
    struct map pid_by_file;
};

static bool fail_damaged(const struct list_reader *reader) {
    return fail("the branch list in %s is damaged or cut short", reader->recording->path);
}

static bool check_size(const struct list_reader *reader, uint64_t size) {
    return size <= reader->memory_limit ||
           fail("the branch list in %s needs more than the memory option allows", reader->recording->path);
}

// simpleperf pads an id with zeros, and gives all zeros for none.
static struct build_id parse_build_id(const char *text) {
    struct build_id id = {0};
    bool has_bits = false;
    for (text += starts_with(text, "0x") ? 2 : 0; id.size < MAX_BUILD_ID && text[0] && text[1]; text += 2) {
        id.bytes[id.size] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
        has_bits |= id.bytes[id.size++];
    }
    return has_bits ? id : (struct build_id){0};
}

static struct mapped_file *add_file(struct recording *recording, const ListedBinary *binary) {
    struct mapped_file wanted = {
        .kind = FILE_USER, .build_id = parse_build_id(binary->build_id), .executable = true};
    wanted.path =
        arena_text(&recording->arena, binary->path.len ? (char *)binary->path.data : "", binary->path.len);
    if (binary->type == LISTED_MODULE)
        wanted.kind = FILE_MODULE;
    if (binary->type == LISTED_KERNEL) {
        wanted.kind = FILE_KERNEL;
        wanted.anchor_symbol = "";
        wanted.distinction.anchor_address = binary->kernel ? binary->kernel->start : 0;
    }
    char digits[BUILD_ID_TEXT_SIZE];
    build_id_format(&wanted.build_id, digits);
    if (wanted.build_id.size)
        wanted.build_id_text = arena_text(&recording->arena, digits, sizeof digits);
    return failed() ? NULL : recording_add_file(recording, wanted);
}

// A list does not say where anything was loaded. Each file gets a process of its own, with an id that Linux
// never gives, in which an address is the offset in the file. Returns 0 on failure.
static int32_t map_whole(struct list_reader *reader, struct mapped_file *file) {
    int32_t pid = (int32_t)map_number(&reader->pid_by_file, (uintptr_t)file);
    if (pid || (reader->pid_by_file.count == MOST_BINARIES && !fail_damaged(reader)))
        return pid;
    pid = INT32_MAX - (int32_t)reader->pid_by_file.count;
    struct change change = {
        .moment = MOMENT_FIRST,
        .kind = CHANGE_MAP,
        .pid = pid,
        .tid = pid,
        .region = {.end = UINT64_MAX, .file = file, .permissions = PERMISSION_READ | PERMISSION_EXECUTE}};
    return recording_add_change(reader->recording, change) &&
                   map_put_number(&reader->pid_by_file, (uintptr_t)file, (uintptr_t)pid)
               ? pid
               : 0;
}

static bool add_path(struct list_reader *reader, uint64_t address, const ListedPath *listed) {
    if (listed->atom_count > MOST_ATOMS || listed->atom_count > 8 * listed->atoms.len)
        return fail_damaged(reader);
    if (listed->atom_count == 0 || listed->count == 0)
        return true;
    struct counted_path path = {.address = address, .count = listed->count, .atom_count = listed->atom_count};
    uint8_t *atoms = arena_allocate(&reader->recording->arena, listed->atoms.len);
    if (!atoms)
        return false;
    path.atoms = memcpy(atoms, listed->atoms.data, listed->atoms.len);
    return vector_push(&reader->list->paths, path);
}

static bool add_groups(struct branch_list *list, struct path_group group) {
    for (size_t atoms = 0; group.first < list->paths.count; group.first = group.end, atoms = 0) {
        for (group.end = group.first; group.end < list->paths.count && atoms < ATOMS_PER_GROUP; group.end++)
            atoms += list->paths.items[group.end].atom_count;
        if (!vector_push(&list->groups, group))
            return false;
    }
    return true;
}

static bool add_binary(struct list_reader *reader, const ListedBinary *binary) {
    struct path_group group = {.file = add_file(reader->recording, binary),
                               .first = reader->list->paths.count};
    group.pid = group.file ? map_whole(reader, group.file) : 0;
    if (!group.pid)
        return false;
    for (size_t i = 0; i < binary->n_starts; i++)
        for (size_t j = 0; j < binary->starts[i]->n_paths; j++)
            if (!add_path(reader, binary->starts[i]->address, binary->starts[i]->paths[j]))
                return false;
    return add_groups(reader->list, group) && check_size(reader, vector_bytes(&reader->list->paths)) &&
           keep_going();
}

static bool read_message(struct list_reader *reader, const uint8_t *bytes, size_t size) {
    ListedMessage *message = listed_message__unpack(NULL, size, bytes);
    if (!message)
        return fail_damaged(reader);
    for (size_t i = 0; i < message->n_binaries && !failed(); i++)
        add_binary(reader, message->binaries[i]);
    if (message->branch_stacks.len)
        recording_note(reader->recording, NOTE_unsupported_trace, NO_OFFSET, message->branch_stacks.len,
                       "a list of branch stacks; open the perf.data that it was made from");
    listed_message__free_unpacked(message, NULL);
    return !failed();
}

static bool read_compressed(struct list_reader *reader, const uint8_t *bytes, size_t size) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return fail_memory();
    ZSTD_inBuffer input = {.src = bytes, .size = size};
    byte_vector message = {0};
    for (size_t wanted = 1;
         wanted && check_size(reader, message.count) && vector_reserve(&message, ZSTD_DStreamOutSize());) {
        ZSTD_outBuffer output = {.dst = message.items + message.count, .size = ZSTD_DStreamOutSize()};
        wanted = ZSTD_decompressStream(context, &output, &input);
        message.count += output.pos;
        bool is_stuck = wanted && input.pos == input.size && output.pos < output.size;
        if ((ZSTD_isError(wanted) || is_stuck) && !fail_damaged(reader))
            break;
    }
    ZSTD_freeDCtx(context);
    if (!failed())
        read_message(reader, message.items, message.count);
    vector_free(&message);
    return !failed();
}

static bool read_messages(struct list_reader *reader, struct reader rest) {
    uint32_t version = read_u32(&rest);
    bool is_compressed = read_integer(&rest, 1) == 1;
    if (version != 1)
        return fail("the branch list in %s has version %u; armtrace reads version 1", reader->recording->path,
                    version);
    while (rest.left) {
        uint32_t size = read_u32(&rest);
        const uint8_t *bytes = read_bytes(&rest, size);
        if (!bytes)
            return fail_damaged(reader);
        if (!(is_compressed ? read_compressed : read_message)(reader, bytes, size))
            return false;
    }
    return true;
}

bool branch_list_read(struct branch_list *list, struct recording *recording, size_t memory_limit) {
    struct list_reader reader = {.list = list, .recording = recording, .memory_limit = memory_limit};
    struct extent extent = recording->branch_list;
    byte_vector bytes = {0};
    if (check_size(&reader, extent.size) && file_read_onto(extent.file, extent.offset, extent.size, &bytes)) {
        if (bytes.count >= strlen(magic) && memcmp(bytes.items, magic, strlen(magic)) == 0)
            read_messages(&reader, reader_of(bytes.items + strlen(magic), bytes.count - strlen(magic)));
        else
            read_message(&reader, bytes.items, bytes.count);
    }
    vector_free(&bytes);
    map_free(&reader.pid_by_file);
    return !failed();
}
