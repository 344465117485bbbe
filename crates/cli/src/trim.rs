//! Keeps the allocator from holding freed memory past the budget.
//!
//! The allocator keeps what is freed for a while, since fresh pages are slow, and what it keeps counts as the program's.
//! A thread looks at the resident size, the more often the nearer that is to the budget, and has that returned.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tabgrid::Context;

/// About how many bytes of fresh pages one thread can fill in a second.
const GROWTH: u64 = 4 << 30;
/// The program's own code and stacks, which are beyond the budget.
const PROGRAM_BYTES: u64 = 16 << 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// Watches until the sender of `running` is dropped, or the system does not tell the resident size.
pub(crate) fn watch(context: &Context, trim: fn(), running: &Receiver<Context>) -> Option<()> {
    let (limit, growth) = (context.memory.saturating_add(PROGRAM_BYTES), GROWTH * context.threads as u64);
    let (mut resident, mut has_huge_pages) = (PROGRAM_BYTES, true);
    loop {
        let next_step = if has_huge_pages { limit / 2 } else { limit };
        let pause = Duration::from_secs_f64(next_step.saturating_sub(resident) as f64 / growth as f64);
        running.recv_timeout(pause.max(SHORTEST_PAUSE)).err().filter(|cause| *cause == RecvTimeoutError::Timeout)?;
        resident = resident_bytes()?;
        if resident > limit / 2 && std::mem::take(&mut has_huge_pages) {
            forgo_huge_pages();
        }
        if resident > limit {
            trim();
        }
    }
}

/// A huge page is resident as a whole for the sake of one byte, and fills again the holes that trimming makes.
fn forgo_huge_pages() {
    #[cfg(target_os = "linux")]
    {
        let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
        // SAFETY: it takes no pointers, and changes only how later page faults are served.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
    }
}

fn resident_bytes() -> Option<u64> {
    let pages: u64 = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}
