# shellcheck shell=bash
# For tests of the messages and calls tables: `load mpi/jobs`, then `load messages/messages`.

MESSAGES=$TIMED_SOURCE/test/messages
PATH=$TIMED_BUILD/test/messages:$PATH

# over TRANSPORT: sets the parameters of the test's jobs, and $LARGE, the protocol that their large
# messages must take. For any other transport, set both in the caller and name it `given`. Under cm
# all of them are libfabric's tcp provider.
over() {
    case $1 in
    tcp) LARGE=put && export OMPI_MCA_btl_timed_wrap=tcp UCX_TLS=self,tcp ;;
    shm) LARGE='get' && { ((OMPI_MAJOR == 4)) || ompi_has 'smsc:.*' || LARGE=rndv; } ;;
    frags) LARGE=rndv && export OMPI_MCA_btl_timed_wrap=tcp OMPI_MCA_btl_tcp_flags=send,inplace ;;
    hosts) LARGE=put && export OMPI_MCA_btl_timed_wrap=tcp && ON_HOSTS=1 ;;
    given) : "${LARGE:?}" ;;
    *) return 1 ;;
    esac
}

# launch RANKS MPIRUN-ARGUMENT...: over `hosts`, the odd ranks are on hostB.
launch() {
    export OMPI_MCA_btl_timed_ring_size=${OMPI_MCA_btl_timed_ring_size:-32m}
    rm -f "$RINGS"/* witness.*
    if [[ -n ${ON_HOSTS:-} ]]; then
        two_hosts -r 10gbit mpi -H hostA:2,hostB:2 --map-by node -n "$@"
    else
        mpi -n "$@"
    fi
}

# table NAME: reads it into rows.csv, for `rows` and its kin.
table() {
    ompi-timed "$1" --dir "$RINGS" --format csv "${@:2}" >rows.csv
}

# verify [CHECK-OPTION...]: the three tables agree with each other and with the program's notes.
# shellcheck disable=SC2120
verify() {
    local name
    for name in messages calls fragments; do
        ompi-timed "$name" --dir "$RINGS" --format jsonl >"$name.jsonl" || return
    done
    "$MESSAGES/check" --large "$LARGE" "$@"
}

# play RANKS SCENE...
play() {
    launch "$1" scenes "${@:2}" && verify
}

PAIR_SCENES=(modes unexpected persistent sendrecv empty self probes matched same_tag by_tag
    cancelled freed derived waits spins freed_communicator unreceived)
# With or without timed, the ofi MTL crashes when a send is cancelled, and hangs on a truncation.
[[ ${TIMED_PML:-} == cm ]] || PAIR_SCENES=(cancelled_send truncated "${PAIR_SCENES[@]}")

# The whole of what a transport must pass.
play_everything() {
    play 2 "${PAIR_SCENES[@]}"
    play 4 wildcards communicators
    play 2 threads matched same_tag
    play 2 overtaking
}
