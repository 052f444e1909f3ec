//! The tools that answer whether a sharding is right.

mod call;
mod check;
mod compare;
pub mod explain;
mod held;
pub mod nan;
mod report;
mod running;
pub mod trace;

use meshell_lang::{Interp, Native};

/// Adds the tools to the module `meshell`.
pub fn install(interp: &Interp) {
    static TOOLS: &[Native] = &[
        Native::new("compare", compare::compare),
        Native::new("check", check::check),
        Native::new("find_nan", nan::find_nan),
    ];
    static WATCHERS: &[Native] =
        &[Native::new("record", check::start_recording), Native::new("hunt", nan::start_hunting)];
    interp.define_module("meshell", |_, module| {
        module.add_functions(TOOLS);
        Ok(())
    });
    interp.define_module(running::WATCHERS, |_, module| {
        module.add_functions(WATCHERS);
        Ok(())
    });
    crate::views::register::<report::Report>(interp);
    explain::install(interp);
    trace::install(interp);
}
