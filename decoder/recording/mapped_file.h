// What a recording says about the files and memory that were mapped.
#pragma once

#include "decoder/base/file.h"

enum { MAX_BUILD_ID = 20, BUILD_ID_TEXT_SIZE = 2 * MAX_BUILD_ID + 1 };

// A linker's hash of a binary. The bytes past `size` are zero.
struct build_id {
    uint8_t size; // 0 when unknown
    uint8_t bytes[MAX_BUILD_ID];
};

enum file_kind { FILE_USER, FILE_KERNEL, FILE_MODULE, FILE_VDSO, FILE_JIT, FILE_BPF, FILE_DUMP, FILE_NONE };

// Besides path, kind and build id, all that tells one mapped file from another. What does not apply is 0.
struct file_distinction {
    uint64_t anchor_address; // the kernel: where its anchor symbol was at run time, if known
    uint64_t load_address;   // a module
    uint64_t code_size;      // a BPF program
    uint64_t apk_offset;     // an APK: the mapped offset, which tells its libraries apart
    uint64_t inode;          // a file that was recorded without a build id
    int32_t pid;             // JIT code: whose it is
    uint32_t is_32_bit;      // the vdso, of which a 32-bit process has its own
};

// What the mappings of a file's code show of it, to check a candidate against where there is no build id.
struct mapped_extent {
    uint64_t first_offset, end_offset; // in the file
    uint64_t end_address;
};

// What mappings map. Mappings of the same thing share one.
struct mapped_file {
    const char *path;       // printable
    const char *exact_path; // the recorded bytes, to search by
    const char *label;      // for a frame without a name, such as "[libc.so.6]"
    const char *build_id_text;
    struct file_distinction distinction;
    enum file_kind kind;
    struct build_id build_id;
    bool executable;
    bool has_namesake; // other files were mapped from the same path, and no build id tells which is which
    bool is_art_cache; // FILE_JIT: methods that Android's runtime compiled, described by simpleperf
    bool embedded_is_protobuf;

    struct mapped_extent extent;
    uint64_t inode_generation; // 0 when unknown
    const char *anchor_symbol; // FILE_KERNEL: the symbol by which KASLR is undone; "" for the start of .text
    const char *given_path;    // the ELF file to use, where an option or a snapshot names one
    struct file *dump;         // FILE_DUMP
    struct extent embedded;    // simpleperf's symbols for this file
    const struct recording *recording;
    struct binary *binary; // set by the symbols layer
};

enum { PERMISSION_READ = 1, PERMISSION_WRITE = 2, PERMISSION_EXECUTE = 4, PERMISSION_SHARED = 8 };

// Addresses that map a file from `offset` on.
struct region {
    uint64_t start, end, offset;
    struct mapped_file *file; // NULL unmaps
    uint8_t permissions;
    bool is_program;        // the text of the process's own executable; set when its space is built
    uint16_t memory_spaces; // snapshots: a set of enum memory_space
};

// The low bit of a security state's three is EL0 and EL1; Root has only EL3.
enum memory_space { SPACE_SECURE = 1, SPACE_NONSECURE = 1 << 3, SPACE_REALM = 1 << 6, SPACE_ROOT = 1 << 9 };
enum { SPACE_ANY = 0xfff };

// The recording's own copy of `wanted`, made if it is new. `wanted.path` is as it was recorded.
struct mapped_file *recording_add_file(struct recording *recording, struct mapped_file wanted);
bool are_same_mapped_file(const struct mapped_file *a, const struct mapped_file *b);
uint64_t hash_mapped_file(const struct mapped_file *file);
// Private memory without a file, whether for code or data.
bool file_is_anonymous_memory(const struct mapped_file *file);
void build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
