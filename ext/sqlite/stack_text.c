#include "ext/sqlite/stack_text.h"

// Shared between the set and the SQL values that show it.
struct stack_text {
    size_t references, capacity;
    struct traced_stack shown; // holds a reference to the trace
    char characters[];
};

static void release(struct stack_text *text) {
    if (!text || --text->references > 0)
        return;
    trace_release(text->shown.trace);
    free(text);
}

static void release_characters(void *characters) {
    release((struct stack_text *)((char *)characters - offsetof(struct stack_text, characters)));
}

void stack_texts_clear(struct stack_texts *texts) {
    for (size_t i = 0; i < COUNT_OF(texts->texts); i++) {
        release(texts->texts[i]);
        texts->texts[i] = NULL;
    }
}

// One that SQLite has let go of, if there is any.
static struct stack_text **free_slot(struct stack_texts *texts) {
    size_t i = 0;
    while (i + 1 < COUNT_OF(texts->texts) && texts->texts[i] && texts->texts[i]->references > 1)
        i++;
    return &texts->texts[i];
}

static struct stack_text *writable_text(struct stack_texts *texts, struct traced_stack given) {
    struct stack_text **slot = free_slot(texts), *text = *slot;
    size_t size = given.stack->text_length + 1;
    if (text && text->references == 1 && text->shown.trace == given.trace && text->capacity >= size)
        return text;
    release(text);
    text = *slot = allocate_uninitialised(sizeof *text + 2 * size);
    if (text)
        *text = (struct stack_text){
            .references = 1, .capacity = 2 * size, .shown.trace = trace_retain(given.trace)};
    return text;
}

void stack_texts_give(struct stack_texts *texts, sqlite3_context *context, struct traced_stack given) {
    struct stack_text *text = writable_text(texts, given);
    if (!text) {
        report_to_function(context);
        return;
    }
    call_stack_write_over(given.stack, text->shown.stack, text->characters);
    text->shown.stack = given.stack;
    text->references++;
    sqlite3_result_text64(context, text->characters, given.stack->text_length, release_characters,
                          SQLITE_UTF8);
}

struct traced_stack stack_texts_recognise(const struct stack_texts *texts, sqlite3_value *value) {
    // As a blob, because asking for text would make SQLite copy it to add a NUL.
    const void *characters = sqlite3_value_type(value) == SQLITE_TEXT ? sqlite3_value_blob(value) : NULL;
    for (size_t i = 0; characters && i < COUNT_OF(texts->texts); i++)
        if (texts->texts[i] && texts->texts[i]->characters == characters)
            return texts->texts[i]->shown;
    return (struct traced_stack){0};
}
