//! Real models, tensor-parallel.
