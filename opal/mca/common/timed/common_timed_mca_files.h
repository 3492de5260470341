/* MCA parameters that are not registered, as the job and the parameter files set them. */
#ifndef OPAL_COMMON_TIMED_MCA_FILES_H
#define OPAL_COMMON_TIMED_MCA_FILES_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Whether the job or a parameter file sets this parameter. */
bool opal_common_timed_mca_files_sets(const char *name);

/* Whether the job, rather than a file, sets any parameter whose name starts so. */
bool opal_common_timed_mca_files_job_sets_any(const char *prefix);

/* A parameter's value in the files, to be freed, or NULL. Open MPI keeps only the job's. */
char *opal_common_timed_mca_files_value(const char *name);

/* The names that are set anywhere and start so, in any letter case: for opal_argv_free(). */
char **opal_common_timed_mca_files_names(const char *prefix);

#pragma GCC visibility pop

#endif
