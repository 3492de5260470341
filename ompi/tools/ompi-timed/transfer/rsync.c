#include "rsync.h"

#include "../tool.h"
#include "child.h"
#include "mounted.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A dry run into a folder that cannot exist lists every file that the options select. */
#define NOWHERE "/proc/self/nowhere/"

bool rsync_has_option(const char *option)
{
    words_t command = {0};
    int status;

    WORDS_ADD(&command, "rsync", option, "--version");
    (void) fclose(child_output(&command, (child_setup_t){.hides_errors = true}, &status));
    words_clear(&command);
    if (CHILD_NOT_RUN == status) {
        exit(EXIT_FAILURE);
    }
    return 0 == status;
}

bool rsync_has_job(const rsync_t *rsync)
{
    timed_jobs_t *jobs = NULL;
    const int count = timed_jobs_list(rsync->arguments->gated.dir, NULL, &jobs);
    bool runs = false;

    for (int i = 0; i < count; i++) {
        runs = runs || TIMED_STATE_RUNNING == timed_jobs_get(jobs, i)->state;
    }
    timed_jobs_free(jobs);
    return runs;
}

static child_setup_t setup_for(const rsync_t *rsync)
{
    return (child_setup_t){.has_own_group = !rsync->arguments->may_prompt,
                           .is_idle
                           = 0 == rsync->arguments->gated.min_rate && rsync_has_job(rsync)};
}

/* rsync gives a file's path without its first slash, so all start at the root. -R keeps its names.
 */
static void add_absolute(words_t *command, const char *path)
{
    char *here = '/' == *path ? NULL : getcwd(NULL, 0);
    char *absolute = NULL == here
                         ? text_of("%s", path)
                         : text_of("%s/%s%s", here, NULL == strstr(path, "/./") ? "./" : "", path);

    WORDS_ADD(command, absolute);
    free(absolute);
    free(here);
}

int rsync_list(rsync_t *rsync)
{
    const arguments_t *arguments = rsync->arguments;
    child_setup_t setup = setup_for(rsync);
    words_t command = {0};
    int status;

    WORDS_ADD(&command, "rsync", "-rlD", "--dry-run", "--out-format", FILES_FORMAT);
    if (arguments->downloads) {
        words_append(&command, &rsync->route, 0);
        words_append(&command, &arguments->reaching, 0);
    }
    words_append(&command, &arguments->selecting, 0);
    /* Another host's rsync may be too old for it. */
    if (!arguments->downloads || arguments->watches || arguments->removes_source) {
        WORDS_ADD(&command, "--ignore-missing-args");
    }
    WORDS_ADD(&command, "--");
    for (size_t i = 0; i + 1 < arguments->operands.count; i++) {
        if (arguments->downloads) {
            WORDS_ADD(&command, arguments->operands.at[i]);
        } else {
            add_absolute(&command, arguments->operands.at[i]);
        }
    }
    WORDS_ADD(&command, NOWHERE);
    /* The run that copies will say the same. */
    setup.hides_errors = !arguments->downloads;
    FILE *listing = child_output(&command, setup, &status);
    files_update(&rsync->files, listing);
    (void) fclose(listing);
    words_clear(&command);
    return status;
}

/* A rule is a line, and a pattern. */
static char *rule_for(const char *action, const char *name)
{
    char *rule = NULL;
    size_t length;
    FILE *out = must(open_memstream(&rule, &length));

    (void) fprintf(out, "%s /", action);
    for (; '\0' != *name; name++) {
        if ('\n' == *name || '\r' == *name) {
            (void) fputs("[[:cntrl:]]", out);
        } else {
            (void) fprintf(out, NULL == strchr("*?[\\", *name) ? "%c" : "[\\%c]", *name);
        }
    }
    return must(0 == fclose(out) ? rule : NULL);
}

static void write_rule(FILE *rules, const char *action, const char *name)
{
    char *rule = rule_for(action, name);

    (void) fprintf(rules, "%s\n", rule);
    free(rule);
}

