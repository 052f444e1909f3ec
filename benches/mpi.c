/* The C side of mpi.py: `PROGRAM NAME:BYTES:REPEATS...` prints the seconds that each takes.
   A figure is the median over the repeats of the slowest rank's time. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks;

/* `whole` counts the floats of the larger buffer. */
static void run(const char *name, float *in, float *out, int whole) {
    MPI_Comm all = MPI_COMM_WORLD;
    int part = whole / ranks;
    if (!strcmp(name, "allreduce")) MPI_Allreduce(in, out, whole, MPI_FLOAT, MPI_SUM, all);
    else if (!strcmp(name, "reduce_scatter")) MPI_Reduce_scatter_block(in, out, part, MPI_FLOAT, MPI_SUM, all);
    else if (!strcmp(name, "allgather")) MPI_Allgather(in, part, MPI_FLOAT, out, part, MPI_FLOAT, all);
    else if (!strcmp(name, "all_to_all")) MPI_Alltoall(in, part, MPI_FLOAT, out, part, MPI_FLOAT, all);
    else if (!strcmp(name, "broadcast")) MPI_Bcast(rank ? out : in, whole, MPI_FLOAT, 0, all);
    else MPI_Abort(all, 2);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double measure(const char *name, int whole, int repeats) {
    float *in = malloc(whole * sizeof *in), *out = calloc(whole, sizeof *out);
    double *samples = malloc(repeats * sizeof *samples);
    if (!in || !out || !samples) MPI_Abort(MPI_COMM_WORLD, 1);
    for (int i = 0; i < whole; i++) in[i] = 1;
    for (int i = -2; i < repeats; i++) {
        double start = MPI_Wtime();
        run(name, in, out, whole);
        if (i >= 0) samples[i] = MPI_Wtime() - start;
    }
    MPI_Allreduce(MPI_IN_PLACE, samples, repeats, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    qsort(samples, repeats, sizeof *samples, ascending);
    double median = samples[repeats / 2];
    free(in), free(out), free(samples);
    return median;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i < argc; i++) {
        char name[32];
        int bytes, repeats;
        if (sscanf(argv[i], "%31[^:]:%d:%d", name, &bytes, &repeats) != 3) MPI_Abort(MPI_COMM_WORLD, 2);
        double seconds = measure(name, bytes / sizeof(float) / ranks * ranks, repeats);
        if (rank == 0) printf("%.9f\n", seconds);
    }
    return MPI_Finalize();
}
