#include "opal/timed/tree.h"

#include <stddef.h>

#define HERE (-1)

/* Returns the way from a node to a key, or HERE. */
static inline int way_to(const timed_tree_key_t *key, const timed_tree_node_t *node)
{
    for (int i = 0; i < TIMED_TREE_WORDS; i++) {
        if (key->words[i] != node->key.words[i]) {
            return key->words[i] > node->key.words[i] ? TIMED_TREE_UP : TIMED_TREE_DOWN;
        }
    }
    return HERE;
}

/* Returns the new root of a subtree: the node that has the key, or one of its two neighbours. */
static __attribute__((noinline)) timed_tree_node_t *splay(timed_tree_node_t *root,
                                                          const timed_tree_key_t *key)
{
    timed_tree_node_t *passed[2] = {NULL, NULL};
    timed_tree_node_t **ends[2] = {&passed[0], &passed[1]};

    for (int way; HERE != (way = way_to(key, root)) && NULL != root->children[way];) {
        timed_tree_node_t *child = root->children[way];
        if (way == way_to(key, child) && NULL != child->children[way]) {
            root->children[way] = child->children[1 - way];
            child->children[1 - way] = root;
            root = child;
        }
        *ends[1 - way] = root;
        ends[1 - way] = &root->children[way];
        root = root->children[way];
    }
    for (int way = TIMED_TREE_DOWN; way <= TIMED_TREE_UP; way++) {
        *ends[way] = root->children[way];
        root->children[way] = passed[way];
    }
    return root;
}

void timed_tree_insert(timed_tree_t *tree, timed_tree_node_t *node)
{
    node->children[TIMED_TREE_DOWN] = node->children[TIMED_TREE_UP] = NULL;
    if (NULL != tree->root) {
        timed_tree_node_t *near = splay(tree->root, &node->key);
        const int way = TIMED_TREE_UP == way_to(&node->key, near);

        node->children[way] = near->children[way];
        node->children[1 - way] = near;
        near->children[way] = NULL;
    }
    tree->root = node;
}

void timed_tree_remove(timed_tree_t *tree, timed_tree_node_t *node)
{
    if (node != tree->root) {
        splay(tree->root, &node->key);
    }
    tree->root = node->children[TIMED_TREE_UP];
    if (NULL != node->children[TIMED_TREE_DOWN]) {
        tree->root = splay(node->children[TIMED_TREE_DOWN], &node->key);
        tree->root->children[TIMED_TREE_UP] = node->children[TIMED_TREE_UP];
    }
}

static timed_tree_node_t *beside_root(timed_tree_node_t *root, timed_tree_way_t way)
{
    if (NULL != root->children[way]) {
        root->children[way] = splay(root->children[way], &root->key);
    }
    return root->children[way];
}

timed_tree_node_t *timed_tree_find(timed_tree_t *tree, timed_tree_key_t key, timed_tree_way_t way)
{
    if (NULL == tree->root) {
        return NULL;
    }
    tree->root = splay(tree->root, &key);
    return (int) way == way_to(&key, tree->root) ? beside_root(tree->root, way) : tree->root;
}

timed_tree_node_t *timed_tree_step(timed_tree_t *tree, const timed_tree_node_t *node,
                                   timed_tree_way_t way)
{
    tree->root = splay(tree->root, &node->key);
    return beside_root(tree->root, way);
}
