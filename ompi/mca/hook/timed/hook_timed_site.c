/*
 * The stacks that have been seen form a tree for each call, from our caller outwards. A node is
 * a return address, with the rule that leads to the next; a leaf has the site's number. So a known
 * site takes one look-up for each frame. Nodes never change, and only adding some takes a lock.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_site.h"

#include "ompi/mca/hook/timed/hook_timed_api.h"
#include "ompi/mca/hook/timed/hook_timed_site_module.h"

#include <errno.h>
#include <sys/param.h>

typedef ompi_hook_timed_frame_t frame_t;
typedef ompi_hook_timed_module_t module_t;

#define NODE_BITS 15
#define NODE_SLOTS (1U << NODE_BITS)
#define MAX_NODES (NODE_SLOTS / 4 * 3)

#define MAX_FRAMES 64

/* How many functions of its own a linked tool may have between its MPI_Send and PMPI_Send. */
#define MAX_TOOL_FRAMES 8

typedef struct {
    /* Its address plus its parent's stem, and perhaps SLOW; or 0 if free. It is written last. */
    _Alignas(32) _Atomic uint64_t key;
    ompi_hook_timed_rule_t rule;
    uint16_t stem;  /* A number of its own, above those of the trees' roots; or 0 in a leaf. */
    uint16_t site;  /* A leaf's. */
    uint16_t check; /* Its module's `unloadable`, or 0 if that need not be checked. */
} node_t;

/* The node has a check, or its rule needs more than the stack pointer. */
#define SLOW (UINT64_C(1) << 63)

_Static_assert(1 + TIMED_CALL_COUNT + MAX_NODES <= INT16_MAX, "every node has a stem");

/* A frame of the stack that is being learnt. */
typedef struct {
    uintptr_t pc;
    module_t *module; /* NULL if `pc` is no return address of any. */
    ompi_hook_timed_rule_t rule;
} seen_t;

static node_t nodes[NODE_SLOTS];
static _Atomic bool is_full;

/* It guards the rest. It refuses a signal's handler that interrupts its holder. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static unsigned node_count;
static seen_t seen[MAX_FRAMES]; /* A user-level thread's stack may be too small for these. */

static unsigned root_of(timed_call_id_t id)
{
    return 1 + id;
}

static uint64_t key_of(unsigned stem, uintptr_t pc)
{
    return ((uint64_t) stem << TIMED_FRAME_ADDRESS_BITS) + pc;
}

static size_t home_of(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NODE_BITS);
}

static uint64_t key_in(const node_t *node)
{
    /* Pairs with add_node()'s release. */
    return atomic_load_explicit(&node->key, memory_order_acquire);
}

/* A node whose module has gone stays, as that may come back. */
static const node_t *find_node(unsigned stem, uintptr_t pc)
{
    const uint64_t key = key_of(stem, pc);

    for (size_t i = home_of(key);; i = (i + 1) % NODE_SLOTS) {
        const node_t *node = &nodes[i];
        const uint64_t found = key_in(node);
        if (0 == found) {
            return NULL;
        }
        if (key == (found & ~SLOW)
            && (0 == node->check || ompi_hook_timed_module_has(node->check, pc))) {
            return node;
        }
    }
}

/* Returns its stem. */
static unsigned add_node(unsigned parent, size_t index, uint16_t site)
{
    const module_t *module = seen[index].module;
    const uint64_t key = key_of(parent, seen[index].pc);
    size_t i = home_of(key);

    while (0 != key_in(&nodes[i])) {
        i = (i + 1) % NODE_SLOTS;
    }
    node_t *node = &nodes[i];
    node_count++;
    node->rule = seen[index].rule;
    node->stem = 0 != site ? 0 : (uint16_t) (root_of(TIMED_CALL_COUNT) + node_count);
    node->site = site;
    node->check = NULL == module || (index > 0 && module == seen[index - 1].module)
                      ? 0
                      : module->unloadable;
    const bool is_quick
        = 0 == node->check && (0 != site || OMPI_HOOK_TIMED_CFA_FROM_SP == node->rule.cfa);
    atomic_store_explicit(&node->key, is_quick ? key : key | SLOW, memory_order_release);
    return node->stem;
}

