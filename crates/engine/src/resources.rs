//! What this process may use when the user does not say.

use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use tabgrid_core::Context;

/// All cores, and half of the memory that the machine, the control group and the address-space limit allow.
pub fn default_context() -> Context {
    Context::with_memory(default_memory())
}

/// The memory of [`default_context`]. The machine is asked only once.
pub fn default_memory() -> u64 {
    static USABLE: LazyLock<u64> = LazyLock::new(|| {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(memory).ok();
        let group = system.as_ref().and_then(System::cgroup_limits).map(|limits| limits.total_memory);
        let address_space = rustix::process::getrlimit(rustix::process::Resource::As).current;
        [system.as_ref().map(System::total_memory), group, address_space]
            .into_iter()
            .flatten()
            .filter(|&bytes| bytes > 0)
            .min()
            .unwrap_or(2 << 30)
    });
    *USABLE / 2
}

/// How many inputs may stay open at once, leaving file descriptors for everything else.
pub(crate) fn open_inputs(context: &Context) -> usize {
    const BYTES_PER_INPUT: u64 = 8 << 20;
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    (descriptors / 4).min(context.memory / BYTES_PER_INPUT).clamp(2, 512) as usize
}
