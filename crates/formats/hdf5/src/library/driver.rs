//! A libhdf5 file driver over a [`Medium`].
//!
//! The structures follow `H5FDdevelop.h` of HDF5 2; the binding's own are out of date.
//! Calls come back on the thread that entered the library, so requests reach the driver in thread-locals.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_uint, c_ulong, c_void};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

use hdf5_metno_sys::h5f::H5F_ACC_RDWR;
use hdf5_metno_sys::h5i::hid_t;
use tabgrid_core::Error;

use super::file::{linked_file, open_linked};
use super::medium::Medium;
use super::{fail_callback, heap, text_at};

/// `H5FD_MEM_SUPER` and `H5FD_MEM_DRAW`: metadata and raw data.
const METADATA: c_int = 1;
const RAW_DATA: c_int = 3;
/// `H5FD_FEAT_AGGREGATE_METADATA` and `H5FD_FEAT_AGGREGATE_SMALLDATA`.
const AGGREGATE: c_ulong = 0x01 | 0x10;
/// `H5FD_FEAT_DATA_SIEVE`.
const SIEVE: c_ulong = 0x08;

thread_local! {
    /// The file that is being opened. Any other that the library opens is the source of a virtual dataset.
    pub(super) static OPENING: RefCell<Option<Arc<Medium>>> = const { RefCell::new(None) };
    /// The folder below which those sources must lie.
    pub(super) static FOLDER: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
    /// While it is set, a read of raw data is not made: its range is left here instead.
    pub(super) static LOCATED: Cell<Option<Range<u64>>> = const { Cell::new(None) };
}

/// `H5FD_class_t`. Callbacks that we leave out are zero words.
#[repr(C)]
struct Class {
    version: c_uint,
    value: c_int,
    name: *const c_char,
    max_address: u64,
    close_degree: c_int,
    superblock_and_properties: [usize; 11],
    open: unsafe extern "C" fn(*const c_char, c_uint, hid_t, u64) -> *mut Handle,
    close: unsafe extern "C" fn(*mut Handle) -> c_int,
    compare: Option<unsafe extern "C" fn(&Handle, &Handle) -> c_int>,
    query: extern "C" fn(Option<&Handle>, &mut c_ulong) -> c_int,
    allocation: [usize; 3],
    get_eoa: extern "C" fn(&Handle, c_int) -> u64,
    set_eoa: extern "C" fn(&mut Handle, c_int, u64) -> c_int,
    get_eof: extern "C" fn(&Handle, c_int) -> u64,
    get_handle: usize,
    read: unsafe extern "C" fn(&Handle, c_int, hid_t, u64, usize, *mut c_void) -> c_int,
    write: unsafe extern "C" fn(&Handle, c_int, hid_t, u64, usize, *const c_void) -> c_int,
    vectors_and_flush: [usize; 5],
    truncate: extern "C" fn(&Handle, hid_t, bool) -> c_int,
    locks_and_control: [usize; 4],
    free_lists: [c_int; 7],
}

/// An `H5FD_t`, which the library fills in, followed by our own fields.
#[repr(C)]
struct Handle {
    library: [u64; 10],
    medium: Arc<Medium>,
    /// The path of a virtual dataset's source.
    linked: Option<PathBuf>,
    end_of_addresses: u64,
}

unsafe extern "C" {
    fn H5FDregister(class: *const c_void) -> hid_t;
}

/// The driver's identifier. The caller holds the lock.
pub(super) fn id() -> hid_t {
    static ID: LazyLock<hid_t> = LazyLock::new(|| {
        let class = Class {
            version: 1,
            value: 300,
            name: c"tabgrid".as_ptr(),
            max_address: i64::MAX as u64,
            close_degree: 1,
            superblock_and_properties: [0; 11],
            open,
            close,
            compare: Some(compare),
            query,
            allocation: [0; 3],
            get_eoa,
            set_eoa,
            get_eof,
            get_handle: 0,
            read,
            write,
            vectors_and_flush: [0; 5],
            truncate,
            locks_and_control: [0; 4],
            free_lists: [METADATA, METADATA, METADATA, RAW_DATA, RAW_DATA, METADATA, METADATA],
        };
        h5!(H5FDregister((&raw const class).cast())).unwrap_or(-1)
    });
    *ID
}

unsafe extern "C" fn open(name: *const c_char, flags: c_uint, _access: hid_t, _max_address: u64) -> *mut Handle {
    let source = || {
        if flags & H5F_ACC_RDWR != 0 {
            fail_callback(Error::refused("it lies in another file").help("edit the file that the link leads to"));
            return None;
        }
        // SAFETY: the library passes the name as a C string.
        let name = unsafe { text_at(name) };
        let path = linked_file(&FOLDER.with_borrow(Clone::clone)?, Path::new(&name))?;
        let blob = open_linked(&path).ok()?;
        Some((Arc::new(Medium::reading(blob)), Some(path)))
    };
    OPENING
        .with_borrow(Clone::clone)
        .map(|medium| (medium, None))
        .or_else(source)
        .map_or(null_mut(), |(medium, linked)| {
            Box::into_raw(Box::new(Handle { library: [0; 10], medium, linked, end_of_addresses: 0 }))
        })
}

unsafe extern "C" fn close(handle: *mut Handle) -> c_int {
    // SAFETY: `open` made this box, and the library closes it once.
    drop(unsafe { Box::from_raw(handle) });
    0
}

/// Files that compare equal share one metadata cache.
extern "C" fn compare(a: &Handle, b: &Handle) -> c_int {
    match (&a.linked, &b.linked) {
        (Some(a), Some(b)) => a.cmp(b) as c_int,
        _ => std::ptr::from_ref(a).cmp(&std::ptr::from_ref(b)) as c_int,
    }
}

extern "C" fn query(_handle: Option<&Handle>, features: &mut c_ulong) -> c_int {
    *features = AGGREGATE | SIEVE;
    0
}

extern "C" fn get_eoa(handle: &Handle, _kind: c_int) -> u64 {
    handle.end_of_addresses
}

extern "C" fn set_eoa(handle: &mut Handle, _kind: c_int, address: u64) -> c_int {
    handle.end_of_addresses = address;
    0
}

extern "C" fn get_eof(handle: &Handle, _kind: c_int) -> u64 {
    handle.medium.blob.size()
}

unsafe extern "C" fn read(handle: &Handle, kind: c_int, _: hid_t, at: u64, size: usize, to: *mut c_void) -> c_int {
    if kind == RAW_DATA && LOCATED.take().is_some() {
        LOCATED.set(Some(at..at.saturating_add(size as u64)));
        return 0;
    }
    // SAFETY: the library passes room for `size` bytes, which are made valid before they are borrowed.
    let buffer = unsafe {
        to.write_bytes(0, size);
        std::slice::from_raw_parts_mut(to.cast(), size)
    };
    let outcome = handle.medium.read(at, buffer).and_then(|()| heap::check(&handle.medium, at, buffer));
    outcome.map_err(fail_callback).map_or(-1, |()| 0)
}

unsafe extern "C" fn write(handle: &Handle, _: c_int, _: hid_t, at: u64, size: usize, from: *const c_void) -> c_int {
    // SAFETY: the library passes `size` bytes.
    handle.medium.write(at, unsafe { std::slice::from_raw_parts(from.cast(), size) });
    0
}

extern "C" fn truncate(handle: &Handle, _: hid_t, _closing: bool) -> c_int {
    handle.medium.reach(handle.end_of_addresses);
    0
}
