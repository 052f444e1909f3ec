//! The tools that answer whether a sharding is right.

pub mod explain;
pub mod trace;

use meshell_lang::Interp;

/// Adds the tools to the module `meshell`.
pub fn install(interp: &Interp) {
    explain::install(interp);
    trace::install(interp);
}
