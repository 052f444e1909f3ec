//! Starting nodes by hand, ssh, mpirun and srun.
