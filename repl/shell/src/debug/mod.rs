//! The tools that answer whether a sharding is right.

use meshell_lang::Interp;

/// Adds the tools to the module `meshell`.
pub fn install(_interp: &Interp) {}
