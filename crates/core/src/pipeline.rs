//! Runs tasks on all cores and hands over their results in order.
//!
//! Drawing the next task and committing a result are each serial; the work between is parallel.
//! Whichever worker finishes the oldest task commits it, so no thread only waits.
//! Invariants: at most `Context::window` tasks are between drawn and committed, and the error
//! reported is that of the earliest task that failed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Context, Error, Result, cores};

/// Deep enough for the deepest nesting that `limits` allows.
const STACK_BYTES: usize = 16 << 20;

thread_local! {
    /// How many threads of the run that this one works for have no task.
    static SPARE: RefCell<Option<Arc<AtomicUsize>>> = const { RefCell::new(None) };
}

/// What one run may use.
struct Room<'a> {
    threads: usize,
    window: usize,
    context: Option<&'a Context>,
}

/// Runs `work` on every task and gives the results to `commit` in the order of the tasks.
pub fn run<T: Send, U: Send>(
    context: &Context,
    tasks: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
    mut commit: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    run_until(context, tasks, work, |result| commit(result).map(ControlFlow::Continue))
}

/// Runs `work` on every item and returns the results in order.
pub fn map<T: Send, U: Send>(
    context: &Context,
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    collect(context.threads, Some(context), items.into_iter(), work)
}

/// Whether [`map_on_spare`] would find a thread to help.
pub fn has_spare() -> bool {
    SPARE.with_borrow(|spare| spare.as_ref().is_some_and(|spare| spare.load(Ordering::Relaxed) > 0))
}

/// As [`map`], inside a task: on the calling thread, and on those of its run that have no task of their own.
/// That is how the last or only part of a job still uses all cores.
pub fn map_on_spare<T: Send, U: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let Some(spare) = SPARE.with_borrow(Clone::clone).filter(|_| has_spare()) else {
        return items.into_iter().map(work).collect();
    };
    let helpers = spare.swap(0, Ordering::Relaxed);
    let results = collect(1 + helpers, None, items.into_iter(), work);
    spare.fetch_add(helpers, Ordering::Relaxed);
    results
}

/// All results are kept anyway, so no thread waits for a slow item.
fn collect<T: Send, U: Send>(
    threads: usize,
    context: Option<&Context>,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let mut results = Vec::new();
    run_in(&Room { threads, window: usize::MAX / 2, context }, items.map(Ok), work, |result| {
        results.push(result);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(results)
}

/// As [`run`], but `commit` may end the run early.
pub fn run_until<T: Send, U: Send>(
    context: &Context,
    tasks: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
    commit: impl FnMut(U) -> Result<ControlFlow<()>> + Send,
) -> Result<()> {
    run_in(&Room { threads: context.threads, window: context.window(), context: Some(context) }, tasks, work, commit)
}

fn run_in<T: Send, U: Send>(
    room: &Room<'_>,
    tasks: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
    commit: impl FnMut(U) -> Result<ControlFlow<()>> + Send,
) -> Result<()> {
    // Starting a thread costs more than a small job does, so none is started for a lone task.
    let mut tasks = tasks.fuse();
    let mut first = Vec::new();
    while first.len() < room.threads.min(2) && first.last().is_none_or(Result::is_ok) {
        let Some(task) = guard(|| tasks.next().transpose()).transpose() else { break };
        first.push(task);
    }
    let most = if first.len() < 2 { Some(1) } else { tasks.size_hint().1.map(|rest| rest.saturating_add(2)) };
    let workers = most.map_or(room.threads, |most| room.threads.min(most));
    let queue = Queue {
        state: Mutex::new(State {
            ready: BTreeMap::new(),
            admitted: 0,
            committed: 0,
            committing: false,
            outcome: None,
        }),
        room: Condvar::new(),
        commit: Mutex::new(commit),
    };
    let tasks = Mutex::new((first.into_iter().chain(tasks), 0usize, false));
    let check = || room.context.map_or(Ok(()), Context::check);
    let take_tasks = || {
        while queue.admit(room.window) {
            let mut source = tasks.lock();
            let (tasks, drawn, failed) = &mut *source;
            let next = if *failed { Ok(None) } else { check().and_then(|()| guard(|| tasks.next().transpose())) };
            let Some(task) = next.transpose() else { return queue.withdraw() };
            let turn = std::mem::replace(drawn, *drawn + 1);
            *failed = task.is_err();
            drop(source);
            queue.deliver(turn, task.and_then(|task| guard(|| work(task))));
        }
    };
    let spare = Arc::new(AtomicUsize::new(room.threads.saturating_sub(workers)));
    let worker = || {
        let outer = SPARE.replace(Some(spare.clone()));
        take_tasks();
        spare.fetch_add(1, Ordering::Relaxed);
        SPARE.set(outer);
    };
    if room.threads <= 1 {
        // Its tasks may still use the spare threads of a run around it.
        take_tasks();
    } else {
        std::thread::scope(|scope| {
            for _ in 1..workers {
                // A thread that cannot start leaves its share to the others.
                let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, cores::apart(worker));
            }
            if workers > 1 {
                std::thread::yield_now();
            }
            worker();
        });
    }
    queue.state.into_inner().outcome.unwrap_or(Ok(()))
}

struct Queue<U, C> {
    state: Mutex<State<U>>,
    room: Condvar,
    commit: Mutex<C>,
}

struct State<U> {
    ready: BTreeMap<usize, Result<U>>,
    admitted: usize,
    committed: usize,
    committing: bool,
    outcome: Option<Result<()>>,
}

impl<U, C: FnMut(U) -> Result<ControlFlow<()>>> Queue<U, C> {
    /// Waits for room in the window. False once the run has ended.
    fn admit(&self, window: usize) -> bool {
        let mut state = self.state.lock();
        self.room.wait_while(&mut state, |state| state.outcome.is_none() && state.admitted >= state.committed + window);
        state.admitted += 1;
        state.outcome.is_none()
    }

    fn withdraw(&self) {
        self.state.lock().admitted -= 1;
        self.room.notify_all();
    }

    fn deliver(&self, turn: usize, result: Result<U>) {
        let mut state = self.state.lock();
        state.ready.insert(turn, result);
        if std::mem::replace(&mut state.committing, true) {
            return;
        }
        while state.outcome.is_none() {
            let next = state.committed;
            let Some(result) = state.ready.remove(&next) else { break };
            match MutexGuard::unlocked(&mut state, || guard(|| (self.commit.lock())(result?))) {
                Ok(ControlFlow::Continue(())) => state.committed += 1,
                ended => state.outcome = Some(ended.map(drop)),
            }
            self.room.notify_all();
        }
        state.committing = false;
    }
}

/// Turns a panic into an error: some libraries panic on damaged input.
pub fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::damaged(format!("the data could not be processed ({})", text.unwrap_or("no reason given"))))
    })
}

