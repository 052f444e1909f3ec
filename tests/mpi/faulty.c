/* MPICH with faults, each turned on by a file of its name in $FAULTS. It notes calls there too. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *path(const char *name) {
    static char text[4096];
    snprintf(text, sizeof text, "%s/%s", getenv("FAULTS"), name);
    return text;
}

static int exists(const char *name) { return access(path(name), F_OK) == 0; }
static void note(const char *name) { fclose(fopen(path(name), "w")); }

int MPI_Comm_size(MPI_Comm comm, int *size) {
    *size = 1;
    return exists("alone") ? MPI_SUCCESS : PMPI_Comm_size(comm, size);
}

int MPI_Finalize(void) {
    int code = PMPI_Finalize();
    note("finalized");
    return code;
}

/* "late": the root's broadcast fails once another rank waits in it, and arrives later after all. */
static struct { void *bytes; int count, root; MPI_Comm comm; } late;

int MPI_Ibcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request *request) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    if (rank == root && exists("late")) {
        while (!exists("broadcasting")) usleep(1000);
        unlink(path("late"));
        late.bytes = memcpy(malloc(count), buffer, count);
        late.count = count, late.root = root, late.comm = comm;
        return MPI_ERR_OTHER;
    }
    int code = PMPI_Ibcast(buffer, count, type, root, comm, request);
    note("broadcasting");
    return code;
}

/* "stall": rank 1 takes no part in an allgather of tensors, and its call never ends. Votes are in place. */
int MPI_Iallgather(const void *from, int sent, MPI_Datatype type, void *into, int count,
                   MPI_Datatype received, MPI_Comm comm, MPI_Request *request) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    if (late.bytes) {
        PMPI_Ibcast(late.bytes, late.count, MPI_BYTE, late.root, late.comm, request);
        PMPI_Wait(request, MPI_STATUS_IGNORE);
        late.bytes = NULL;
        note("arrived");
    }
    if (rank == 1 && from != MPI_IN_PLACE && exists("stall")) {
        unlink(path("stall"));
        note("stalled");
        return PMPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, comm, request);
    }
    return PMPI_Iallgather(from, sent, type, into, count, received, comm, request);
}
