#include "arguments.h"

#include "../tool.h"
#include "child.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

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

static const char selecting[]
    = " f filter F C cvs-exclude exclude exclude-from include include-from files-from 0 from0 r"
      " recursive no-r no-recursive d dirs R relative no-R no-relative no-implied-dirs x"
      " one-file-system L copy-links copy-unsafe-links k copy-dirlinks no-l no-links min-size"
      " max-size ";

static const char reaching[] = " 4 ipv4 6 ipv6 address port sockopts password-file early-input"
                               " protocol timeout contimeout M remote-option s secluded-args"
                               " protect-args no-s no-secluded-args no-protect-args iconv"
                               " trust-sender ";

static const char stays_here[] = " f filter exclude exclude-from include include-from out-format"
                                 " log-file log-file-format password-file early-input ";

static const char names_a_folder[]
    = " backup-dir compare-dest copy-dest link-dest partial-dir T temp-dir ";

static const char names_a_list[] = " exclude-from include-from files-from ";

/* With these a second run would pass over a file that has changed, or start a batch afresh. */
static const char passes_over[] = " append append-verify ignore-existing size-only write-batch ";

/* With these it would put a torn file in the backup's place, or miss a source that is gone or
 * older. */
static const char harms[] = " b backup backup-dir remove-source-files u update ";

static const char one_run[] = " n dry-run list-only only-write-batch read-batch ";

static const char sets_partial[] = " append append-verify delay-updates inplace no-partial"
                                   " partial-dir write-devices ";

static bool is_among(const char *list, const char *name)
{
    char *word = text_of(" %s ", name);
    const bool found = NULL != strstr(list, word);
    free(word);
    return found;
}

/* A pipe can be read once, and rsync runs several times, with other input than ours. */
static bool is_stream(const char *path)
{
    struct stat about;

    return 0 == strcmp(path, "-") || 0 == strcmp(path, "/dev/stdin")
           || 0 == strncmp(path, "/dev/fd/", strlen("/dev/fd/"))
           || 0 == strncmp(path, "/proc/", strlen("/proc/"))
           || (0 == stat(path, &about) && S_ISFIFO(about.st_mode));
}

static const char *keep_list(const char *path)
{
    const bool is_input = 0 == strcmp(path, "-");
    char block[BUFSIZ];

    if (!is_stream(path)) {
        return path;
    }
    FILE *from = is_input ? stdin : fopen(path, "re");
    const char *kept = child_scratch_path();
    FILE *to = fopen(kept, "we");
    for (size_t bytes;
         NULL != from && NULL != to && 0 != (bytes = fread(block, 1, sizeof(block), from));) {
        (void) fwrite(block, 1, bytes, to);
    }
    if (NULL == from || NULL == to || 0 != ferror(from) || 0 != ferror(to) || 0 != fclose(to)) {
        say("cannot keep what %s holds in %s: %s.", path, kept, strerror(errno));
        exit(EXIT_FAILURE);
    }
    if (!is_input) {
        (void) fclose(from);
    }
    return kept;
}

/* A rule is its name, perhaps with modifiers, and then a space or an underscore. */
static const char *keep_merged(const char *rule)
{
    const char *path = strpbrk(rule, " _");
    const bool merges = '.' == *rule || 0 == strncmp(rule, "merge", strlen("merge"));

    return merges && NULL != path && is_stream(++path)
               ? text_of("%.*s%s", (int) (path - rule), rule, keep_list(path))
               : rule;
}

/* A password is to be on no disk. */
static void keep_password(const char *path)
{
    FILE *from = 0 == strcmp(path, "-") ? stdin : fopen(path, "re");
    char line[BUFSIZ];

    if (NULL == from || NULL == fgets(line, sizeof(line), from)) {
        refuse("there is no password in %s.", path);
    }
    line[strcspn(line, "\r\n")] = '\0';
    setenv("RSYNC_PASSWORD", line, 1);
    if (stdin != from) {
        (void) fclose(from);
    }
}

