//! Operators on DTensors.
