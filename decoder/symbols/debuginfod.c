// Fetches files by build id. The client library is loaded on first use: it pulls in libcurl, which would
// multiply the time to load the extension.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/search.h"

#include <dlfcn.h>
#include <unistd.h>

typedef int find_function(void *client, const unsigned char *id, int size, char **path);

// The functions of libdebuginfod; `begin` is NULL if it is not there.
static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_progress)(void *client, int (*callback)(void *client, long done, long total));
    find_function *find_executable, *find_debug_file;
} library;

static void load_library(void) {
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle)
        return;
    library.end = dlsym(handle, "debuginfod_end");
    library.set_progress = dlsym(handle, "debuginfod_set_progressfn");
    library.find_executable = dlsym(handle, "debuginfod_find_executable");
    library.find_debug_file = dlsym(handle, "debuginfod_find_debuginfo");
    library.begin = dlsym(handle, "debuginfod_begin");
}

static int should_cancel(void *client, long done, long total) {
    (void)client, (void)done, (void)total;
    return !keep_going();
}

void search_debuginfod(struct search *search, const struct build_id *id, bool debug_file) {
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (search->found_at || failed() || !id->size || !servers || !servers[strspn(servers, " ")])
        return;
    pthread_once(&loaded, load_library);
    void *client = library.begin ? library.begin() : NULL;
    if (!client) {
        binary_reject(search->binary, "DEBUGINFOD_URLS", "needs libdebuginfod.so.1 (Debian: libdebuginfod1)");
        return;
    }
    char text[BUILD_ID_TEXT_SIZE], *path = NULL;
    build_id_format_unpadded(id, text);
    library.set_progress(client, should_cancel);
    find_function *find = debug_file ? library.find_debug_file : library.find_executable;
    int descriptor = find(client, (unsigned char *)text, 0, &path);
    if (descriptor >= 0) {
        close(descriptor);
        search_under(search, "", path);
        free(path);
    }
    library.end(client);
}
