/*
 * A graph of waits. A node awaits all of the nodes that its edges lead to, or any one of them. Each
 * edge has a set of uses, and each question is asked of the edges that have one use. Every function
 * takes time in proportion to the nodes and edges.
 */
#ifndef TIMED_HANG_GRAPH_H
#define TIMED_HANG_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t ends[2]; /* From, and to. */
    uint32_t next[2]; /* The next edge that has the same such end, plus one; or 0. */
    uint8_t uses;
} graph_edge_t;

typedef struct {
    uint32_t first[2]; /* As an edge's `next`. */
    bool awaits_any;
    bool is_blocked;
    bool is_marked;
    uint32_t pending;
    uint32_t below; /* In the stack of those that are yet to be visited. */
} graph_node_t;

/* Zeroed, it is empty. Once it is out of memory it takes no more, and must not be asked. */
typedef struct {
    graph_node_t *nodes;
    uint32_t node_count;
    graph_edge_t *edges;
    uint32_t edge_count;
    bool out_of_memory;
} graph_t;

#define EACH_EDGE(edge, graph, node, end)                                                          \
    for (const graph_edge_t *(edge) = graph_edge(graph, (graph)->nodes[node].first[end]);          \
         NULL != (edge); (edge) = graph_edge(graph, (edge)->next[end]))

static inline const graph_edge_t *graph_edge(const graph_t *graph, uint32_t number)
{
    return 0 == number ? NULL : &graph->edges[number - 1];
}

/* Nodes are numbered from 0. */
uint32_t timed_graph_add_node(graph_t *graph, bool awaits_any);
void timed_graph_add_edge(graph_t *graph, uint32_t from, uint32_t to, unsigned uses);

/*
 * Sets `is_blocked` in the nodes that nothing can release, and returns whether there are any. A
 * node without an edge awaits nothing.
 */
bool timed_graph_reduce(graph_t *graph, unsigned use);

/* These mark a node, and all that it leads to; or all that lead to it. */
void timed_graph_mark(graph_t *graph, uint32_t node, unsigned use);
void timed_graph_mark_waiters(graph_t *graph, uint32_t node, unsigned use);
void timed_graph_unmark(graph_t *graph);

/* Marks only a set of blocked nodes that all lead to each other, and to no other blocked one. */
void timed_graph_mark_core(graph_t *graph, unsigned use);

void timed_graph_clear(graph_t *graph);

#endif
