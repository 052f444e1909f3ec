//! Sessions over several nodes, and their faults.
