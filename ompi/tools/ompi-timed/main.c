/* Finds the command, and gives all commands one manner of speaking. */
#include "escape.h"
#include "tool.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static const command_t *const commands[] = {
    &ranks_command,     &fragments_command, &messages_command, &calls_command,  &gaps_command,
    &links_command,     &profile_command,   &record_command,   &names_command,  &top_command,
    &report_command,    &whatif_command,    &diff_command,     &export_command, &serve_command,
    &wait_idle_command, &connect_command,   &copy_command,     &env_command,    &doctor_command,
    &clean_command,     &agent_command,
};

#define COMMANDS (sizeof(commands) / sizeof(commands[0]))

static const command_t *running;
static bool is_quiet;

void *must(void *allocated)
{
    if (NULL == allocated) {
        (void) fputs(SPEAKER "out of memory.\n", stderr);
        exit(EXIT_FAILURE);
    }
    return allocated;
}

char *vtext_of(const char *format, va_list arguments)
{
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vtext_of(format, arguments);
    va_end(arguments);
    return text;
}

int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void vsay(const char *format, va_list arguments)
{
    char *line = vtext_of(format, arguments);
    char *safe = escape_for_terminal(line);
    /* One write keeps the line whole in a log that others share. */
    (void) dprintf(STDERR_FILENO, SPEAKER "%s\n", safe);
    free(safe);
    free(line);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsay(format, arguments);
    va_end(arguments);
}

void mention(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!is_quiet) {
        vsay(format, arguments);
    }
    va_end(arguments);
}

void be_quiet(void)
{
    is_quiet = true;
}

void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsay(format, arguments);
    va_end(arguments);
    (void) fprintf(stderr, "Try 'ompi-timed %s%s--help'.\n", NULL == running ? "" : running->name,
                   NULL == running ? "" : " ");
    exit(EXIT_USAGE);
}

void output_failed(int error)
{
    if (ENOSPC == error || EDQUOT == error) {
        say("cannot write the output: the disk is full. Free some space or choose another path.");
    } else if (EPIPE != error) {
        say("cannot write the output: %s.", strerror(error));
    }
    exit(EPIPE == error ? EXIT_SUCCESS : EXIT_FAILURE);
}

static _Noreturn void finish(int status)
{
    if ((0 != fflush(stdout) || 0 != ferror(stdout)) && EPIPE != errno) {
        output_failed(errno);
    }
    exit(status);
}

int next_argument(int argc, char **argv, const char *shorts, const struct option *options)
{
    static bool options_over;
    int option = -1;

    if (!options_over) {
        char *all_shorts = text_of("-:h%s", shorts);
        const char *word = argv[optind];
        option = getopt_long(argc, argv, all_shorts, options, NULL);
        free(all_shorts);
        if ('h' == option) {
            (void) fputs(running->help, stdout);
            finish(EXIT_SUCCESS);
        }
        if (':' == option) {
            refuse("%s needs a value.", word);
        }
        if ('?' == option) {
            refuse("%s has no option '%s'.", running->name, word);
        }
    }
    options_over = -1 == option;
    if (options_over && optind < argc) {
        optarg = argv[optind++];
        return OPERAND;
    }
    return option;
}

int next_option(int argc, char **argv, const char *shorts, const struct option *options)
{
    const int option = next_argument(argc, argv, shorts, options);
    if (OPERAND == option) {
        refuse("%s takes only options, not '%s'.", running->name, optarg);
    }
    return option;
}

static void print_help(FILE *out)
{
    (void) fputs("Usage: ompi-timed COMMAND [OPTION...]\n"
                 "Shows the timings of an Open MPI job that runs with --mca btl timed,self.\n\n",
                 out);
    for (size_t i = 0; i < COMMANDS; i++) {
        if (NULL != commands[i]) {
            (void) fprintf(out, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
        }
    }
    (void) fputs("\n'ompi-timed COMMAND --help' describes a command; --version gives the release.\n"
                 "\nExample:\n"
                 "  mpirun --mca btl timed,self ./app &\n"
                 "  ompi-timed fragments --follow\n",
                 out);
}

static const command_t *find_command(const char *name)
{
    for (size_t i = 0; i < COMMANDS; i++) {
        if (NULL != commands[i] && 0 == strcasecmp(name, commands[i]->name)) {
            return commands[i];
        }
    }
    refuse("there is no command '%s'.", name);
}

static void prepare_process(void)
{
    /* Output is UTF-8 in every locale, so that scripts see the same bytes everywhere. */
    (void) setlocale(LC_CTYPE, "C.UTF-8");

    /* A write that fails is reported, instead of ending the process. */
    (void) signal(SIGPIPE, SIG_IGN);
    (void) signal(SIGXFSZ, SIG_IGN);

    /* A reader holds a descriptor for each running rank. */
    struct rlimit files;
    if (0 == getrlimit(RLIMIT_NOFILE, &files)) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int main(int argc, char **argv)
{
    prepare_process();
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (0 == strcmp(argv[1], "--version") || 0 == strcmp(argv[1], "-V")) {
        (void) puts("ompi-timed " TIMED_VERSION);
        finish(EXIT_SUCCESS);
    }
    if (0 == strcmp(argv[1], "--help") || 0 == strcmp(argv[1], "-h")
        || 0 == strcasecmp(argv[1], "help")) {
        if (argc > 2) {
            (void) fputs(find_command(argv[2])->help, stdout);
        } else {
            print_help(stdout);
        }
        finish(EXIT_SUCCESS);
    }
    running = find_command(argv[1]);
    finish(running->run(argc - 1, argv + 1));
}
