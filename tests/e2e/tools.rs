//! Comparing and checking sharded values.