static bool is_of(const seen_t *frame, ompi_hook_timed_module_kind_t kind)
{
    return NULL != frame->module && kind == frame->module->kind;
}

/* Fills `seen` with as many frames as a site may need. Returns their count, or 0 if out of room. */
static size_t unwind(frame_t frame)
{
    const unsigned stack = opal_common_timed.params.stack;
    unsigned programs = 0;
    unsigned mixed = 0;

    for (size_t count = 1;; count++) {
        seen_t *last = &seen[count - 1];
        uintptr_t code_start = 0;

        *last = (seen_t){.pc = frame.pc};
        if (0 == stack) {
            return count;
        }
        const int rc = ompi_hook_timed_module_find(frame.pc, &last->module, &code_start);
        if (0 != rc || (count > 1 && !ompi_hook_timed_frame_follows_call(frame.pc, code_start))) {
            last->module = NULL;
            return -ENOSPC == rc ? 0 : count;
        }
        programs += is_of(last, OMPI_HOOK_TIMED_MODULE_PROGRAM);
        mixed += is_of(last, OMPI_HOOK_TIMED_MODULE_MIXED);
        if (stack == programs || stack + 1 + MAX_TOOL_FRAMES == mixed || MAX_FRAMES == count
            || !ompi_hook_timed_frame_rule(last->module->identity.eh_frame_hdr, frame.pc,
                                           &last->rule)
            || !ompi_hook_timed_frame_step(&frame, &last->rule, true)) {
            return count;
        }
    }
}

/* Returns the index after the outermost function of MPI's in a mixed module's run of frames. */
static size_t skip_linked_tool(size_t first, size_t count)
{
    const module_t *module = seen[first].module;
    size_t after = first;

    for (size_t i = first; i < MIN(count, first + MAX_TOOL_FRAMES + 1) && module == seen[i].module;
         i++) {
        const uintptr_t callee = ompi_hook_timed_frame_callee(seen[i].pc);
        if (NULL != ompi_hook_timed_module_mpi_function(module, seen[i].pc)) {
            after = i + 1;
        } else if (NULL != ompi_hook_timed_module_mpi_function(module, callee + 1)) {
            after = i; /* That function may have left by a tail call. */
        }
    }
    return after;
}

/* Returns the index of the program's first frame, or that after the last of MPI's. */
static size_t skip_mpi(size_t count, const char **api)
{
    size_t i = 0;

    while (i < count && NULL != seen[i].module
           && !is_of(&seen[i], OMPI_HOOK_TIMED_MODULE_PROGRAM)) {
        size_t next = i + 1;
        if (is_of(&seen[i], OMPI_HOOK_TIMED_MODULE_LIBMPI)) {
            const char *name = ompi_hook_timed_module_mpi_function(seen[i].module, seen[i].pc);
            *api = NULL == name ? *api : name;
        } else if (is_of(&seen[i], OMPI_HOOK_TIMED_MODULE_MIXED)
                   && i == (next = skip_linked_tool(i, count))) {
            break;
        }
        i = next;
    }
    return i;
}

static uint16_t put_site(const char *api, size_t first, size_t end)
{
    uint64_t frames[TIMED_MAX_STACK];
    uint8_t depth = 0;

    for (const seen_t *frame = &seen[first]; frame < seen + end; frame++) {
        const unsigned module = ompi_hook_timed_module_number(frame->module);
        if (0 == module) {
            return 0;
        }
        frames[depth++] = timed_frame_word(module, frame->pc - frame->module->bias);
    }
    return (uint16_t) timed_site_table_put_site(&opal_common_timed.ring, api, frames, depth);
}

