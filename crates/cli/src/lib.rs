//! The `tabgrid` command line: arguments, printing and progress. It has no logic of its own.
//!
//! A program that links further formats gets them in every command by calling [`run`].

mod background;
mod commands;
mod flags;
mod print;
mod progress;
mod signals;
mod trim;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;
/// The allocator that the `tabgrid` program uses. It reuses large buffers instead of faulting in fresh ones.
pub use mimalloc::MiMalloc as Allocator;
use tabgrid::ErrorKind;

const EXAMPLES: &str = "\
Examples:
  tabgrid info era5.nc
  tabgrid convert era5.nc era5.zarr --chunks time=24 --compression zstd
  tabgrid convert 'logs/*.csv.gz' logs.parquet --where \"status >= 500\"
  tabgrid append today.csv sensor.parquet --key time";

/// Inspect, convert, append, deduplicate and join scientific tables and grids.
#[derive(Parser)]
#[command(name = "tabgrid", bin_name = "tabgrid", version, after_help = EXAMPLES, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    running: flags::Running,
}

/// Runs one command line, the program's name first, and returns its exit status:
/// 0 when done, 1 when `diff` or `check` found something, 2 on any error.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    // SAFETY: any thread may call it at any time, and it touches only memory that is free.
    run_with_trim(arguments, || unsafe { libmimalloc_sys::mi_collect(true) })
}

/// As [`run`], for a program with another allocator, whose free memory `trim` returns to the system.
///
/// A library that is loaded at run time must call this one: [`Allocator`] needs static thread-local storage.
pub fn run_with_trim(arguments: impl IntoIterator<Item = OsString>, trim: fn()) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let background = background::start(&arguments, trim);
    // A URL may also stand inside a query.
    let names_url = arguments.iter().any(|argument| argument.to_string_lossy().contains("://"));
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(message) => {
            // With a closed pipe there is nobody to tell.
            let _ = message.print().and_then(|()| io::stdout().flush());
            return if message.use_stderr() { 2 } else { 0 };
        }
    };
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        // A library's panic on damaged input is reported below, as an error with the file's name.
        std::panic::set_hook(Box::new(|_| {}));
    }
    let context = arguments.running.context(names_url);
    background.send(context.clone()).ok();
    let outcome = tabgrid::core::pipeline::guard(|| {
        signals::catch(&context)?;
        let (status, flushed) = (arguments.command.run(&context), io::stdout().flush());
        status.and_then(|status| Ok(flushed.map(|()| status)?))
    });
    match outcome {
        Ok(status) => status as u8,
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            print::error(&error);
            signals::pass_on();
            2
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn running_is_the_last_heading_of_every_command() {
        for name in Arguments::command().get_subcommands().map(clap::Command::get_name) {
            let help = Arguments::try_parse_from(["tabgrid", name, "--quiet", "--help"]).err().unwrap().to_string();
            let mut headings = help.lines().filter(|line| line.ends_with(':') && !line.contains(' '));
            assert_eq!(headings.rfind(|line| *line != "Examples:"), Some("Running:"), "{name}");
        }
    }
}
