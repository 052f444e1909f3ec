//! Collectives on MPI.
