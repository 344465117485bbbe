//! Ctrl-C stops the command through its context, so that it cleans up first. A second one ends it at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use tabgrid::{Context, Result};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub(crate) fn catch(context: &Context) -> Result<()> {
    for signal in [SIGINT, SIGTERM].into_iter().chain((!ignores_hangups()).then_some(SIGHUP)) {
        flag::register_conditional_default(signal, context.stop.clone())?;
        flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
        flag::register(signal, context.stop.clone())?;
    }
    // A write past the file size limit then fails like one on a full disk, instead of killing the process.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

/// Whether the program was started to outlive its terminal, as by `nohup`.
fn ignores_hangups() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Dies of the signal that stopped the command, if one did, so that a shell loop around it stops too.
pub(crate) fn pass_on() {
    if let signal @ 1.. = RECEIVED.load(Ordering::Relaxed) {
        // If this fails, the exit status still says that the command did not finish.
        let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
}
