// Nothing calls the format's crate, so it has to be named to be linked.
use tabgrid_idx as _;

fn main() -> std::process::ExitCode {
    tabgrid_cli::run(std::env::args_os()).into()
}
