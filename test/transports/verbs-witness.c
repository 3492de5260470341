/*
 * Preloaded, it sits between a rank and its RDMA driver, and writes posts.RANK when the rank ends:
 * a line "NANOSECONDS COALESCED" for each work request but openib's own. It goes by the bytes that
 * are sent, and knows nothing of openib's structures. Eager RDMA must be off.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    MAX_POSTS = 1 << 16,
    CONTROL_TAG = 0x20,
    CONTROL_TYPE_AT = 4,
    CONTROL_COALESCED = 2,
};

static int (*driver)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static struct {
    struct timespec time;
    bool coalesced;
} posts[MAX_POSTS];
static int count;

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const unsigned char *bytes = (const void *) request->sg_list->addr;
    const bool is_send = IBV_WR_SEND == request->opcode || IBV_WR_SEND_WITH_IMM == request->opcode;
    const bool control = is_send && CONTROL_TAG == bytes[0];

    if (IBV_QPT_RC == qp->qp_type && count < MAX_POSTS
        && (!control || CONTROL_COALESCED == bytes[CONTROL_TYPE_AT])) {
        clock_gettime(CLOCK_REALTIME, &posts[count].time);
        posts[count++].coalesced = control;
    }
    return driver(qp, request, bad);
}

/* openib calls this once for a device, before it has posted anything. */
struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *(*real)(struct ibv_context *) = dlvsym(RTLD_NEXT, "ibv_alloc_pd", "IBVERBS_1.1");

    if (NULL == driver) {
        driver = context->ops.post_send;
        context->ops.post_send = post_send;
    }
    return real(context);
}

static __attribute__((destructor)) void write_posts(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    char name[32];

    (void) snprintf(name, sizeof(name), "posts.%s", NULL == rank ? "" : rank);
    FILE *file = 0 == count ? NULL : fopen(name, "we");
    for (int i = 0; NULL != file && i < count; i++) {
        fprintf(file, "%lld%09ld %d\n", (long long) posts[i].time.tv_sec, posts[i].time.tv_nsec,
                posts[i].coalesced);
    }
    if (NULL != file) {
        (void) fclose(file);
    }
}
