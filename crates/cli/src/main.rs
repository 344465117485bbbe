#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod malloc;

#[global_allocator]
static ALLOCATOR: tabgrid_cli::Allocator = tabgrid_cli::Allocator;

fn main() {
    // Everything is flushed and closed by now; the libraries' exit handlers would only free memory.
    signal_hook::low_level::exit(tabgrid_cli::run(std::env::args_os()).into())
}