/// The items that a producer on another thread sends, as an iterator. Dropping it stops the producer.
pub struct Stream<T> {
    receiver: Option<Receiver<Result<T>>>,
    producer: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Stream<T> {
    /// Starts `produce` with a function that sends one item, and that breaks once nobody listens.
    pub fn spawn(
        produce: impl FnOnce(&(dyn Fn(T) -> ControlFlow<()> + Sync)) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (sender, receiver) = sync_channel(0);
        let producer = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let send = |item| sender.send(Ok(item)).map_or(ControlFlow::Break(()), ControlFlow::Continue);
            if let Err(error) = guard(|| produce(&send)) {
                // Nobody may be listening any more.
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { receiver: Some(receiver), producer: Some(producer) })
    }

    /// [`run`] as an iterator, for consumers that pull.
    pub fn map<S: Send>(
        context: &Context,
        tasks: impl Iterator<Item = Result<S>> + Send + 'static,
        work: impl Fn(S) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let context = context.clone();
        Self::spawn(move |send| run_until(&context, tasks, work, |result| Ok(send(result))))
    }
}

impl<T> Iterator for Stream<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.receiver.as_ref()?.recv().ok()
    }
}

impl<T> Drop for Stream<T> {
    /// Waits for the producer, so that its files are closed and its spill is gone.
    fn drop(&mut self) {
        self.receiver = None;
        if let Some(producer) = self.producer.take() {
            // Its panics were already turned into errors.
            let _ = producer.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn context(threads: usize) -> Context {
        Context { threads, ..Context::with_memory(1 << 20) }
    }

    #[test]
    fn results_keep_their_order_and_the_window_holds() {
        for threads in [1, 2, 7] {
            let (context, held, mut seen) = (context(threads), AtomicUsize::new(0), Vec::new());
            let work = |n: usize| {
                assert!(held.fetch_add(1, Ordering::SeqCst) < context.window());
                (0..n % 5).for_each(|_| std::thread::yield_now());
                Ok(n)
            };
            run(&context, (0..500).map(Ok), work, |n| {
                held.fetch_sub(1, Ordering::SeqCst);
                seen.push(n);
                Ok(())
            })
            .unwrap();
            assert_eq!(seen, (0..500).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_earliest_failure_is_reported_and_a_panic_is_one() {
        let error = map(&context(4), 0..100, |n| if n < 40 { Ok(n) } else { panic!("bad {n}") }).unwrap_err();
        assert_eq!(error.cause(), "the data could not be processed (bad 40)");
    }

    #[test]
    fn a_lone_task_is_helped_by_exactly_the_other_threads() {
        for threads in [1, 3] {
            let all_there = std::sync::Barrier::new(threads);
            let meet = |n: usize| Ok((n, (n < threads).then(|| all_there.wait()), std::thread::current().id()));
            let met = map(&context(threads), [()], |()| map_on_spare(0..50, meet)).unwrap().remove(0);
            assert!(met.iter().map(|(n, ..)| *n).eq(0..50));
            assert_eq!(met.iter().map(|(.., id)| id).collect::<std::collections::HashSet<_>>().len(), threads);
        }
    }

    #[test]
    fn the_stop_flag_ends_an_endless_run() {
        let context = context(3);
        let stop = |n: u64| {
            context.stop.fetch_or(n == 9, Ordering::Relaxed);
            Ok(())
        };
        assert_eq!(run(&context, (0..).map(Ok), Ok, stop).unwrap_err().kind(), ErrorKind::Interrupted);
    }

    #[test]
    fn dropping_a_stream_ends_its_producer() {
        let stream = Stream::map(&context(2), (0u64..).map(Ok), |n| Ok(n * 2)).unwrap();
        assert_eq!(stream.take(3).collect::<Result<Vec<_>>>().unwrap(), [0, 2, 4]);
    }
}
