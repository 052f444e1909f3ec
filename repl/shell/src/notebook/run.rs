//! Runs a notebook's cells among the globals, for `meshell run` and `%run`.

use crate::source::paste;
use crate::{Console, Look, Output, Stream, cells, disco, magics, traceback, views};
use meshell_lang::prelude::*;
use std::io::ErrorKind;
use std::path::Path;

/// Shows what each cell shows, and stops at the first error that no tag allows.
pub fn run(interp: &Interp, path: &Path) -> Result<()> {
    let name = path.display();
    let notebook = super::read(path).map_err(|error| match error.kind() {
        ErrorKind::InvalidData => value_error(format!("{name}: {error}")),
        _ => os_error(&error, Some(path)),
    })?;
    let console = Console::of(interp).expect("only a shell runs files, and it has a console");
    if notebook.cells.is_empty() {
        console.warn(&format!("{name} has no code to run"));
    }
    for cell in notebook.cells.iter().filter(|cell| !cell.skip) {
        let cell_name = format!("{name}:cell {}", cell.number);
        let source = cells::remember(interp, &cell_name, &paste::script(&cell.source));
        let mut ended = magics::run_in(interp, cell.language, &source).and_then(|value| {
            disco::settle(interp)?;
            if !value.is_none() {
                interp.set_builtin("_", value.clone());
                console.output(Output::Display(views::of(interp, &value)?));
            }
            Ok(())
        });
        // A call may fail on the workers after the cell has failed here.
        while let Err(error) = ended {
            if !cell.may_raise || !error.is(&exc::EXCEPTION) {
                return Err(error);
            }
            let report = traceback::report(interp, &error).render(Look::PLAIN);
            console.write(Stream::Err, report + "\n");
            ended = disco::settle(interp);
        }
    }
    Ok(())
}
