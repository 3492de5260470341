#!/usr/bin/env bats
# The CUnit programs of test/unit.

load helpers

unit() {
    [[ -x $UNIT_PROGRAMS/$1 ]] || lacking "CUnit was not found by configure"
    cd "$BATS_TEST_TMPDIR" && timeout 120 "$UNIT_PROGRAMS/$1"
}

@test "the ring wraps, counts losses and never shows a torn record" {
    unit ring
}

@test "ring files are private and show whether their rank lives" {
    unit ring_file
}

@test "any records come back whole from a block" {
    unit codec
}

@test "a recording reads true as it grows, after a kill, when cut and at its limit" {
    unit recording
}

@test "a table of sites is copied whole in any pieces, and survives damage" {
    unit site_table
}

@test "rings take a small share of a small file system" {
    unit room
}

@test "the clock follows slewing, and not suspensions or steps" {
    unit clock
}

@test "stamp keys find their place in a stream of any length" {
    unit stream
}

@test "stamps and outcomes are matched to their fragments" {
    unit fragments
}

@test "rendezvous steps are tied to their message" {
    unit rndv_tokens
}

@test "a message is let go when nothing more can come for it" {
    unit messages
}

@test "pairing by order agrees with a model of MPI's matching, also after lost records" {
    unit order
}

@test "a printed line quotes text, leaves the unobserved empty and keeps to its room" {
    unit columns
}

@test "symbols of C++ and Fortran are given their names in the source" {
    unit demangle
}

@test "the ordered set agrees with an array" {
    unit tree
}

@test "the hash table agrees with an array" {
    unit map
}

@test "words and sizes are read as people type them" {
    unit parse
}

@test "reach rules cover lists and toruses, alike both ways" {
    unit reach
}
