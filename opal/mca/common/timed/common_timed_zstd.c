/*
 * Open MPI loads components into the global scope, so a library that we linked would come before
 * any copy that the application loads later. We load it privately instead, unless the process has
 * one in that scope, which ours would call into. These functions are in every release since 1.0.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_zstd.h"

#include <dlfcn.h>

static void *library;
static size_t (*free_context)(struct ZSTD_CCtx_s *context);

const char *opal_common_timed_zstd_open(timed_compressor_t *compressor)
{
    const bool is_global = NULL != dlsym(RTLD_DEFAULT, "ZSTD_compressCCtx");

    *compressor = (timed_compressor_t){0};
    if (!is_global && NULL == (library = dlopen("libzstd.so.1", RTLD_NOW | RTLD_LOCAL))) {
        return dlerror();
    }
    void *scope = is_global ? RTLD_DEFAULT : library;
    struct ZSTD_CCtx_s *(*create_context)(void) = dlsym(scope, "ZSTD_createCCtx");

    free_context = dlsym(scope, "ZSTD_freeCCtx");
    compressor->compress = dlsym(scope, "ZSTD_compressCCtx");
    if (NULL == create_context || NULL == free_context || NULL == compressor->compress) {
        return "the process's zstd lacks functions for compressing";
    }
    compressor->context = create_context();
    return NULL == compressor->context ? "there is no memory for zstd" : NULL;
}

void opal_common_timed_zstd_close(timed_compressor_t *compressor)
{
    if (NULL != compressor->context) {
        free_context(compressor->context);
        compressor->context = NULL;
    }
    if (NULL != library) {
        dlclose(library);
        library = NULL;
    }
}
