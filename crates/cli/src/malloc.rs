//! Gives the C libraries the program's allocator, by the replacement that glibc's manual describes.
//!
//! libhdf5 and Zstandard take and free megabytes for each file or column. From glibc those are fresh pages every
//! time, and what they free is out of reach of the trimming that keeps to `--memory`.

use std::ffi::{c_int, c_void};

use libmimalloc_sys as mi;

macro_rules! replace {
    ($($name:ident => $own:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $kind),*) $(-> $result)? {
            // SAFETY: mimalloc's function has the contract of the one that it replaces. All of the family are
            // replaced, so every pointer is one of its own.
            unsafe { mi::$own($($argument),*) }
        }
    )*};
}

replace! {
    malloc => mi_malloc(size: usize) -> *mut c_void;
    calloc => mi_calloc(count: usize, size: usize) -> *mut c_void;
    realloc => mi_realloc(pointer: *mut c_void, size: usize) -> *mut c_void;
    free => mi_free(pointer: *mut c_void);
    malloc_usable_size => mi_usable_size(pointer: *const c_void) -> usize;
    posix_memalign => mi_posix_memalign(pointer: *mut *mut c_void, alignment: usize, size: usize) -> c_int;
    aligned_alloc => mi_aligned_alloc(alignment: usize, size: usize) -> *mut c_void;
    memalign => mi_memalign(alignment: usize, size: usize) -> *mut c_void;
    valloc => mi_valloc(size: usize) -> *mut c_void;
    pvalloc => mi_pvalloc(size: usize) -> *mut c_void;
}
