/*
 * The interfaces that a connection's packets leave and come in by, for the ranks and the gate
 * alike. Each function returns an interface's index, or a negative errno value. All are
 * thread-safe, and none sends a packet.
 */
#ifndef TIMED_PATH_H
#define TIMED_PATH_H

#include <sys/socket.h>

typedef struct {
    struct sockaddr_storage here; /* AF_UNSPEC if it is not known yet. */
    struct sockaddr_storage there;
} timed_path_t;

/* Reads the ends of a connected socket, with mapped IPv4 addresses as IPv4. Returns 0 if it can. */
int timed_path_of_socket(int fd, timed_path_t *path);

/* By the kernel's routes. `fd` is the path's socket, or -1 before there is one. */
int timed_path_out(const timed_path_t *path, int fd);

/* `out` is what timed_path_out() gave. Returns -ENODATA if it could be one of several. */
int timed_path_in(const timed_path_t *path, int fd, int out);

#endif
