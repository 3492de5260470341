/*
 * rsync leaves ~ and wildcards to the remote shell, and its releases differ in what else they hide
 * from that: before 3.2.4 nothing, and 3.2.7 not ` or a newline. So the shell gets only words in
 * which it can find no more than those. Any other goes in rsync's protocol, where we must stand in
 * for ~.
 */
#include "remote_names.h"

#include "../tool.h"
#include "rsync.h"

#include <stdlib.h>
#include <string.h>

static bool are_inert(const words_t *words)
{
    for (size_t i = 0; i < words->count; i++) {
        for (const char *at = words->at[i]; '\0' != *at; at++) {
            if ((unsigned char) *at < 0x80 && NULL == strchr(ALPHANUMERIC "._-/~*?[],:=+@%", *at)) {
                return false;
            }
        }
    }
    return true;
}

/* Returns NULL for an operand on this host. */
static char *path_in(const arguments_t *arguments, size_t index)
{
    char *operand = arguments->operands.at[index];

    if (arguments->downloads == (index + 1 == arguments->operands.count)) {
        return NULL;
    }
    char *bracket = operand + strcspn(operand, "[:");
    return strchr('[' == *bracket ? strchr(bracket, ']') : operand, ':') + 1;
}

/* Makes each path that starts with a home relative to it. Returns that home, or NULL. */
static char *leave_homes(arguments_t *arguments)
{
    char *home = NULL;

    for (size_t i = 0; i < arguments->operands.count; i++) {
        char *path = path_in(arguments, i);
        if (NULL == path || '/' == *path) {
            continue;
        }
        const size_t length = '~' == *path ? strcspn(path, "/") : 0;
        /* A shell takes anything else for a plain name. */
        const bool is_home = length > 0 && length == 1 + strspn(path + 1, ALPHANUMERIC "._-");
        char *own = must(strndup(path, is_home ? length : 0));
        if ((NULL != home && 0 != strcmp(home, own))
            || (is_home && NULL != strstr(arguments->program, "cd "))) {
            refuse("beside a name that a shell might run, '%s' must be a full path.", path);
        }
        free(home);
        home = own;
        if (is_home) {
            *path = '.';
            memmove(path + 1, path + length, strlen(path + length) + 1);
        }
    }
    if (NULL != home && '\0' == *home) {
        free(home);
        home = NULL;
    }
    return home;
}

void remote_names_protect(arguments_t *arguments, words_t *options)
{
    words_t words = {0};

    unsetenv("RSYNC_OLD_ARGS");
    words_append(&words, &arguments->remote_values, 0);
    for (size_t i = 0; i < arguments->operands.count; i++) {
        WORDS_ADD(&words, path_in(arguments, i));
    }
    const bool is_inert = are_inert(&words);
    if (!is_inert && arguments->forbids_secluding) {
        /* That option came with the escaping. */
        const bool escapes = rsync_has_option("--old-args");
        for (size_t i = 0; i < words.count; i++) {
            const words_t word = {.at = words.at + i, .count = 1};
            if (escapes ? NULL != strpbrk(*word.at, "`\n\r") : !are_inert(&word)) {
                refuse("with --no-s, the other host's shell might run '%s'.", *word.at);
            }
        }
    }
    words_clear(&words);
    if (is_inert || arguments->forbids_secluding) {
        return;
    }
    if (NULL != arguments->home_path) {
        refuse("beside a name that a shell might run, '%s' must be a full path.",
               arguments->home_path);
    }
    WORDS_ADD(options, "-s");
    char *home = leave_homes(arguments);
    if (NULL != home) {
        arguments->program = text_of("cd %s && %s", home, arguments->program);
        free(home);
    }
}
