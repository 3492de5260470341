/*
 * Builds of one release differ in their structures: debugging lengthens every object, and CUDA the
 * BTL module. This file touches none of them. configure compiles and runs it too, on its own.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_fit.h"

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/bml/bml.h"
#include "ompi/mca/coll/coll.h"
#include "ompi/mca/hook/timed/hook_timed_compat.h"
#include "ompi/mca/pml/base/pml_base_request.h"
#include "ompi/message/message.h"
#include "ompi/win/win.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/common/timed/common_timed_redirect.h"

#include <stdio.h>

#define CLASS(type)                                                                                \
    {                                                                                              \
        OBJ_CLASS(type), sizeof(type)                                                              \
    }

/*
 * Every release must export these, or it could not load us far enough to be declined in words.
 * ompi_proc_t is not here: it ends in a slot for each library found, and we use only the first.
 */
static const struct {
    const opal_class_t *theirs;
    size_t our_bytes;
} classes[] = {
    CLASS(opal_object_t),
    CLASS(opal_list_t),
    CLASS(opal_mutex_t),
    CLASS(opal_free_list_item_t),
    CLASS(opal_convertor_t),
    CLASS(mca_btl_base_descriptor_t),
    CLASS(opal_proc_t),
    CLASS(ompi_group_t),
    CLASS(ompi_communicator_t),
    CLASS(ompi_datatype_t),
    CLASS(ompi_request_t),
    CLASS(ompi_message_t),
    CLASS(ompi_win_t),
    CLASS(mca_pml_base_request_t),
    CLASS(mca_bml_base_endpoint_t),
    CLASS(mca_coll_base_module_t),
};

/*
 * The BTL module has no class. But Open MPI binds parameters to a module's fields, and so shows
 * where it has the last of those for devices. Returns 0 if it has none.
 */
static size_t their_device_field(void)
{
    static mca_btl_base_module_t room[2];
    mca_base_component_t probe = {MCA_BTL_DEFAULT_VERSION("probe")};
    const char *field = NULL;

#if OPAL_MAJOR_VERSION >= 5
    /* A later session must have our answer: this call would use enumerators that are freed then. */
    (void) opal_common_timed_stay_loaded();
#endif
    mca_btl_base_param_register(&probe, room);
    const int index = mca_base_var_find("opal", "btl", "probe", OMPI_HOOK_TIMED_DEVICE_PARAMETER);
    if (index >= 0) {
        mca_base_var_get_value(index, &field, NULL, NULL);
    }
    mca_base_var_group_deregister(mca_base_var_group_find("opal", "btl", "probe"));
    return NULL == field ? 0 : (size_t) (field - (const char *) room);
}

static const char *compare(void)
{
    static char text[128];

    for (size_t i = 0; i < sizeof(classes) / sizeof(*classes); i++) {
        const opal_class_t *theirs = classes[i].theirs;
        if (theirs->cls_sizeof != classes[i].our_bytes) {
            (void) snprintf(text, sizeof(text), "its %s has %zu bytes, not %zu%s", theirs->cls_name,
                            theirs->cls_sizeof, classes[i].our_bytes,
                            0 == i ? ", as only one of the two is a debug build" : "");
            return text;
        }
    }
    const size_t theirs = their_device_field();
    if (OMPI_HOOK_TIMED_DEVICE_FIELD == theirs) {
        return NULL;
    }
    return theirs > OMPI_HOOK_TIMED_DEVICE_FIELD ? "its BTL module is longer, as it has CUDA"
                                                 : "its BTL module is shorter, as it lacks CUDA";
}

const char *ompi_hook_timed_misfit(void)
{
    static const char *verdict;
    static bool known;

    if (!known) {
        verdict = compare();
        known = true;
    }
    return verdict;
}