/* Returns the site, or 0 if it is out of room. */
static uint16_t add_stack(timed_call_id_t id, frame_t frame)
{
    const char *api = timed_call_name(id);
    const size_t count = unwind(frame);
    unsigned stem = root_of(id);
    size_t known = 0;

    for (const node_t *node; known < count && NULL != (node = find_node(stem, seen[known].pc));
         known++) {
        if (0 == (stem = node->stem)) {
            return node->site; /* Another thread has added it. */
        }
    }
    if (0 == count || node_count + count > MAX_NODES) {
        return 0;
    }
    const size_t first = skip_mpi(count, &api);
    const size_t valid = NULL == seen[count - 1].module ? count - 1 : count;
    const size_t end = MIN(first + opal_common_timed.params.stack, valid);
    const uint16_t site = put_site(api, first, end);
    /*
     * A frame of the program's that leads to no return address is a leaf, as it may be the top of a
     * user-level stack. Its unwind table may then be wrong, and lead outside the next such stack.
     */
    const size_t leaf = MAX(known, end > first ? end - 1 : count - 1);

    for (size_t i = known; 0 != site && i <= leaf && leaf < count; i++) {
        stem = add_node(stem, i, i == leaf ? site : 0);
    }
    return site;
}

static __attribute__((noinline, cold)) uint16_t learn(timed_call_id_t id, frame_t frame)
{
    const int error = errno;
    uint16_t site = 0;

    if (!atomic_load_explicit(&is_full, memory_order_relaxed) && 0 == pthread_mutex_lock(&lock)) {
        site = add_stack(id, frame);
        if (0 == site) {
            atomic_store_explicit(&is_full, true, memory_order_relaxed);
        }
        pthread_mutex_unlock(&lock);
        /* The new site may be in a library that has been loaded since MPI began. */
        ompi_hook_timed_api_refresh();
    }
    if (0 == site) {
        opal_common_timed_add(&opal_common_timed.ring.page->calls_without_site, 1);
    }
    errno = error;
    return site;
}

__attribute__((noinline, flatten)) uint16_t
ompi_hook_timed_site_walk(timed_call_id_t id, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    frame_t frame = {pc, sp, fp};

    for (const node_t *node = find_node(root_of(id), pc); NULL != node;
         node = find_node(node->stem, frame.pc)) {
        if (0 == node->stem) {
            return node->site;
        }
        (void) ompi_hook_timed_frame_step(&frame, &node->rule, false);
    }
    return learn(id, (frame_t){pc, sp, fp});
}

uint16_t ompi_hook_timed_site_recall(timed_call_id_t id, frame_t frame)
{
    for (unsigned stem = root_of(id);;) {
        const uint64_t key = key_of(stem, frame.pc);
        const node_t *node = &nodes[home_of(key)];
        if (OPAL_UNLIKELY(key != key_in(node))) {
            return 0;
        }
        if (0 == (stem = node->stem)) {
            return node->site;
        }
        const ompi_hook_timed_rule_t rule
            = {.cfa_offset = node->rule.cfa_offset, .pc_offset = node->rule.pc_offset};
        (void) ompi_hook_timed_frame_step(&frame, &rule, false);
    }
}

__attribute__((noinline)) int ompi_hook_timed_site_trace(timed_call_id_t id, frame_t frame,
                                                         ompi_hook_timed_step_t *steps, int room)
{
    /* The walk learns the stack, if it is new from this frame on. */
    const node_t *node = 0 == ompi_hook_timed_site_walk(id, frame.pc, frame.sp, frame.fp)
                             ? NULL
                             : find_node(root_of(id), frame.pc);

    for (int count = 0; NULL != node; node = find_node(node->stem, frame.pc)) {
        if (0 == node->stem) {
            return count;
        }
        if (room == count) {
            break;
        }
        (void) ompi_hook_timed_frame_step(&frame, &node->rule, false);
        memmove(steps + 1, steps, count++ * sizeof(*steps));
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        steps->at = (const uintptr_t *) (frame.sp + node->rule.pc_offset);
        steps->pc = *steps->at;
    }
    return -1;
}

/* A session that begins after the last has ended gets a new ring. */
void ompi_hook_timed_site_open(void)
{
    if (0 != node_count) {
        memset(nodes, 0, sizeof(nodes));
        node_count = 0;
    }
    atomic_store_explicit(&is_full, false, memory_order_relaxed);
    ompi_hook_timed_module_forget_all();
}
