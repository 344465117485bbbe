//! libhdf5, behind safe wrappers.
//!
//! The library is not thread-safe, so every call holds one reentrant lock, which netcdf-c shares. It is asked
//! for metadata only, and reaches the file through [`driver`]. Nothing outside this module makes a raw call.

/// Calls libhdf5 under its lock, and turns a negative result into the error that it recorded.
macro_rules! h5 {
    ($call:expr) => {{
        let _lock = $crate::library::lock();
        // SAFETY: the lock is held, the library checks identifiers itself, and each caller in this module passes
        // pointers to live buffers of the sizes that it names.
        let result = unsafe { $call };
        if (result as i64) < 0 { Err($crate::library::last_error()) } else { Ok(result) }
    }};
}

pub(crate) mod attribute;
pub(crate) mod dataset;
mod driver;
pub(crate) mod file;
pub(crate) mod group;
mod heap;
pub(crate) mod medium;
mod plugins;
pub(crate) mod properties;
pub(crate) mod reference;
pub(crate) mod space;
pub(crate) mod types;

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Once;
use std::time::{Duration, Instant};

use hdf5_metno_sys::h5::{H5dont_atexit, H5free_memory, H5open};
use hdf5_metno_sys::h5e::{H5E_DEFAULT, H5E_direction_t, H5E_error2_t, H5Eset_auto2, H5Ewalk2};
use hdf5_metno_sys::h5i::{H5Idec_ref, hid_t};
use parking_lot::{Mutex, ReentrantMutexGuard};
use tabgrid_core::{Error, Result, bytes_to_text, text_to_bytes};

unsafe extern "C" {
    // The binding declares a pointer where the library takes a value.
    fn H5PLset_loading_state(mask: c_uint) -> c_int;
}

thread_local! {
    /// The library prints its errors until it is told not to, on each thread.
    static SILENCED: Cell<bool> = const { Cell::new(false) };
    /// Why one of our own callbacks failed, which says more than the library's account of it.
    static CALLBACK_ERROR: RefCell<Option<Error>> = const { RefCell::new(None) };
}

/// Holds libhdf5's lock, and starts the library on first use.
pub fn lock() -> ReentrantMutexGuard<'static, ()> {
    static START: Once = Once::new();
    let guard = hdf5_metno_sys::LOCK.try_lock().or_else(spin).unwrap_or_else(|| hdf5_metno_sys::LOCK.lock());
    START.call_once(|| {
        // SAFETY: the lock is held, and these calls take no buffers.
        unsafe {
            // Its exit handler would flush files that failed, while other threads may still be running.
            H5dont_atexit();
            H5open();
            H5PLset_loading_state(0);
        }
        plugins::register();
    });
    if !SILENCED.replace(true) {
        // SAFETY: the lock is held, and the call takes no buffers.
        unsafe { H5Eset_auto2(H5E_DEFAULT, None, null_mut()) };
    }
    guard
}

/// Waits a moment for the lock without sleeping. Opening a file holds it for a fraction of a millisecond, and waking
/// a thread takes a good part of that, during which the library would idle.
#[cold]
fn spin() -> Option<ReentrantMutexGuard<'static, ()>> {
    const PATIENCE: Duration = Duration::from_millis(1);
    /// One waiting thread is enough to take over at once.
    static SPINNER: Mutex<()> = Mutex::new(());
    let (_alone, began) = (SPINNER.try_lock()?, Instant::now());
    let attempt = |_| {
        hdf5_metno_sys::LOCK.try_lock().or_else(|| {
            std::thread::yield_now();
            None
        })
    };
    std::iter::repeat(()).take_while(|()| began.elapsed() < PATIENCE).find_map(attempt)
}

/// Starts the library ahead of its first use.
pub fn start() {
    drop(lock());
}

fn fail_callback(error: Error) {
    CALLBACK_ERROR.set(Some(error));
}

/// The innermost cause of the failure of the last call.
fn last_error() -> Error {
    unsafe extern "C" fn note(_: c_uint, frame: *const H5E_error2_t, causes: *mut c_void) -> c_int {
        // SAFETY: the library passes a valid frame, and `causes` is the vector below.
        unsafe { (*causes.cast::<Vec<String>>()).push(text_at((*frame).desc)) };
        0
    }
    if let Some(error) = CALLBACK_ERROR.take() {
        return error;
    }
    let mut causes: Vec<String> = Vec::new();
    // SAFETY: the caller holds the lock, and `causes` outlives the walk.
    unsafe { H5Ewalk2(H5E_DEFAULT, H5E_direction_t::H5E_WALK_UPWARD, Some(note), (&raw mut causes).cast()) };
    match causes.first() {
        Some(cause) if cause.starts_with("truncated file") => {
            Error::damaged(format!("the file is cut short (libhdf5: {cause})"))
        }
        Some(cause) if cause.starts_with("file is already open for write") => {
            Error::refused("the file is marked as open for writing")
                .help("wait for its writer to finish; if that program died, run `h5clear -s` on the file")
        }
        cause => Error::damaged(format!("libhdf5: {}", cause.map_or("an operation failed", String::as_str))),
    }
}

/// An identifier that is released when dropped.
#[derive(Debug)]
pub(crate) struct Id(hid_t);

impl Drop for Id {
    fn drop(&mut self) {
        if h5!(H5Idec_ref(self.0)).is_err() {
            // Only closing a damaged file fails, and whatever used that file has reported it.
        }
    }
}

/// A name or path as the library takes it.
pub fn c_text(text: &str) -> Result<CString> {
    CString::new(text_to_bytes(text)).map_err(|_| Error::refused(format!("{text:?} holds a zero byte")))
}

/// The text at `pointer`, or none for a null pointer.
///
/// # Safety
/// `pointer` is null or leads to bytes that end in a zero.
pub(crate) unsafe fn text_at(pointer: *const c_char) -> String {
    // SAFETY: as the caller promises.
    if pointer.is_null() { String::new() } else { bytes_to_text(unsafe { CStr::from_ptr(pointer) }.to_bytes()).into() }
}

/// The text that `call` allocates and returns.
fn allocated_text(call: impl FnOnce() -> *mut c_char) -> String {
    let _lock = lock();
    let pointer = call();
    // SAFETY: the library returned null or a string of its own, which is freed once.
    unsafe {
        let text = text_at(pointer);
        H5free_memory(pointer.cast());
        text
    }
}

/// The text that `get` copies into a buffer, once it has been asked for the length with a null one.
fn copied_text(get: impl Fn(*mut c_char, usize) -> Result<isize>) -> Result<String> {
    let length = get(null_mut(), 0)? as usize;
    let mut bytes = vec![0u8; length + 1];
    get(bytes.as_mut_ptr().cast(), bytes.len())?;
    Ok(bytes_to_text(&bytes[..length]).into())
}
