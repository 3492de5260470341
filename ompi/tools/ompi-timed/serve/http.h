/* An HTTP server with one page, /metrics. */
#ifndef SERVE_HTTP_H
#define SERVE_HTTP_H

#include <event2/event.h>
#include <stdio.h>

typedef struct {
    char *host;
    unsigned port;
} address_t;

/* Reads ADDR:PORT, [ADDR]:PORT or PORT, or refuses it. The caller frees `host`. */
address_t http_parse_address(const char *option, char *text);

typedef void http_page_t(void *context, FILE *out);
typedef struct http http_t;

/* Returns NULL after saying why it cannot listen. Requests are answered while `base` runs. */
http_t *http_open(struct event_base *base, const address_t *address, http_page_t *page,
                  void *context);

/* Says where the page is. */
void http_announce(const http_t *http);

void http_close(http_t *http);

#endif
