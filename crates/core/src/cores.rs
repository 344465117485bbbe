//! Gets a new thread onto a core of its own at once.
//!
//! Linux may queue a new thread behind its parent while other cores idle, above all in a virtual machine, and move it
//! only at a later tick. That is 4 ms or more, which is all the time that a small job has.
//! Invariant: a thread ends up allowed on the same cores as it would have been.

/// `work`, for a new thread that first leaves the calling thread's core if it finds itself there.
/// The caller yields after starting it, so that it gets that far.
pub fn apart<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let parent = current();
    move || {
        if let Some(core) = current().filter(|core| Some(*core) == parent) {
            leave(core);
        }
        work()
    }
}

#[cfg(target_os = "linux")]
fn current() -> Option<usize> {
    // SAFETY: it takes no arguments.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|core| *core < libc::CPU_SETSIZE as usize)
}

/// Where a call fails, as it does if no other core is allowed, the thread stays.
#[cfg(target_os = "linux")]
fn leave(core: usize) {
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: a set is plain bits, each call is given its size, and `core` is below `CPU_SETSIZE`.
    unsafe {
        let mut allowed = std::mem::zeroed();
        if libc::sched_getaffinity(0, size, &mut allowed) == 0 {
            let mut others = allowed;
            libc::CPU_CLR(core, &mut others);
            libc::sched_setaffinity(0, size, &others);
            libc::sched_setaffinity(0, size, &allowed);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn current() -> Option<usize> {
    None
}

#[cfg(not(target_os = "linux"))]
fn leave(_core: usize) {}

#[cfg(test)]
mod tests {
    use std::thread::available_parallelism;

    use super::*;

    #[test]
    fn a_thread_that_has_moved_may_still_use_every_core() {
        let before = available_parallelism().unwrap();
        assert_eq!(apart(available_parallelism)().unwrap(), before);
    }
}
