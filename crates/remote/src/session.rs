//! The private runtime and the connections on it, started on first use.
//!
//! A forked child has its parent's memory and none of its threads, so it starts a session of its own and leaves
//! the old one untouched. Invariant: nothing outside a session holds a client.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use object_store::ObjectStore;
use parking_lot::Mutex;
use tabgrid_core::{Context, Error, ErrorKind, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use crate::bucket::Bucket;

/// Requests in flight at once, in the whole process.
pub const REQUESTS: usize = 48;
/// Further tries of a request that failed in a way that may pass.
pub const RETRIES: u32 = 5;
/// The pause before the first of them. Each is about twice the last.
pub const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may stay silent. A transfer that keeps moving has no limit.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Session {
    process: u32,
    runtime: Runtime,
    pub requests: Semaphore,
    pub web_client: OnceLock<Result<reqwest::Client>>,
    pub stores: Mutex<HashMap<Bucket, Arc<dyn ObjectStore>>>,
}

pub fn session() -> Result<&'static Session> {
    static CURRENT: Mutex<Option<&'static Session>> = Mutex::new(None);
    let (mut current, process) = (CURRENT.lock(), std::process::id());
    if let Some(session) = current.filter(|session| session.process == process) {
        return Ok(session);
    }
    #[allow(deprecated, reason = "the other provider adds post-quantum key exchange, and a large C build")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if the program around us has chosen a provider already.
    provider.install_default().ok();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let runtime =
        Builder::new_multi_thread().worker_threads(threads).thread_name("tabgrid-remote").enable_all().build()?;
    let (web_client, stores) = Default::default();
    let session = Session { process, runtime, requests: Semaphore::new(REQUESTS), web_client, stores };
    Ok(current.insert(Box::leak(Box::new(session))))
}

/// Runs `task` to its end, or until the user stops it. The calling thread may belong to another runtime.
pub fn run<T: Send + 'static>(context: &Context, task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    let running = session()?.runtime.spawn(async move { drop(sender.send(task.await)) });
    loop {
        context.check().inspect_err(|_| running.abort())?;
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new(ErrorKind::Io(std::io::ErrorKind::Other), "a request ended with no answer"));
            }
        }
    }
}
