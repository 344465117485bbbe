//! Our codecs as libhdf5 filters, for the layouts that the library reads and writes itself.

use std::ffi::{CStr, c_uint, c_void};

use hdf5_metno_sys::h5::{H5allocate_memory, H5free_memory};
use hdf5_metno_sys::h5z::{H5Z_FLAG_REVERSE, H5Z_class2_t, H5Z_func_t, H5Zregister};
use tabgrid_chunked::{Filter, codec};
use tabgrid_core::{Error, Result, pipeline};

use super::fail_callback;

/// The library does not tell a filter its own id, so each has a function of its own.
const PLUGINS: [fn(); 6] = [
    || plug::<307>(c"bzip2"),
    || plug::<32000>(c"lzf"),
    || plug::<32001>(c"blosc"),
    || plug::<32004>(c"lz4"),
    || plug::<32008>(c"bitshuffle"),
    || plug::<32015>(c"zstd"),
];

/// The caller holds the lock.
pub(super) fn register() {
    PLUGINS.iter().for_each(|plug| plug());
}

fn plug<const ID: u32>(name: &'static CStr) {
    let filter: H5Z_func_t = Some(run::<ID>);
    let class = H5Z_class2_t {
        version: 1,
        id: ID.cast_signed(),
        encoder_present: 1,
        decoder_present: 1,
        name: name.as_ptr(),
        can_apply: None,
        set_local: None,
        filter,
    };
    // SAFETY: the lock is held, the library copies the class, and the name is static.
    unsafe { H5Zregister((&raw const class).cast()) };
}

/// Replaces the `length` bytes in `buffer`, and returns their new length, or 0 on failure.
unsafe extern "C" fn run<const ID: u32>(
    flags: c_uint,
    count: usize,
    settings: *const c_uint,
    length: usize,
    capacity: *mut usize,
    buffer: *mut *mut c_void,
) -> usize {
    // SAFETY: the library passes `count` settings and a buffer of its own allocation that holds `length` bytes.
    // That buffer is freed only after its last use, and its replacement has room for the output.
    unsafe {
        let settings = if count == 0 { &[] } else { std::slice::from_raw_parts(settings, count) };
        let input = std::slice::from_raw_parts((*buffer).cast::<u8>(), length);
        let Ok(output) = apply(ID, settings, flags & H5Z_FLAG_REVERSE != 0, input).map_err(fail_callback) else {
            return 0;
        };
        let replacement = H5allocate_memory(output.len(), 0);
        if replacement.is_null() {
            return 0;
        }
        replacement.copy_from_nonoverlapping(output.as_ptr().cast(), output.len());
        H5free_memory(buffer.replace(replacement));
        *capacity = output.len();
        output.len()
    }
}

fn apply(id: u32, settings: &[u32], decode: bool, input: &[u8]) -> Result<Vec<u8>> {
    let unknown = || Error::refused(format!("the filter {id} has settings that are not supported: {settings:?}"));
    let filter = Filter::from_hdf5(id, settings, 1).ok_or_else(unknown)?;
    pipeline::guard(|| match decode {
        true => codec::decode_growing(input, |input, out| filter.decode(input, out)),
        false => filter.encode(input),
    })
}
