//! Starts the library of a format on another core, while the arguments are parsed and the input is found.

use std::ffi::OsString;
use std::path::Path;

use tabgrid::core::{cores, formats};

/// Goes by the extensions of the `words`. A wrong guess costs only a thread.
pub(crate) fn up(words: &[OsString]) {
    let mut extensions = words.iter().filter_map(|word| Path::new(word).extension()?.to_str());
    let start = extensions.find_map(|it| formats().iter().find(|format| format.extensions.contains(&it))?.warm_up);
    if start.is_some_and(|start| std::thread::Builder::new().spawn(cores::apart(start)).is_ok()) {
        std::thread::yield_now();
    }
}
