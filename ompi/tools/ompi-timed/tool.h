/* What a command is, and how it speaks. */
#ifndef TOOL_H
#define TOOL_H

#include <getopt.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum {
    EXIT_USAGE = 2,
    EXIT_TIMEOUT = 124,
};

typedef struct {
    const char *name;
    const char *summary;
    const char *help;
    int (*run)(int argc, char **argv); /* argv[0] is its name. Returns the exit status. */
} command_t;

extern const command_t agent_command;
extern const command_t calls_command;
extern const command_t clean_command;
extern const command_t connect_command;
extern const command_t copy_command;
extern const command_t diff_command;
extern const command_t doctor_command;
extern const command_t env_command;
extern const command_t export_command;
extern const command_t fragments_command;
extern const command_t gaps_command;
extern const command_t links_command;
extern const command_t messages_command;
extern const command_t names_command;
extern const command_t profile_command;
extern const command_t ranks_command;
extern const command_t record_command;
extern const command_t report_command;
extern const command_t wait_idle_command;
extern const command_t whatif_command;

/* A command whose library configure did not find is not linked, and its address is NULL. */
extern const command_t serve_command __attribute__((weak));
extern const command_t top_command __attribute__((weak));

/* Writes a line on standard error. Whatever it holds reaches the terminal as text. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* What each such line begins with. */
#define SPEAKER "ompi-timed: "

/* say() for a summary or a hint: nothing is missing or wrong. After be_quiet() it is left out. */
void mention(const char *format, ...) __attribute__((format(printf, 1, 2)));
void be_quiet(void);

/* Says what is wrong with the call and where help is, and exits. */
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits after a write to standard output failed: quietly if its reader has merely left. */
_Noreturn void output_failed(int error);

/* Returns the result of an allocation, or exits if it is NULL. */
void *must(void *allocated);

/* asprintf() that cannot fail. The caller frees the result. */
char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *vtext_of(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

int64_t monotonic_ns(void);

/*
 * getopt_long() for the running command, which takes no operand. It answers --help, for which
 * `options` must hold HELP_OPTION, and refuses a wrong call. An option's value is its short form
 * if that is among `shorts`.
 */
int next_option(int argc, char **argv, const char *shorts, const struct option *options);

/* The same for a command that takes operands. Each comes in its turn, as OPERAND with optarg. */
int next_argument(int argc, char **argv, const char *shorts, const struct option *options);

#define OPERAND 1

#define HELP_OPTION                                                                                \
    {                                                                                              \
        "help", no_argument, NULL, 'h'                                                             \
    }

#endif
