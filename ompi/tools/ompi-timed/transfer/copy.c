/* ompi-timed copy */
#include "copy.h"

#include "../tool.h"

static int run(int argc, char **argv)
{
    static arguments_t arguments;

    arguments_read(&arguments, argc, argv);
    return gated_finish(NULL == arguments.remote.host ? copy_to_mounted(&arguments)
                                                      : copy_with_rsync(&arguments));
}

const command_t copy_command = {
    .name = "copy",
    .summary = "copy files in MPI's gaps",
    .help
    = "Usage: ompi-timed copy [OPTION...] SRC... DEST\n"
      "Copies files and folders while MPI leaves the network free. Run it again to resume.\n"
      "As for rsync, SRC/ means what the folder holds. Either side may be on another host:\n\n"
      "  [USER@]HOST:PATH                 by rsync over ssh\n"
      "  rsync://HOST[:PORT]/MODULE/PATH  by an rsync daemon\n"
      "  PATH                             if both are, in synced pieces, as for NFS\n\n"
      "  --rail NAME      the rail of a mounted file system (default: yield on all)\n" MIN_RATE_HELP
      "  -q, --quiet      show no progress and no summary\n" DIR_HELP
      "\nEvery other option is rsync's.\n"
      "\nExamples:\n"
      "  ompi-timed copy ckpt/ io1:/scratch/ckpt/\n"
      "  ompi-timed copy -e 'ssh -p 2222' --exclude '*.tmp' io1:input/ input/\n"
      "  ompi-timed copy --rail ib0 --min-rate 10M /tmp/ckpt /lustre/run1/\n",
    .run = run,
};
