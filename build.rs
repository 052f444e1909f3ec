//! Links the program so that it starts quickly, as each process worker does anew.
//!
//! With rust-analyzer in it, relocating a position-independent program and running its scattered
//! constructors take longer than the rest of a start, and double a worker's resident memory.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-arg-bins=-Wl,-z,keep-text-section-prefix");
    }
}
