#include "arguments.h"

#include "../tool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define URL_PREFIX "rsync://"

/* rsync's options whose value may be the next word. Any other takes one only after "=". */
static const char short_with_value[] = "efBMT@";
static const char long_with_value[]
    = " address backup-dir block-size bwlimit cc checksum-choice checksum-seed chmod chown"
      " compare-dest compress-choice compress-level compress-threads confine-root contimeout"
      " copy-as copy-dest debug early-input exclude exclude-from files-from filter groupmap iconv"
      " include include-from info link-dest log-file log-file-format log-format max-alloc"
      " max-delete max-size min-size modify-window only-write-batch out-format outbuf partial-dir"
      " password-file port protocol read-batch remote-option rsh rsync-path skip-compress sockopts"
      " stderr stop-after stop-at suffix temp-dir time-limit timeout usermap write-batch zc zl zt ";

/* What a mounted copy does anyway, or can do. */
static const char for_mounted[] = " a archive r recursive l links p perms t times P partial"
                                  " progress q quiet v verbose ";

static const char sets_partial[] = " append append-verify delay-updates inplace no-partial"
                                   " partial-dir write-devices ";

static bool is_among(const char *list, const char *name)
{
    char *word = text_of(" %s ", name);
    const bool found = NULL != strstr(list, word);
    free(word);
    return found;
}

/* Takes one of rsync's options, by its name without dashes. */
static void take(arguments_t *arguments, const char *name, const char *value)
{
    const bool is_short = 1 == strlen(name);
    char *option = text_of("%s%s", is_short ? "-" : "--", name);

    if (is_among(" old-args daemon server ", name)) {
        refuse("copy cannot pass %s to rsync.", option);
    }
    if (NULL == arguments->rsync_only && !is_among(for_mounted, name)) {
        arguments->rsync_only = must(strdup(option));
    }
    arguments->sets_partial = arguments->sets_partial || is_among(sets_partial, name);
    arguments->quiet = arguments->quiet || is_among(" q quiet ", name);
    arguments->verbose = arguments->verbose || is_among(" v verbose ", name);
    arguments->progress = arguments->progress || is_among(" P progress ", name);
    arguments->port = is_among(" port ", name) ? value : arguments->port;
    arguments->address = is_among(" address ", name) ? value : arguments->address;
    if (is_among(" 4 ipv4 6 ipv6 ", name)) {
        arguments->family = NULL != strchr(name, '4') ? "-4" : "-6";
    }
    if (is_among(" e rsh ", name)) {
        arguments->shell = value;
    } else if (is_short || NULL == value) {
        WORDS_ADD(&arguments->options, option, value);
    } else {
        char *whole = text_of("%s=%s", option, value);
        WORDS_ADD(&arguments->options, whole);
        free(whole);
    }
    free(option);
}

/* These take the option at **rest, and leave *rest at the last word that they used. */
static char *next_word(char ***rest)
{
    if (NULL == (*rest)[1]) {
        refuse("%s needs a value.", **rest);
    }
    return *++*rest;
}

static void take_short(arguments_t *arguments, char ***rest)
{
    for (const char *at = **rest + 1; '\0' != *at; at++) {
        const char name[] = {*at, '\0'};
        if (NULL != strchr(short_with_value, *at)) {
            take(arguments, name, '\0' == at[1] ? next_word(rest) : at + 1 + ('=' == at[1]));
            return;
        }
        if ('-' == *at) {
            refuse("copy has no option '%s'.", **rest);
        }
        take(arguments, name, NULL);
    }
}

static void take_long(arguments_t *arguments, char ***rest)
{
    static const struct option own[] = {PACE_OPTIONS, {0}};
    char *value = strchr(**rest, '=');
    char *name = must(strndup(**rest + 2, strcspn(**rest + 2, "=")));
    const struct option *option = own;

    while (NULL != option->name && 0 != strcmp(name, option->name)) {
        option++;
    }
    if (NULL != value) {
        value++;
    } else if (NULL != option->name || is_among(long_with_value, name)) {
        value = next_word(rest);
    }
    if (!gated_take_option(&arguments->gated, option->val, value)) {
        take(arguments, name, value);
    }
    free(name);
}

