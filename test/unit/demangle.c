#include "names/demangle.h"
#include "test/unit/unit.h"

#include <stdlib.h>

static void symbols_read_as_in_the_source(void)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"halo.constprop.0.isra.0", "halo"},
        {"main._omp_fn.1", "main"},
        {"exchange_", "exchange_"},
        {"__halo_MOD_exchange", "halo::exchange"},
        {"__libc_start_main@@GLIBC_2.34", "__libc_start_main"},
        {"_ZN9LAMMPS_NS9CommBrick12forward_commEi", "LAMMPS_NS::CommBrick::forward_comm"},
        {"_ZNK4Grid3sumEPFviE.cold", "Grid::sum"},
        {"_ZN12_GLOBAL__N_14sendEv", "(anonymous namespace)::send"},
        {"_Z4sendIijEjT_T0_", "send<int, unsigned int>"},
        {"_ZN4GridclEv", "Grid::operator()"},
        {"_ZN4GridlsIiEEvT_", "Grid::operator<< <int>"},
        {"_ZNK4GridcviEv", "Grid::operator int"},
        {"_ZZNK4Grid3sumEvENKUlvE_clEv", "Grid::sum() const::{lambda()#1}::operator()"},
        {"_Znot valid", "_Znot valid"},
        {"_", "_"},
        {"", ""},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        char *name = timed_demangle(cases[i][0]);
        CU_ASSERT_STRING_EQUAL(name, cases[i][1]);
        free(name);
    }
}

static void only_what_mpi_reserves_is_a_binding(void)
{
    CU_ASSERT(timed_is_binding("MPI_Send") && timed_is_binding("PMPI_Send"));
    CU_ASSERT(timed_is_binding("MPI::Comm::Send"));
    CU_ASSERT(!timed_is_binding("mpi_exchange") && !timed_is_binding("MPI_Layer::send"));
    CU_ASSERT(!timed_is_binding("MPI_Exchange") && !timed_is_binding("MPI_Send_halo"));
    CU_ASSERT(!timed_is_binding("P") && !timed_is_binding(""));
}

CU_TestInfo unit_tests[] = {
    TEST(symbols_read_as_in_the_source),
    TEST(only_what_mpi_reserves_is_a_binding),
    CU_TEST_INFO_NULL,
};
