//! What running a published model takes beside its weights: fetching its files, and its tokenizer.

mod download;
mod hub;
mod tokenizer;

use meshell_lang::prelude::*;

/// Adds `hub`, `tokenizer` and `Tokenizer` to the module `meshell`.
pub fn install(interp: &Interp) {
    static FUNCTIONS: &[Native] =
        &[Native::new("hub", hub::hub), Native::new("tokenizer", tokenizer::open)];
    interp.define_module("meshell", |_, module| {
        module.add_type(&tokenizer::TOKENIZER);
        module.add_functions(FUNCTIONS);
        Ok(())
    });
}