static void note(arguments_t *arguments, const char *name, const char *option, const char *value)
{
    if (is_among(" old-args daemon server ", name)) {
        refuse("copy cannot pass %s to rsync.", option);
    }
    if (is_among(passes_over, name) || is_among(harms, name)) {
        arguments->no_resending = must(strdup(option));
    }
    if (is_among(passes_over, name) || is_among(one_run, name)) {
        arguments->no_watching = must(strdup(option));
    }
    if (NULL != value && '~' == *value && is_among(names_a_folder, name)) {
        arguments->home_path = value;
    }
    arguments->links |= is_among(" link-dest ", name);
    arguments->minds_equality |= is_among(" b backup backup-dir compare-dest link-dest ", name);
    arguments->fakes_root |= is_among(" fake-super ", name);
    arguments->is_one_run |= is_among(one_run, name);
    arguments->removes_source |= is_among(" remove-source-files ", name);
    arguments->sets_partial |= is_among(sets_partial, name);
    arguments->sets_window |= is_among(" @ modify-window ", name);
    arguments->forbids_secluding |= is_among(" no-s no-secluded-args no-protect-args ", name);
    arguments->has_password_file |= is_among(" password-file ", name);
    arguments->quiet |= is_among(" q quiet ", name);
    arguments->progress |= is_among(" P progress ", name);
    arguments->port = is_among(" port ", name) ? value : arguments->port;
    arguments->address = is_among(" address ", name) ? value : arguments->address;
    if (is_among(" 4 ipv4 6 ipv6 ", name)) {
        arguments->family = NULL != strchr(name, '4') ? "-4" : "-6";
    }
}

/* Takes one of rsync's options, by its name without dashes. */
static void take(arguments_t *arguments, const char *name, const char *value)
{
    if (is_among(" e rsh rsync-path ", name)) {
        *(is_among(" rsync-path ", name) ? &arguments->program : &arguments->shell) = value;
        return;
    }
    if (is_among(" password-file ", name) && NULL != value && is_stream(value)) {
        keep_password(value);
        return;
    }
    const bool is_short = 1 == strlen(name);
    char *option = text_of("%s%s", is_short ? "-" : "--", name);

    value = NULL != value && is_among(names_a_list, name) ? keep_list(value) : value;
    value = NULL != value && is_among(" f filter ", name) ? keep_merged(value) : value;
    note(arguments, name, option, value);
    char *whole = is_short || NULL == value ? NULL : text_of("%s=%s", option, value);
    const char *const words[]
        = {NULL == whole ? option : whole, NULL == whole ? value : NULL, NULL};

    words_add_all(&arguments->options, words);
    arguments->reads_names = arguments->reads_names || is_among(" files-from ", name);
    if (is_among(" files-from ", name) && NULL != value && ':' == value[strcspn(value, ":/")]) {
        /* A listing on this host cannot have another's list, and takes every file instead. */
        words_add_all(&arguments->reaching, words);
    } else if (is_among(selecting, name) || is_among(reaching, name)) {
        words_add_all(is_among(selecting, name) ? &arguments->selecting : &arguments->reaching,
                      words);
    }
    if (!is_among(stays_here, name)) {
        WORDS_ADD(&arguments->remote_values, value);
    }
    free(whole);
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
    const bool downloads = arguments->downloads = read_remote(operands->at[0], &arguments->remote);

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

    *arguments = (arguments_t){.gated.dir = source_default_dir(), .program = "rsync"};
    for (char **rest = argv + 1; NULL != *rest; rest++) {
        if ('\0' == **rest) {
            refuse("a file's name cannot be empty.");
        } else if (only_operands || '-' != **rest || '\0' == (*rest)[1]) {
            WORDS_ADD(&arguments->operands, *rest);
        } else if (0 == strcmp(*rest, "--")) {
            only_operands = true;
        } else if (0 == strcmp(*rest, "--watch")) {
            arguments->watches = true;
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
    if (arguments->watches && NULL != arguments->no_watching) {
        refuse("--watch sends a file whenever it has changed, so it cannot take %s.",
               arguments->no_watching);
    }
    find_remote(arguments);
}
