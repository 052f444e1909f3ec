//! Authenticated, encrypted connections between machines.
