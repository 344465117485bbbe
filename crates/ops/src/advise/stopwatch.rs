//! Times work on one core, so that other programs on a busy machine do not decide the ranking.

use std::time::{Duration, Instant};

/// The result of `work`, and its seconds: the lesser of the time that passed, which other programs add to, and
/// the processor time of this one, which its other threads add to.
pub(super) fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, f64), E> {
    let (start, before) = (Instant::now(), processor_time());
    let result = work()?;
    let (passed, used) = (start.elapsed(), processor_time().zip(before).map(|(now, then)| now.saturating_sub(then)));
    Ok((result, passed.min(used.unwrap_or(passed)).as_secs_f64()))
}

/// As [`timed`], with the least of a few runs if they are cheap.
pub(super) fn quickest<T, E>(work: impl Fn() -> Result<T, E>) -> Result<(T, f64), E> {
    const RUNS: usize = 5;
    const AMPLE: Duration = Duration::from_millis(80);
    let start = Instant::now();
    let (result, mut least) = timed(&work)?;
    for _ in (1..RUNS).take_while(|_| start.elapsed() < AMPLE) {
        least = least.min(timed(&work)?.1);
    }
    Ok((result, least))
}

fn processor_time() -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`, which is all that the call writes.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
