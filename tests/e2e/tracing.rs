//! Finding NaNs and stragglers.
