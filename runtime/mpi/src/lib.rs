//! MPI, opened at run time, as the engine of CPU collectives.
