#include "opal/timed/ring_file.h"
#include "test/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (1 << 16)
#define NO_GROUP ((gid_t) -1)

/* Rings are made in the working directory, which is the test's own. */
static void create(timed_ring_file_t *file, gid_t group)
{
    REQUIRE(0 == timed_ring_file_create(file, ".", "job", 7, BYTES, group));
}

static struct stat status_of(const timed_ring_file_t *file)
{
    struct stat status;
    REQUIRE(0 == stat(file->path, &status));
    return status;
}

static void a_ring_is_private_allocated_and_unique(void)
{
    timed_ring_file_t first, second;
    mode_t mask = umask(0);
    create(&first, NO_GROUP);
    create(&second, NO_GROUP);
    umask(mask);
    CU_ASSERT_NSTRING_EQUAL("./timed.job.7.", first.path, 14);
    CU_ASSERT_STRING_NOT_EQUAL(first.path, second.path);
    EQUAL(0600, status_of(&first).st_mode & 07777);
    EQUAL(BYTES, status_of(&first).st_size);
    CU_ASSERT(status_of(&first).st_blocks * 512 >= BYTES);
    timed_ring_file_close(&first, false);
    timed_ring_file_close(&second, false);
    EQUAL(-1, access(first.path, F_OK));
}

static void a_group_may_only_read(void)
{
    timed_ring_file_t file;
    create(&file, getgid());
    EQUAL(0640, status_of(&file).st_mode & 07777);
    timed_ring_file_close(&file, false);
}

static void a_kept_ring_has_its_bytes_but_no_life(void)
{
    timed_ring_file_t file;
    char last = 0;
    create(&file, NO_GROUP);
    ((char *) file.memory)[BYTES - 1] = 'x';
    int fd = open(file.path, O_RDONLY);
    REQUIRE(fd >= 0);
    CU_ASSERT(timed_ring_file_alive(fd));

    /* A classic record lock would end here, when its process closes any descriptor of the file. */
    close(dup(fd));
    CU_ASSERT(timed_ring_file_alive(fd));

    timed_ring_file_close(&file, true);
    CU_ASSERT(!timed_ring_file_alive(fd));
    EQUAL(1, pread(fd, &last, 1, BYTES - 1));
    EQUAL('x', last);
    EQUAL(0, unlink(file.path));
    close(fd);
}

static void life_ends_with_the_last_holder_of_the_lock(void)
{
    timed_ring_file_t file;
    create(&file, NO_GROUP);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (0 == child) {
        pause();
        _exit(0);
    }
    close(file.lock_fd);
    file.lock_fd = -1;
    int fd = open(file.path, O_RDONLY);
    CU_ASSERT(timed_ring_file_alive(fd));
    kill(child, SIGKILL);
    REQUIRE(child == waitpid(child, NULL, 0));
    CU_ASSERT(!timed_ring_file_alive(fd)); /* Although this process still has the mapping. */
    close(fd);
    timed_ring_file_close(&file, false);
}

static void a_failure_names_the_ring_and_leaves_nothing(void)
{
    timed_ring_file_t file;
    char long_name[PATH_MAX] = "";
    struct rlimit limit;

    EQUAL(-ENOENT, timed_ring_file_create(&file, "absent", "job", 7, BYTES, NO_GROUP));
    CU_ASSERT_NSTRING_EQUAL("absent/timed.job.7.", file.path, 19);
    memset(long_name, 'a', sizeof(long_name) - 1);
    EQUAL(-ENAMETOOLONG, timed_ring_file_create(&file, long_name, "job", 7, BYTES, NO_GROUP));

    REQUIRE(0 == getrlimit(RLIMIT_FSIZE, &limit));
    REQUIRE(0 == setrlimit(RLIMIT_FSIZE, &(struct rlimit){BYTES - 1, limit.rlim_max}));
    int rc = timed_ring_file_create(&file, ".", "job", 7, BYTES, NO_GROUP);
    REQUIRE(0 == setrlimit(RLIMIT_FSIZE, &limit));
    EQUAL(-EFBIG, rc);
    EQUAL(-1, access(file.path, F_OK));
}

CU_TestInfo unit_tests[] = {
    TEST(a_ring_is_private_allocated_and_unique),
    TEST(a_group_may_only_read),
    TEST(a_kept_ring_has_its_bytes_but_no_life),
    TEST(life_ends_with_the_last_holder_of_the_lock),
    TEST(a_failure_names_the_ring_and_leaves_nothing),
    CU_TEST_INFO_NULL,
};
