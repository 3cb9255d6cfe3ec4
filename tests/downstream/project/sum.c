/* Prints the sum of 1..size, and the library that added it up. Valid as C and as C++. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    int rank, number, sum;
    Dl_info library;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    number = rank + 1;
    MPI_Allreduce(&number, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0 && dladdr(dlsym(RTLD_NEXT, "MPI_Allreduce"), &library))
        printf("%d %s\n", sum, library.dli_fname);
    return MPI_Finalize();
}
