#[global_allocator]
static ALLOCATOR: tabgrid_cli::Allocator = tabgrid_cli::Allocator;

fn main() -> std::process::ExitCode {
    tabgrid_cli::run(std::env::args_os()).into()
}