/* They come before the user's, which the files have passed already. Returns NULL without any. */
static FILE *write_rules(const files_t *files, bool only_chosen)
{
    FILE *rules = child_file();

    for (const file_t *file = files->all; NULL != file; file = file->hh.next) {
        if (only_chosen && file->is_chosen) {
            write_rule(rules, "show", file->name);
        } else if (!only_chosen && file->is_withheld) {
            write_rule(rules, "hide", file->name);
            write_rule(rules, "protect", file->name);
        }
    }
    /* No other file is sent, and --delete takes none for gone. */
    (void) fputs(only_chosen ? "hide,! */\nprotect *\n" : "", rules);
    if (0 == ftell(rules)) {
        (void) fclose(rules);
        return NULL;
    }
    if (0 != fflush(rules) || 0 != ferror(rules)) {
        must(NULL);
    }
    rewind(rules);
    return rules;
}

static void add_freed(words_t *command, char *word)
{
    WORDS_ADD(command, word);
    free(word);
}

/* Only the receiver compares. Before 3.1.3 it knows the option only by its long name. */
static void add_comparison(const rsync_t *rsync, rsync_scope_t scope, words_t *command)
{
    if (RSYNC_CHOSEN_ANEW == scope) {
        WORDS_ADD(command, "--ignore-times");
    } else if (RSYNC_THE_REST != scope && !rsync->compares_seconds) {
        WORDS_ADD(command,
                  rsync->arguments->downloads ? "--modify-window=-1" : "-M--modify-window=-1");
    }
}

/* A run that sends one file of several must not take DEST for that file's name. */
static char *dest_of(const rsync_t *rsync)
{
    const arguments_t *arguments = rsync->arguments;
    const char *dest = arguments->operands.at[arguments->operands.count - 1];
    const bool is_folder = arguments->operands.count > 2 || HASH_COUNT(rsync->files.all) > 1;
    const char last = dest[strlen(dest) - 1];
    const bool is_ended
        = '/' == last || (':' == last && NULL != arguments->remote.host && !arguments->downloads);

    return text_of("%s%s%s",
                   NULL != arguments->remote.host ? ""
                   : '/' == *dest                 ? MOUNTED_HOST ":"
                                                  : MOUNTED_HOST ":./",
                   dest, is_folder && !is_ended ? "/" : "");
}

int rsync_send(const rsync_t *rsync, rsync_scope_t scope)
{
    const arguments_t *arguments = rsync->arguments;
    FILE *rules = write_rules(&rsync->files, RSYNC_CHOSEN == scope || RSYNC_CHOSEN_ANEW == scope);
    child_setup_t setup = setup_for(rsync);
    words_t command = {0};

    /* The whole list is made first, and so just after ours. */
    WORDS_ADD(&command, "rsync", "-rlpt", "--no-inc-recursive");
    if (NULL != rsync->files.dest_name) {
        add_freed(&command, rule_for("--filter=hide", rsync->files.dest_name));
    }
    if (NULL != rules) {
        WORDS_ADD(&command, "--filter=merge -");
        setup.input = fileno(rules);
    }
    /* An unfinished file waits there, so that none has its real name before it is whole. */
    if (NULL != arguments->remote.host && !arguments->sets_partial) {
        add_freed(&command, text_of("--partial-dir=%s", rsync->files.unused_name));
    }
    if (rsync->shows_progress && !arguments->progress) {
        WORDS_ADD(&command, "--info=progress2");
    }
    add_comparison(rsync, scope, &command);
    words_append(&command, &rsync->route, 0);
    words_append(&command, &arguments->options, 0);
    WORDS_ADD(&command, "--");
    for (size_t i = 0; i + 1 < arguments->operands.count; i++) {
        WORDS_ADD(&command, arguments->operands.at[i]);
    }
    add_freed(&command, dest_of(rsync));

    const int status = child_wait(child_start(&command, setup), -1);
    words_clear(&command);
    if (NULL != rules) {
        (void) fclose(rules);
    }
    return status;
}
