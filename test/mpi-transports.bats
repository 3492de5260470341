#!/usr/bin/env bats
# ofi over libfabric's software providers, and what the default does on a host without devices.
# shellcheck disable=SC2034 # messages/messages.bash reads $LARGE.

load helpers
load mpi/jobs
load messages/messages
load transports/transports

# provider NAME [MODE]: the test's jobs use ofi alone, by default with puts and gets.
provider() {
    needs_ompi btl:ofi
    export OMPI_MCA_btl_timed_wrap=ofi OMPI_MCA_btl_ofi_provider_include=$1 \
        OMPI_MCA_btl_ofi_mode=${2:-2} OMPI_MCA_pml=ob1 OMPI_MCA_osc=rdma FI_SOCKETS_PE_WAITTIME=0
}

# loaded MPIRUN-ARGUMENT...: runs a job, and lists which of the device libraries its ranks opened.
loaded() {
    rm -f loader.*
    job -x LD_DEBUG=files -x LD_DEBUG_OUTPUT="$PWD/loader" "$@" traffic send:1:8 >log 2>&1
    grep -q 'file=.*mca_btl_timed' loader.*
    grep -ohE 'file=[^ ]*mca_btl_(ofi|openib)' loader.* | sed 's/.*_//' | sort -u
}

@test "every kind of message over ofi's shm provider" {
    ((OMPI_MAJOR < 5)) || skip "plain Open MPI 5 hangs in some of them with libfabric 2.1's shm"
    ! ompi_has debug || skip "a plain job fails an assertion of ob1's on this provider"
    provider shm
    # ob1 turns to sends when the provider has refused a get a few times.
    LARGE=any && over given
    play_everything
    read_rows
    all_posted ofi shm
}

@test "every kind of message over ofi's udp provider" {
    ((OMPI_MAJOR >= 5)) || skip "rdma.bats has ofi_rxd on this release"
    provider 'udp;ofi_rxd'
    LARGE=any && over given
    play_everything
    read_rows
    all_posted ofi lo
}

@test "every kind of message over ofi's sockets provider" {
    provider sockets
    LARGE='get' && over given
    play_everything
    read_rows
    all_posted ofi lo
}

@test "NetPIPE over ofi" {
    needs_application NPopenmpi
    for name in shm sockets; do
        provider $name
        job NPopenmpi -i -n 2 -u 262144 -o np.out >log 2>&1
        passed_integrity log 25
        all_posted ofi "${name/sockets/lo}"
    done
}

@test "one-sided operations over ofi keep their data, and each has a row" {
    for name in shm sockets; do
        provider "$name"
        rail=lo
        [[ $name != shm ]] || rail=shm
        run -0 job windows
        grep -x 'windows: done' <<<"$output"
        grep "rank 0 ofi/$rail: .*; through $name/$rail\$" <<<"$output"
        shows_windows
        all_posted ofi $rail
        every 1 '!coalesced && (!sent || wire_ns == posted_ns)'
        [[ $rail == shm ]] || no_gap_in_transfers $rail
    done
}

@test "a fragment that ofi refuses, or answers before it returns, has one row and its message" {
    provider shm 1
    # Open MPI 5 retries a refused ack as an empty fragment and hangs, so it gets one at a time.
    rendezvous=burst
    ((OMPI_MAJOR < 5)) || rendezvous=send
    job --mca btl_ofi_progress_threshold 1 --mca btl_timed_ring_size 32m \
        traffic pingpong:1:8 1/sleep:200 burst:1500:100 $rendezvous:50:5000
    all_posted ofi shm
    is "$(count "sent && bytes == 100 + $HEADER")" 1500
    is "$(rows 'sent && kind == "ack"' message | sort)" "$(rows 'sent && kind == "rndv"' message | sort)"
    is "$(rows '!sent && kind == "ack"' message | sort)" "$(rows 'sent && kind == "rndv"' message | sort)"
}

rail_is_up() {
    ip link show rail0 | grep 'state UP' && on-host hostB 'ip link show rail0' | grep 'state UP'
}

across_hosts() {
    # libfabric passes over an interface until the kernel has noticed its carrier.
    eventually rail_is_up
    job -x FI_SOCKETS_PE_WAITTIME traffic pingpong:1:8 sleep:300 put:20:500000 sleep:300 get:20:500000
    all_posted ofi rail0
    is "$(count 'bytes == 500000')" 40
    mkdir other
    mv "$RINGS"/timed.*.1.* other
    read_rows
    no_gap_in_transfers rail0
    (($(awk -F, '$2 == "rail0" && $4 >= 290e6' gaps.csv | wc -l) >= 2))
}

