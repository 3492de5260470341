/* Makes ssh connect through the gate and no other way. */
#ifndef SSH_H
#define SSH_H

#include "arguments.h"

/* What connect is to do. Its strings last as long as the command does. */
typedef struct {
    const char *host;
    const char *port;
    const char *address; /* To connect from, or NULL. */
    const char *family;  /* "-4", "-6" or NULL. */
    bool is_canonical;   /* ssh completes the host's name, which with a proxy it must be told to. */
    uint64_t
        patience_ms; /* After which ServerAliveInterval would give up on a silent peer, or 0. */
} destination_t;

/* Asks ssh where it would connect. It exits if ssh would not do so itself, or cannot say. */
void ssh_find_destination(const words_t *shell, const remote_t *remote, destination_t *destination);

/* Returns the value of rsync's -e that makes `shell` use a command as its proxy. */
char *ssh_through(const words_t *shell, const destination_t *destination, const char *proxy);

/* Logs in once for all later runs of ssh_through()'s command. Returns false if that failed. */
bool ssh_open_master(const words_t *shell, const remote_t *remote, const destination_t *destination,
                     const char *proxy);
void ssh_close_master(void);

#endif
