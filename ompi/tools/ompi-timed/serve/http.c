#include "http.h"

#include "../tool.h"
#include "../values.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PORT = 65535,
    MAX_HEADER_BYTES = 8192,
    /* Of one client's requests that wait for an earlier reply to be read. */
    MAX_UNANSWERED_BYTES = 4 * MAX_HEADER_BYTES,
    /* Of all clients' replies that their sockets have had no room for. */
    MAX_UNSENT_BYTES = 8 << 20,
    SILENCE_S = 30,
};

/* libevent may let go of a reply after its server is gone. */
static size_t unsent_bytes;

struct http {
    struct evhttp *server;
    evutil_socket_t fd;
    http_page_t *page;
    void *context;
};

address_t http_parse_address(const char *option, char *text)
{
    text = value_name(option, text);
    const char *colon = strrchr(text, ':');
    const char *port = NULL == colon ? text : colon + 1;
    const bool bracketed = NULL != colon && '[' == *text && ']' == colon[-1];
    const int length = NULL == colon ? 0 : (int) (colon - text) - 2 * bracketed;

    if ('\0' == *port || '\0' != port[strspn(port, "0123456789")]
        || strtoul(port, NULL, 10) > MAX_PORT
        || (NULL != colon && !bracketed && NULL != strpbrk(text, "[]/"))
        || (!bracketed && strchr(text, ':') != colon)) {
        refuse("%s takes ADDR:PORT, such as 10.0.0.5:9877 or [::1]:9877, not '%s'.", option, text);
    }
    if (NULL != colon && 0 == length) {
        refuse("%s needs an address: 127.0.0.1:%s for this host, or 0.0.0.0:%s for all networks.",
               option, port, port);
    }
    return (address_t){.host = NULL == colon ? text_of("127.0.0.1")
                                             : text_of("%.*s", length, text + bracketed),
                       .port = strtoul(port, NULL, 10)};
}

static void release_body(const void *body, size_t bytes, void *unused)
{
    (void) unused;
    unsent_bytes -= bytes;
    free((void *) body);
}

/* Takes over the body. An answer to HEAD must have none, which evhttp would send. */
static void reply(struct evhttp_request *request, int code, const char *reason, const char *type,
                  char *body, size_t bytes)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    unsent_bytes += bytes;
    if (EVHTTP_REQ_HEAD == evhttp_request_get_command(request)
        || 0
               != evbuffer_add_reference(evhttp_request_get_output_buffer(request), body, bytes,
                                         release_body, NULL)) {
        release_body(body, bytes, NULL);
    }
    evhttp_send_reply(request, code, reason, NULL);
}

static void decline(struct evhttp_request *request, int code, const char *reason)
{
    char *body = text_of(HTTP_SERVUNAVAIL == code ? "Other clients are not reading their replies.\n"
                                                  : "There is only GET /metrics here.\n");
    reply(request, code, reason, "text/plain", body, strlen(body));
}

static void answer(struct evhttp_request *request, void *argument)
{
    const http_t *http = argument;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

    if (NULL == path || 0 != strcmp("/metrics", path)) {
        decline(request, HTTP_NOTFOUND, "Not Found");
        return;
    }
    if (0 == (evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        decline(request, HTTP_BADMETHOD, "Method Not Allowed");
        return;
    }
    if (unsent_bytes > MAX_UNSENT_BYTES) {
        decline(request, HTTP_SERVUNAVAIL, "Service Unavailable");
        return;
    }
    char *body;
    size_t bytes;
    FILE *out = must(open_memstream(&body, &bytes));
    http->page(http->context, out);
    must(0 == fclose(out) ? body : NULL);
    reply(request, HTTP_OK, "OK", "text/plain; version=0.0.4; charset=utf-8", body, bytes);
}

/* evhttp goes on reading while it writes. A watermark would stop that, but can make it spin. */
static void drop_if_far_ahead(struct evbuffer *input, const struct evbuffer_cb_info *change,
                              void *connection)
{
    if (change->n_added > 0 && evbuffer_get_length(input) > MAX_UNANSWERED_BYTES) {
        bufferevent_disable(connection, EV_READ);
        bufferevent_trigger_event(connection, BEV_EVENT_READING | BEV_EVENT_ERROR,
                                  BEV_TRIG_DEFER_CALLBACKS);
    }
}

static struct bufferevent *new_connection(struct event_base *base, void *unused)
{
    struct bufferevent *connection = must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));

    (void) unused;
    must(evbuffer_add_cb(bufferevent_get_input(connection), drop_if_far_ahead, connection));
    return connection;
}

static void resume_accepting(evutil_socket_t fd, short events, void *listener)
{
    (void) fd;
    (void) events;
    evconnlistener_enable(listener);
}

/* With no descriptor left the socket stays readable, and trying again at once would spin. */
static void pause_accepting(struct evconnlistener *listener, void *server)
{
    (void) server;
    say("cannot accept a connection: %s.", strerror(errno));
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                    &(struct timeval){.tv_sec = 1});
}

static struct evconnlistener *listen_on(struct event_base *base, const address_t *address)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct evconnlistener *listener = NULL;
    struct addrinfo *found;
    char *port = text_of("%u", address->port);
    const int rc = getaddrinfo(address->host, port, &hints, &found);

    free(port);
    if (0 != rc) {
        say("cannot listen on '%s': %s.", address->host, gai_strerror(rc));
        return NULL;
    }
    for (const struct addrinfo *at = found; NULL == listener && NULL != at; at = at->ai_next) {
        listener = evconnlistener_new_bind(
            base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1,
            at->ai_addr, (int) at->ai_addrlen);
    }
    if (NULL == listener) {
        say("cannot listen on %s, port %u: %s. Choose another with --listen.", address->host,
            address->port, strerror(errno));
    }
    freeaddrinfo(found);
    return listener;
}

http_t *http_open(struct event_base *base, const address_t *address, http_page_t *page,
                  void *context)
{
    struct evconnlistener *listener = listen_on(base, address);
    if (NULL == listener) {
        return NULL;
    }
    http_t *http = must(malloc(sizeof(*http)));
    *http = (http_t){.server = must(evhttp_new(base)),
                     .fd = evconnlistener_get_fd(listener),
                     .page = page,
                     .context = context};
    must(evhttp_bind_listener(http->server, listener));
    evconnlistener_set_error_cb(listener, pause_accepting);
    evhttp_set_max_headers_size(http->server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(http->server, 0);
    evhttp_set_timeout(http->server, SILENCE_S);
    evhttp_set_bevcb(http->server, new_connection, NULL);
    evhttp_set_gencb(http->server, answer, http);
    return http;
}

void http_announce(const http_t *http)
{
    struct sockaddr_storage bound = {0};
    socklen_t length = sizeof(bound);
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";

    getsockname(http->fd, (struct sockaddr *) &bound, &length);
    getnameinfo((struct sockaddr *) &bound, length, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    say(AF_INET6 == bound.ss_family ? "serving http://[%s]:%s/metrics"
                                    : "serving http://%s:%s/metrics",
        host, port);
}

void http_close(http_t *http)
{
    evhttp_free(http->server);
    free(http);
}
