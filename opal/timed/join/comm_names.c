#include "opal/timed/join/comm_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Rows point to it, so a new name for the communicator is a new one of these. */
typedef struct timed_given_name {
    struct timed_given_name *older;
    int32_t rank;
    char text[TIMED_NAME_BYTES];
} given_t;

static void give(timed_comm_names_t *names, int32_t rank, uint32_t id, const char *text)
{
    const given_t *known = timed_map_get(&names->by_id, id);
    if (names->count >= TIMED_MAX_COMM_NAMES
        || (NULL != known
            && (rank != known->rank || 0 == strncmp(text, known->text, TIMED_NAME_BYTES - 1)))) {
        return;
    }
    given_t *given = calloc(1, sizeof(*given));
    if (NULL != given) {
        given->older = names->newest;
        given->rank = rank;
        memcpy(given->text, text, TIMED_NAME_BYTES - 1);
        names->newest = given;
        names->count++;
        (void) timed_map_put(&names->by_id, id, given); /* Without room it keeps its plain name. */
    }
}

void timed_comm_names_add(timed_comm_names_t *names, int32_t rank, const timed_record_t *record,
                          timed_record_name_t *first_half)
{
    const timed_record_name_t *name = &record->name;
    char text[TIMED_NAME_BYTES];

    if (0 == name->half) {
        *first_half = *name;
    } else if (name->comm == first_half->comm) {
        memcpy(text, first_half->text, sizeof(name->text));
        memcpy(text + sizeof(name->text), name->text, sizeof(name->text));
        give(names, rank, name->comm, text);
    }
}

void timed_comm_names_add_page(timed_comm_names_t *names, const timed_status_page_t *page)
{
    for (int i = TIMED_MAX_NAMES - 1; i >= 0; i--) {
        const uint32_t id = page->names[i].comm;
        if (0 != id && NULL == timed_map_get(&names->by_id, id)) {
            give(names, page->rank, id, page->names[i].text);
        }
    }
}

const char *timed_comm_names_given(const timed_comm_names_t *names, uint32_t id)
{
    const given_t *given = timed_map_get(&names->by_id, id);
    return NULL == given || '\0' == given->text[0] ? NULL : given->text;
}

const char *timed_comm_names_get(timed_comm_names_t *names, uint32_t id)
{
    static const char *const predefined[]
        = {"", [TIMED_COMM_WORLD] = "MPI_COMM_WORLD", [TIMED_COMM_SELF] = "MPI_COMM_SELF"};
    const char *given = timed_comm_names_given(names, id);

    if (NULL != given || id <= TIMED_COMM_SELF) {
        return NULL != given ? given : predefined[id];
    }
    if (id != names->plain_id) {
        names->plain_id = id;
        (void) snprintf(names->plain, sizeof(names->plain), "comm-%x", (unsigned) id);
    }
    return names->plain;
}

void timed_comm_names_clear(timed_comm_names_t *names)
{
    while (NULL != names->newest) {
        given_t *older = names->newest->older;
        free(names->newest);
        names->newest = older;
    }
    timed_map_clear(&names->by_id, NULL);
    *names = (timed_comm_names_t){0};
}
