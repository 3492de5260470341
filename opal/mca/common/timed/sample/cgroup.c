/* How long the rank's cgroup, or one above it, was held at its quota of CPU time. */
#include "opal_config.h"

#include "opal/mca/common/timed/sample/sampler.h"

#include "opal/timed/procfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PATH_BYTES = 1024,
    MAX_QUOTAS = 4,
    READS_PER_SEARCH = 5, /* A process can be moved, and a quota set, at any time. */
};

typedef struct {
    char root[PATH_BYTES]; /* The cgroup that is mounted there. */
    char point[PATH_BYTES];
} mount_t;

typedef struct {
    char directory[2 * PATH_BYTES];
    int64_t throttled_ns;
} quota_t;

/* The CPU controller is in a hierarchy of version 1 if there is such a one, and else in version 2.
 */
static struct {
    mount_t mount;
    bool is_version_1;
    bool is_visible;
    unsigned reads;
    int count;
    quota_t quotas[MAX_QUOTAS];
} cgroup;

static bool lists_cpu(const char *list, const char *ends)
{
    for (const char *at = list; NULL != (at = strstr(at, "cpu")); at++) {
        if ((at == list || NULL != strchr(",: ", at[-1])) && NULL != strchr(ends, at[3])) {
            return true;
        }
    }
    return false;
}

/* A line is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static void take_mount(void *unused, char *line)
{
    const char *type = strstr(line, " - cgroup");
    const bool is_version_1 = NULL != type && ' ' == type[strlen(" - cgroup")];
    mount_t mount;

    (void) unused;
    if (NULL == type || (is_version_1 ? !lists_cpu(type, ",") : cgroup.is_version_1)
        || 2 != sscanf(line, "%*s %*s %*s %1023s %1023s", mount.root, mount.point)) {
        return;
    }
    /* A later mount may hide it. */
    char text[8];
    if (timed_read_text(text, sizeof(text), "%s/%s", mount.point,
                        is_version_1 ? "cpu.stat" : "cgroup.controllers")) {
        cgroup.mount = mount;
        cgroup.is_version_1 = is_version_1;
    }
}

void opal_common_timed_cgroup_open(void)
{
    memset(&cgroup, 0, sizeof(cgroup));
    timed_read_lines("/proc/self/mountinfo", take_mount, NULL);
}

/* A line is "ID:CONTROLLERS:PATH". */
static void take_membership(void *directory, char *line)
{
    char *controllers = strchr(line, ':');
    char *path = NULL == controllers ? NULL : strchr(++controllers, ':');
    const size_t root = 0 == strcmp("/", cgroup.mount.root) ? 0 : strlen(cgroup.mount.root);

    if (NULL == path) {
        return;
    }
    *path++ = '\0';
    if ((cgroup.is_version_1 ? lists_cpu(controllers, ",") : '\0' == *controllers)
        && 0 == strncmp(path, cgroup.mount.root, root) && NULL == strstr(path, "/..")) {
        (void) snprintf(directory, sizeof(cgroup.quotas->directory), "%s%.1023s",
                        cgroup.mount.point, path + root);
    }
}

static int64_t throttled_ns_of(const char *directory)
{
    const char *key = cgroup.is_version_1 ? "\nthrottled_time " : "\nthrottled_usec ";
    char text[512];

    timed_read_text(text, sizeof(text), "%s/cpu.stat", directory);
    const char *line = strstr(text, key);
    return NULL == line ? TIMED_UNKNOWN
                        : strtoll(line + strlen(key), NULL, 10) * (cgroup.is_version_1 ? 1 : 1000);
}

/* Reading cpu.stat makes the kernel visit every core, so only cgroups with a quota are read. */
static void find_quotas(void)
{
    char directory[sizeof(cgroup.quotas->directory)] = "";

    timed_read_lines("/proc/self/cgroup", take_membership, directory);
    cgroup.is_visible = 0 == access(directory, F_OK);
    cgroup.count = 0;
    while (cgroup.is_visible && cgroup.count < MAX_QUOTAS
           && strlen(directory) >= strlen(cgroup.mount.point)) {
        if (timed_read_number(directory, cgroup.is_version_1 ? "cpu.cfs_quota_us" : "cpu.max")
            > 0) {
            quota_t *quota = &cgroup.quotas[cgroup.count++];
            if (0 != strcmp(directory, quota->directory)) {
                memcpy(quota->directory, directory, sizeof(directory));
                quota->throttled_ns = throttled_ns_of(directory);
            }
        }
        *strrchr(directory, '/') = '\0';
    }
    for (int i = cgroup.count; i < MAX_QUOTAS; i++) {
        *cgroup.quotas[i].directory = '\0';
    }
}

int64_t opal_common_timed_cgroup_read(void)
{
    int64_t most_ns = 0;

    for (quota_t *quota = cgroup.quotas; quota < cgroup.quotas + cgroup.count; quota++) {
        const int64_t grown_ns
            = opal_common_timed_grow(&quota->throttled_ns, throttled_ns_of(quota->directory));
        most_ns = MAX(most_ns, grown_ns);
    }
    if ('/' == *cgroup.mount.point && 0 == cgroup.reads++ % READS_PER_SEARCH) {
        find_quotas();
    }
    return cgroup.is_visible ? most_ns : TIMED_UNKNOWN;
}