/* ssh may put these names into commands of the user's configuration, such as Match exec. */
static void check_name(const char *what, const char *name, const char *others)
{
    for (const char *at = name; '\0' != *at; at++) {
        if (NULL == strchr(ALPHANUMERIC "._-", *at) && NULL == strchr(others, *at)) {
            refuse("'%s' is not a %s name. Write ./NAME for a local file with a colon.", name,
                   what);
        }
    }
    if ('\0' == *name || '-' == *name) {
        refuse("'%s' is not a %s name.", name, what);
    }
}

/* As for rsync, an operand is remote if a colon comes before any slash. */
static bool read_remote(const char *operand, remote_t *remote)
{
    const bool is_url = 0 == strncasecmp(operand, URL_PREFIX, strlen(URL_PREFIX));
    const char *at = is_url ? operand + strlen(URL_PREFIX) : operand;
    const size_t head = strcspn(at, "[:/");
    const char *sign = memrchr(at, '@', head);

    if (!is_url && ':' != at[strcspn(at, ":/")]) {
        return false;
    }
    *remote = (remote_t){.user = NULL == sign ? NULL : must(strndup(at, sign - at))};
    at = NULL == sign ? at : sign + 1;
    const bool bracketed = '[' == *at && ']' == at[strcspn(at, "]/")];
    const size_t length = strcspn(at + bracketed, bracketed ? "]" : ":/");
    remote->host = must(strndup(at + bracketed, length));
    at += length + (bracketed ? 2 : 0);
    if (is_url && ':' == *at) {
        remote->port = must(strndup(at + 1, strcspn(at + 1, "/")));
    }
    remote->is_daemon = is_url || 0 == strncmp(at, "::", 2);
    check_name("host", remote->host, bracketed ? ":%" : "");
    if (NULL != remote->user) {
        check_name("user", remote->user, "@+");
    }
    return true;
}

static bool is_same(const char *one, const char *other)
{
    return NULL == one || NULL == other ? one == other : 0 == strcmp(one, other);
}

/* rsync lets a later source leave out the host, as in "io1:a :b". */
static void find_remote(arguments_t *arguments)
{
    const words_t *operands = &arguments->operands;
    const bool downloads = read_remote(operands->at[0], &arguments->remote);

    for (size_t i = 1; i < operands->count; i++) {
        const bool is_last = i + 1 == operands->count;
        remote_t remote = {0};
        if (downloads && !is_last && ':' == *operands->at[i]) {
            continue;
        }
        const bool is_remote = read_remote(operands->at[i], &remote);
        if (is_last && !downloads) {
            arguments->remote = remote;
            return;
        }
        if (is_last && is_remote) {
            refuse("SRC and DEST cannot both be on other hosts.");
        }
        if (!is_last && !is_same(remote.host, arguments->remote.host)) {
            refuse("'%s' and '%s' are not on one host.", operands->at[0], operands->at[i]);
        }
        free(remote.user);
        free(remote.host);
        free(remote.port);
    }
}

void arguments_read(arguments_t *arguments, int argc, char **argv)
{
    bool only_operands = false;

    *arguments = (arguments_t){.gated.dir = source_default_dir()};
    for (char **rest = argv + 1; NULL != *rest; rest++) {
        if ('\0' == **rest) {
            refuse("a file's name cannot be empty.");
        } else if (only_operands || '-' != **rest || '\0' == (*rest)[1]) {
            WORDS_ADD(&arguments->operands, *rest);
        } else if (0 == strcmp(*rest, "--")) {
            only_operands = true;
        } else if (0 == strcmp(*rest, "--help") || (2 == argc && 0 == strcmp(*rest, "-h"))) {
            (void) fputs(copy_command.help, stdout);
            exit(EXIT_SUCCESS);
        } else {
            ('-' == (*rest)[1] ? take_long : take_short)(arguments, &rest);
        }
    }
    if (arguments->operands.count < 2) {
        refuse("copy takes at least one SRC and a DEST.");
    }
    find_remote(arguments);
}
