// Compiled into every cell, and not into this crate. Its markers are read in the shell's
// `rust/printed.rs`.

mod meshell_cell {
    use std::fmt::{Debug, Display};
    use std::io::Write;

    fn report(marker: &str, start: usize, end: usize, text: &str) {
        let text = text.replace('\\', "\\\\").replace('\n', "\\n");
        let _ = writeln!(std::io::stdout(), "MESHELL_CELL_{marker} {start} {end} {text}");
    }

    /// Called before a process's first cell. All cells share one standard library, and so the hook.
    #[unsafe(no_mangle)]
    extern "C" fn meshell_prepare() {
        let cells = std::thread::current().id();
        std::panic::set_hook(Box::new(move |panic| {
            let text = panic.payload().downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.payload().downcast_ref::<&str>().copied());
            let text = text.unwrap_or("a value that is not text");
            match panic.location() {
                _ if std::thread::current().id() != cells => eprintln!("a thread panicked: {text}"),
                Some(at) if at.file() == file!() => {
                    report("PANIC", at.line() as usize, at.column() as usize, text)
                }
                _ => report("PANIC", 0, 0, text),
            }
        }));
    }

    #[unsafe(no_mangle)]
    extern "C" fn meshell_flush() {
        let _ = std::io::stdout().flush();
    }

    /// Fails to compile, with an error that spells `T` out.
    pub fn meshell_type_of<const INDEX: usize, T>(_: &T) {
        const { assert!(INDEX == usize::MAX) }
    }

    /// Stands before a cell's `?`, to report what went wrong and where.
    pub trait MeshellTry<T, E>: Sized {
        fn meshell_result(self) -> Result<T, E>;

        fn meshell_try(self, start: usize, end: usize, text: fn(&E) -> String) -> Result<T, E> {
            self.meshell_result().inspect_err(|error| report("FAILED", start, end, &text(error)))
        }
    }

    impl<T, E> MeshellTry<T, E> for Result<T, E> {
        fn meshell_result(self) -> Self {
            self
        }
    }

    impl<T> MeshellTry<T, &'static str> for Option<T> {
        fn meshell_result(self) -> Result<T, &'static str> {
            self.ok_or("`?` was applied to None")
        }
    }

    /// `(&Failure(error)).meshell_text()` uses `Display` if the error has it, and else `Debug`.
    pub struct Failure<'a, E>(pub &'a E);

    pub trait MeshellDisplayed {
        fn meshell_text(&self) -> String;
    }

    impl<E: Display> MeshellDisplayed for Failure<'_, E> {
        fn meshell_text(&self) -> String {
            self.0.to_string()
        }
    }

    pub trait MeshellDebugged {
        fn meshell_text(&self) -> String;
    }

    impl<E: Debug> MeshellDebugged for &Failure<'_, E> {
        fn meshell_text(&self) -> String {
            format!("{:?}", self.0)
        }
    }
}

use meshell_cell::{MeshellDebugged, MeshellDisplayed, MeshellTry};

// evcxr first tries this method on a cell's value, and compiles the cell again if there is none.
// The value comes as a reference, so with this receiver any other method of the name comes first.
trait MeshellShow: std::fmt::Debug {
    fn evcxr_display(&mut self) {
        if std::any::type_name::<Self>() != "&()" {
            let text = std::format!("{self:?}");
            std::println!("EVCXR_BEGIN_CONTENT text/plain\n{text}\nEVCXR_END_CONTENT");
        }
    }
}

impl<T: std::fmt::Debug + ?Sized> MeshellShow for &T {}
