//! The one thread beside a command. While the arguments are parsed, it readies on another core what the command will
//! need. Then it watches the memory. The command works without it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::mpsc::{Sender, channel};

use tabgrid::Context;
use tabgrid::core::{cores, formats};

/// Starts the thread, which is then sent the command's context, and which ends when the sender is dropped.
pub(crate) fn start(words: &[OsString], trim: fn()) -> Sender<Context> {
    let mut extensions = words.iter().filter_map(|word| Path::new(word).extension()?.to_str());
    let warm_up = extensions.find_map(|it| formats().iter().find(|format| format.extensions.contains(&it))?.warm_up);
    let (sender, receiver) = channel();
    let work = move || {
        tabgrid::default_memory();
        warm_up.inspect(|warm_up| warm_up());
        crate::trim::watch(&receiver.recv().ok()?, trim, &receiver)
    };
    if std::thread::Builder::new().spawn(cores::apart(work)).is_ok() {
        std::thread::yield_now();
    }
    sender
}
