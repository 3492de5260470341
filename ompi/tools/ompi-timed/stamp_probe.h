/* Tries the kernel's transmit stamps on a TCP connection of our own over loopback. */
#ifndef STAMP_PROBE_H
#define STAMP_PROBE_H

/* Returns 0, or a negative errno value with the step that failed, as a verb phrase. */
int stamp_probe(const char **step);

#endif
