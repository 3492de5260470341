# Prints those of ThreadSanitizer's reports that concern our code, and fails if there are any.
#
# Open MPI is not instrumented. TSan sees its calls of the C library but none of its atomics, and so
# reports much that is in order. TSan's suppressions match any frame, and Open MPI is on nearly all
# of our stacks. So this goes by who made each access or took each lock: the innermost frame outside
# TSan. One of ours is enough, unless the other is Open MPI's and
#   - allocated the memory, for a pool that it shares without locks;
#   - copied into a buffer from such a pool, where we read another fragment's header;
#   - used a request on a thread's stack, which our frames took over after it had completed; or
#   - freed an object after we had dropped a reference, by Open MPI's own inline atomics.
# An access so old that TSan has lost its stack counts as Open MPI's. So does the kernel's
# access to the bytes that tcp reads and writes through us.

BEGIN {
    WHOLE_REPORTS = 3
    found = 0
    begin_report()
}

function begin_report() {
    text = places = innermost = ""
    wanted = ours = theirs = allocated = copied = in_header = on_stack = counted = is_race = 0
}

function is_excused() {
    return is_race && theirs && (allocated || copied && in_header || on_stack || counted)
}

/^WARNING: ThreadSanitizer/ {
    begin_report()
    is_race = $0 ~ /data race/
    wanted = !is_race
}

{
    text = text $0 "\n"
}

/^  (Previous )?([Aa]tomic )?([Rr]ead|[Ww]rite) of size|acquired here while holding/ {
    wanted = 1
}

/^  Location is stack of/ {
    on_stack = 1
}

wanted && /^    #0 / {
    innermost = $2
}

wanted && /^    (#[0-9]|\[failed to restore)/ && !/\(libtsan/ {
    passed_on = innermost ~ /^(send|sendmsg|writev)$/ && $3 ~ /writes\.c/ || $2 == "our_readv" && innermost == "readv"
    if (/\((mca_b.l_timed|libtimed)\.so/ && !passed_on) {
        ours++
        in_header = $3 ~ /ob1_header\.[ch]/
        counted = $2 ~ /^opal_atomic_/
    } else {
        theirs++
        allocated = innermost ~ /^(malloc|calloc|realloc|posix_memalign|mmap|mmap64)$/
        copied = innermost ~ /^(memcpy|memmove|readv)$/
    }
    places = places (places == "" ? "" : " and ") $2 " " ($3 == "<null>" ? $4 : $3)
    wanted = 0
    innermost = ""
}

# Also whatever else went wrong, such as a crash or a failure of TSan itself.
/^SUMMARY: ThreadSanitizer/ && ours && !is_excused() ||
/(ERROR|FATAL): ThreadSanitizer|ThreadSanitizer: CHECK failed/ {
    if (!(places in seen)) {
        seen[places] = 1
        print "Found in " places (++found <= WHOLE_REPORTS ? ":\n" text : "")
    }
}

END {
    exit found ? 1 : 0
}
