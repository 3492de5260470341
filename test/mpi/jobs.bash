# shellcheck shell=bash
# For tests that run timed jobs and examine their fragments: `load mpi/jobs`.

PATH=$MPI_PROGRAMS:$TIMED_SOURCE/test/mpi:$PATH

# The bytes of ob1's header on an eager message.
HEADER=14
if ompi_has heterogeneous || { ompi_has debug && ((OMPI_MAJOR > 4)); }; then
    HEADER=16
fi
export HEADER

# Each test works in its own directory, where its jobs keep their rings.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export RINGS=$PWD/rings
    mkdir "$RINGS"
    export OMPI_MCA_btl=timed,self OMPI_MCA_btl_timed_dir=$RINGS OMPI_MCA_btl_timed_keep=1
    started=
    needs_pml
}

teardown() {
    [[ -z $started ]] || kill "$started" 2>/dev/null || true
    wait
}

# start PROGRAM [ARG...]: runs it in the background, as $started, until the test ends at the latest.
start() {
    "$@" 3>&- &
    started=$!
}

# fault NAME: builds test/faults/NAME.c, and prints the assignment that preloads it.
fault() {
    cc -shared -fPIC -D_GNU_SOURCE -o "$1.so" "$TIMED_SOURCE/test/faults/$1.c" -ldl
    echo "LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$PWD/$1.so"
}

# Reads the fragments into rows.csv, which the functions below examine.
# shellcheck disable=SC2120
read_rows() {
    ompi-timed fragments --dir "$RINGS" --format csv "$@" >rows.csv
}

# job MPIRUN-ARGUMENT...: runs two ranks, on two hosts inside two_hosts, and reads their fragments.
job() {
    rm -f "$RINGS"/*
    mpi -n 2 ${TWO_HOSTS_DIR:+-H hostA,hostB --map-by node} "$@" && read_rows
}

# untimed COMMAND...: its jobs do not even load the component.
untimed() {
    (unset "${!OMPI_MCA_btl_timed@}" OMPI_MCA_btl OMPI_MCA_opal_mca_base_component_path && "$@")
}

# refused MPIRUN-ARGUMENT...: the job ends by itself, unfinished and without a crash. What it says
# is no guide, as Open MPI 4.1.4's mpirun may lose any of that. It has one rank, because 5.0.7's
# may hang when it kills a second one that is still connecting.
refused() {
    run ! mpi -n 1 "$@" traffic
    # shellcheck disable=SC2154 # bats sets them.
    [[ $status -lt 124 && ! $output =~ 'traffic: done'|Segmentation|Assertion|'with signal' ]]
}

tcp_job() {
    job --mca btl_timed_wrap tcp "$@"
}

# rows CONDITION [EXPRESSIONS]: prints the rows, or expressions of them, for which an awk condition
# holds. Columns are variables. Instants count from a round time before the first row, which a job's
# tables share, as awk's numbers are too short for them; an empty one is 0. `sent` says that the row
# is not an arrival.
rows() {
    local column columns fields='' i=0
    IFS=, read -ra columns <rows.csv
    for column in "${columns[@]}"; do
        i=$((i + 1))
        case $column in
        exchange_ns | file_ns) fields+="$column = \$$i;" ;;
        *_ns) fields+="$column = instant(\$$i);" ;;
        function) fields+="caller = \$$i;" ;; # awk has that word for itself.
        *) fields+="$column = \$$i;" ;;
        esac
    done
    awk -F, -v OFMT=%.0f '
        function instant(text, seconds) {
            if (text == "") return 0
            seconds = substr(text, 1, length(text) - 9)
            if (!origin) origin = seconds - seconds % 100000 - 1000
            return (seconds - origin) * 1e9 + substr(text, length(text) - 8)
        }
        NR > 1 { '"$fields"' sent = op != "recv"; if ('"$1"') print '"${2:-}"' }' rows.csv
}

count() {
    rows "$1" | wc -l
}

# tally CONDITION EXPRESSIONS: each distinct value once, after its count.
tally() {
    rows "$@" | LC_ALL=C sort | uniq -c | sed 's/^ *//'
}

# total CONDITION: the bytes of those rows.
total() {
    rows "$1" bytes | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# every CONDITION CLAIM: there are such rows, and the claim holds for each of them.
every() {
    local wrong
    wrong=$(rows "($1) && !($2)") || return
    if [[ -n $wrong ]]; then
        echo "$(wc -l <<<"$wrong") of $(count "$1") rows with $1 lack $2:"
        head -n 5 <<<"$wrong"
        return 1
    fi
    (($(count "$1") > 0)) || { echo "No row has $1" && false; }
}

# Whatever either rank sent arrived at the other, with the same kind, class and size.
all_arrived() {
    every 1 'status == "ok"' &&
        is "$(tally 'op == "recv"' 'peer, rank, kind, class, bytes')" \
            "$(tally 'op == "send"' 'rank, peer, kind, class, bytes')"
}

# all_stamped CONDITION: those of the rows that were sent have the kernel's stamp. Only one packet's
# worth after a standstill of a millisecond, which a busy machine can cause, may be bounds.
all_stamped() {
    every "sent && ($1)" '(wire_source == "kernel" || wire_source == "bound") && wire_ns >= posted_ns'
    is "$(rows "sent && wire_ns" "rank \"/\" peer \"/\" rail, wire_ns, (wire_source == \"bound\" && ($1)) * bytes" |
        sort -s -k 1,1 -k 2,2n | awk '
            $1 != socket { socket = $1; now = 0 }
            $2 != now { stood = now && $2 - now > 1e6; now = $2; bytes = 0 }
            $3 && (!stood || (bytes += $3) > 65536)' | head)" ''
}

# printed FILE...: the printed fragments as CSV, in the order of rows.csv's columns.
printed() {
    awk -v header="$(head -n 1 rows.csv)" '
        BEGIN { columns = split(header, names, ",") }
        sub(/^.*timed: fragment /, "") {
            split("", value)
            for (i = 1; i <= NF; i++) {
                split($i, pair, "=")
                value[pair[1]] = pair[2]
            }
            for (i = 1; i <= columns; i++) {
                printf "%s%s", names[i] in value ? value[names[i]] : "?", i < columns ? "," : "\n"
            }
        }' "$@"
}

# same_as_printed FILE...
same_as_printed() {
    diff <(tail -n +2 rows.csv | LC_ALL=C sort) <(printed "$@" | LC_ALL=C sort) >difference ||
        { wc -l difference && head difference && false; }
}

# two_sockets RAIL RAIL: an hwloc topology with CPU N and the Nth rail on socket N.
two_sockets() {
    local n=0 rail sets='cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3"'
    echo '<?xml version="1.0" encoding="UTF-8"?>'
    echo '<topology version="2.0">'
    echo "<object type=\"Machine\" os_index=\"0\" $sets allowed_cpuset=\"0x3\" allowed_nodeset=\"0x3\">"
    for rail; do
        local own=${sets//0x3/0x$((n + 1))}
        cat <<XML
<object type="Package" os_index="$n" $own>
<object type="NUMANode" os_index="$n" $own local_memory="1073741824"/>
<object type="Core" os_index="$n" $own><object type="PU" os_index="$n" $own/></object>
<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[0$n-0$n]">
<object type="PCIDev" pci_busid="0000:0$n:00.0" pci_type="0200 [0000:0000] [0000:0000] 00">
<object type="OSDev" name="$rail" osdev_type="2"/>
</object></object></object>
XML
        n=$((n + 1))
    done
    echo '</object></topology>'
}
