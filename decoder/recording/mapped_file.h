// What a recording says about the files and memory that were mapped.
#pragma once

#include "decoder/base/file.h"

enum { MAX_BUILD_ID = 20 };

struct build_id {
    uint8_t size; // 0 when unknown
    uint8_t bytes[MAX_BUILD_ID];
};

enum file_kind { FILE_USER, FILE_KERNEL, FILE_MODULE, FILE_VDSO, FILE_JIT, FILE_BPF, FILE_DUMP, FILE_NONE };

// What mappings map. Mappings of the same thing share one.
struct mapped_file {
    const char *path;
    enum file_kind kind;
    struct build_id build_id;
    const char *build_id_text;
    int32_t pid;               // FILE_JIT: whose code it is
    const char *anchor_symbol; // FILE_KERNEL: the symbol by which KASLR is undone
    // FILE_KERNEL: that symbol's run-time address. FILE_MODULE: its load address. FILE_BPF: its size.
    // FILE_VDSO: 1 for a 32-bit process. An APK: the offset that tells its libraries apart.
    uint64_t anchor_address;
    struct file *dump;      // FILE_DUMP
    struct extent embedded; // simpleperf's symbols for this file
    bool embedded_is_protobuf, executable;
    const struct recording *recording;
    struct binary *binary; // set by the symbols layer
};

enum { PERMISSION_READ = 1, PERMISSION_WRITE = 2, PERMISSION_EXECUTE = 4, PERMISSION_SHARED = 8 };

struct region {
    uint64_t start, end, offset;
    struct mapped_file *file; // NULL unmaps
    uint8_t permissions;
    uint16_t memory_spaces; // snapshots: a set of enum memory_space
};

// The low bit of a security state's three is EL0 and EL1; Root has only EL3.
enum memory_space { SPACE_SECURE = 1, SPACE_NONSECURE = 1 << 3, SPACE_REALM = 1 << 6, SPACE_ROOT = 1 << 9 };
enum { SPACE_ANY = 0xfff };

// The recording's own copy of `wanted`, made if it is new.
struct mapped_file *recording_add_file(struct recording *recording, struct mapped_file wanted);
void build_id_format(const struct build_id *id, char text[2 * MAX_BUILD_ID + 1]);