@test "between two hosts, ofi's puts and gets use the rail and the pauses are gaps" {
    provider sockets
    two_hosts -r 1gbit across_hosts
}

@test "without devices, the default prints nothing and does not even load ofi or openib" {
    if compgen -G '/dev/infiniband/*'; then skip 'this host has an RDMA device'; fi
    export OMPI_MCA_btl_timed_print=none OMPI_MCA_pml=ob1 OMPI_MCA_mtl=^ofi
    export OMPI_MCA_mca_base_component_show_load_errors=0
    touch empty.conf
    for files in '' "$PWD/empty.conf"; do
        is "$(loaded ${files:+--mca mca_base_param_files "$files"})" ''
        is "$(<log)" 'traffic: done'
        is "$(btls)" "$SHM_BTL,tcp"
    done
}

@test "the default takes ofi when the job or the site chooses a provider, unless the site bars it" {
    needs_ompi btl:ofi
    export OMPI_MCA_pml=ob1 OMPI_MCA_mtl=^ofi
    echo 'btl_ofi_provider_include = sockets' >chosen.conf
    echo 'btl = ^openib,ofi' >barred.conf
    files=(--mca mca_base_param_files "$PWD/barred.conf,$PWD/chosen.conf")

    job --mca mca_base_param_files "$PWD/chosen.conf" traffic send:1:8
    is "$(btls)" "$SHM_BTL,tcp,ofi"
    job "${files[@]}" traffic send:1:8
    is "$(btls)" "$SHM_BTL,tcp"
    job "${files[@]}" --mca btl_ofi_mode 2 traffic send:1:8
    is "$(btls)" "$SHM_BTL,tcp,ofi"
    every 1 "btl == \"$SHM_BTL\""
}

@test "a named transport that has no device ends the job, with its name" {
    if compgen -G '/dev/infiniband/*'; then skip 'this host has an RDMA device'; fi
    provider verbs
    run ! job traffic
    [[ $output == *'btl_timed_wrap names ofi, which finds no device'* ]]
    run ! job --mca btl_timed_wrap openib traffic
    if ompi_has btl:openib; then
        [[ $output == *'btl_timed_wrap names openib, which finds no device'* ]]
    else
        [[ $output == *'btl_timed_wrap cannot be "openib"'* ]]
    fi
}

# port DEVICE NUMBER STATE [ROCE-INTERFACE]
port() {
    mkdir -p "class/infiniband/$1/ports/$2/gid_attrs/ndevs" "class/infiniband/$1/device"
    echo "$3" >"class/infiniband/$1/ports/$2/state"
    [[ -z ${4:-} ]] || echo "$4" >"class/infiniband/$1/ports/$2/gid_attrs/ndevs/0"
}

# interface CLASS/DEVICE NAME PORT-FROM-0
interface() {
    mkdir -p "class/$1/device/net/$2"
    echo "$3" >"class/$1/device/net/$2/dev_port"
}

@test "each name of a port gives the same rail, in a made-up sysfs" {
    port roce0 1 '4: ACTIVE' eth0.5
    mkdir -p class/net/eth0.5/lower_eth0
    port mlx4_0 1 '1: DOWN' && interface infiniband/mlx4_0 ib0 0
    port mlx4_0 2 '4: ACTIVE' && interface infiniband/mlx4_0 ib1 1
    port bare0 1 '1: DOWN' && port bare0 2 '4: ACTIVE' && echo 1 >class/infiniband/bare0/device/numa_node
    interface cxi/cxi0 hsn0 0
    run -0 unshare --mount sh -ec 'mount --bind class /sys/class; rail-of "$@"' sh \
        roce0 roce0:1 mlx4_0:1 mlx4_0:2 mlx4_0 bare0:1 bare0:2 bare0 cxi0 mlx4_0:3 'cxi*' nothing
    is "$output" 'eth0 -1' 'eth0 -1' 'ib0 -1' 'ib1 -1' 'ib1 -1' 'bare0 1' 'bare0:2 1' 'bare0:2 1' \
        'hsn0 -1' none none none
}
