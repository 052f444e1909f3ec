//! The tools that answer whether a sharding is right.

pub mod trace;

use meshell_lang::Interp;

/// Adds the tools to the module `meshell`.
pub fn install(interp: &Interp) {
    trace::install(interp);
}
