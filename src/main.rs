//! The `meshell` program. Process workers and the helper for Rust cells are this same program.

#[global_allocator]
static ALLOCATOR: meshell_shell::CountingAllocator = meshell_shell::CountingAllocator;

fn main() -> std::process::ExitCode {
    meshell_shell::worker_hook();
    #[cfg(feature = "rust")]
    {
        meshell_evcxr::hook();
        meshell_shell::enable_rust_cells();
    }
    meshell_terminal::main(meshell_kernel::command(), meshell_kernel::main)
}
