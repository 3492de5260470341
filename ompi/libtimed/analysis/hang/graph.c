#include "graph.h"

#include <stdlib.h>
#include <sys/param.h>

#define NONE UINT32_MAX

enum {
    FROM,
    TO
};

/* An array's room doubles whenever its count is a power of two. Returns NULL without memory. */
static void *with_room(graph_t *graph, void *array, uint32_t count, size_t bytes)
{
    if (!graph->out_of_memory && powerof2(count)) {
        array = reallocarray(array, 2 * (size_t) count + 1, bytes);
        graph->out_of_memory = NULL == array;
    }
    return graph->out_of_memory ? NULL : array;
}

uint32_t timed_graph_add_node(graph_t *graph, bool awaits_any)
{
    graph_node_t *nodes = with_room(graph, graph->nodes, graph->node_count, sizeof(*nodes));

    if (NULL == nodes) {
        return 0;
    }
    graph->nodes = nodes;
    nodes[graph->node_count] = (graph_node_t){.awaits_any = awaits_any};
    return graph->node_count++;
}

void timed_graph_add_edge(graph_t *graph, uint32_t from, uint32_t to, unsigned uses)
{
    graph_edge_t *edges
        = 0 == uses ? NULL : with_room(graph, graph->edges, graph->edge_count, sizeof(*edges));

    if (NULL != edges) {
        graph->edges = edges;
        edges[graph->edge_count++]
            = (graph_edge_t){.ends = {from, to},
                             .next = {graph->nodes[from].first[FROM], graph->nodes[to].first[TO]},
                             .uses = (uint8_t) uses};
        graph->nodes[from].first[FROM] = graph->nodes[to].first[TO] = graph->edge_count;
    }
}

static void push(graph_t *graph, uint32_t *top, uint32_t node)
{
    graph->nodes[node].below = *top;
    *top = node;
}

static uint32_t pop(const graph_t *graph, uint32_t *top)
{
    const uint32_t node = *top;

    *top = graph->nodes[node].below;
    return node;
}

bool timed_graph_reduce(graph_t *graph, unsigned use)
{
    uint32_t blocked = graph->node_count;
    uint32_t top = NONE;

    for (uint32_t i = 0; i < graph->node_count; i++) {
        graph_node_t *node = &graph->nodes[i];
        node->pending = 0;
        EACH_EDGE (edge, graph, i, FROM) {
            node->pending += 0 != (edge->uses & use) && (!node->awaits_any || 0 == node->pending);
        }
        node->is_blocked = 0 != node->pending;
        if (!node->is_blocked) {
            push(graph, &top, i);
        }
    }
    for (; NONE != top; blocked--) {
        const uint32_t released = pop(graph, &top);
        EACH_EDGE (edge, graph, released, TO) {
            graph_node_t *waiter = &graph->nodes[edge->ends[FROM]];
            if (0 != (edge->uses & use) && waiter->is_blocked && 0 == --waiter->pending) {
                waiter->is_blocked = false;
                push(graph, &top, edge->ends[FROM]);
            }
        }
    }
    return blocked > 0;
}

/* Follows edges from their `end` to the other. */
static void spread(graph_t *graph, uint32_t start, unsigned use, int end, bool only_blocked)
{
    uint32_t top = NONE;

    if (!graph->nodes[start].is_marked) {
        graph->nodes[start].is_marked = true;
        push(graph, &top, start);
    }
    while (NONE != top) {
        const uint32_t node = pop(graph, &top);
        EACH_EDGE (edge, graph, node, end) {
            graph_node_t *other = &graph->nodes[edge->ends[!end]];
            if (0 != (edge->uses & use) && !other->is_marked
                && (other->is_blocked || !only_blocked)) {
                other->is_marked = true;
                push(graph, &top, edge->ends[!end]);
            }
        }
    }
}

void timed_graph_mark(graph_t *graph, uint32_t node, unsigned use)
{
    spread(graph, node, use, FROM, false);
}

void timed_graph_mark_waiters(graph_t *graph, uint32_t node, unsigned use)
{
    spread(graph, node, use, TO, false);
}

void timed_graph_unmark(graph_t *graph)
{
    for (uint32_t i = 0; i < graph->node_count; i++) {
        graph->nodes[i].is_marked = false;
    }
}

/* The last node that leads to none of the earlier starts can only lead to nodes that lead back. */
void timed_graph_mark_core(graph_t *graph, unsigned use)
{
    uint32_t last = NONE;

    timed_graph_unmark(graph);
    for (uint32_t i = graph->node_count; i-- > 0;) {
        if (graph->nodes[i].is_blocked && !graph->nodes[i].is_marked) {
            last = i;
            spread(graph, i, use, TO, true);
        }
    }
    timed_graph_unmark(graph);
    if (NONE != last) {
        spread(graph, last, use, FROM, true);
    }
}

void timed_graph_clear(graph_t *graph)
{
    free(graph->nodes);
    free(graph->edges);
    *graph = (graph_t){0};
}
