/*
 * An ordered set, for what the joins must find by more than an exact key. It is a splay tree: an
 * operation takes logarithmic time on average, and constant time next to the previous one.
 */
#ifndef TIMED_TREE_H
#define TIMED_TREE_H

#include <stdint.h>

#define TIMED_TREE_WORDS 4

/* Keys are ordered by their first word, then by their second, and so on. */
typedef struct {
    uint64_t words[TIMED_TREE_WORDS];
} timed_tree_key_t;

/* A member of its owner's structure. The key must not change while it is in a tree. */
typedef struct timed_tree_node {
    struct timed_tree_node *children[2];
    timed_tree_key_t key;
} timed_tree_node_t;

/* A zeroed tree is empty. */
typedef struct {
    timed_tree_node_t *root;
} timed_tree_t;

typedef enum {
    TIMED_TREE_DOWN,
    TIMED_TREE_UP,
} timed_tree_way_t;

/* No node of the tree may have the same key. */
void timed_tree_insert(timed_tree_t *tree, timed_tree_node_t *node);

/* The node must be in the tree. */
void timed_tree_remove(timed_tree_t *tree, timed_tree_node_t *node);

/* Returns the node that has the key, or else the nearest one that way, or NULL. */
timed_tree_node_t *timed_tree_find(timed_tree_t *tree, timed_tree_key_t key, timed_tree_way_t way);

/* Returns the neighbour of a node of the tree, or NULL. */
timed_tree_node_t *timed_tree_step(timed_tree_t *tree, const timed_tree_node_t *node,
                                   timed_tree_way_t way);

#endif
