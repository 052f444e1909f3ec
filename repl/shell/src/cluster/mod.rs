//! Sessions over several machines, in cells.
