//! Reserves disk space ahead of a file's end. On ext4, writing into reserved space takes a third less time.
//! Elsewhere it may be slower, or turn off compression.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

/// A file gets no reserve until it has this size.
const LEAST: u64 = 768 << 10;
/// How far a reserve reaches past the write that makes it.
const STEP: u64 = 4 << 20;

/// Where the reserve ends: 0 before there is one, and `u64::MAX` once none is to be had.
#[derive(Default)]
pub struct Reserve(AtomicU64);

impl Reserve {
    /// Comes before the write of `start..end`. A failure is left for that write to meet.
    pub fn cover(&self, file: &File, start: u64, end: u64) {
        let reserved = self.0.load(Ordering::Relaxed);
        if end > reserved.max(LEAST) {
            let (start, end) = (start.max(reserved), end + STEP);
            let has_room = allocate_on_ext4(file, start, end);
            self.0.fetch_max(if has_room { end } else { u64::MAX }, Ordering::Relaxed);
        }
    }

    /// Gives back what lies past `end`, the file's final size.
    pub fn release(&self, file: &File, end: u64) -> io::Result<()> {
        if self.0.load(Ordering::Relaxed) > 0 { file.set_len(end) } else { Ok(()) }
    }
}

#[cfg(target_os = "linux")]
fn allocate_on_ext4(file: &File, start: u64, end: u64) -> bool {
    use rustix::fs::{FallocateFlags, fallocate, fstatfs};
    const EXT4: rustix::fs::FsWord = 0xEF53;
    fstatfs(file).is_ok_and(|system| system.f_type == EXT4)
        && fallocate(file, FallocateFlags::KEEP_SIZE, start, end - start).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn allocate_on_ext4(_: &File, _: u64, _: u64) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{FileExt, MetadataExt};

    use super::*;

    #[test]
    fn the_reserve_never_shows_in_the_size_and_is_given_back() {
        let (file, reserve, end) = (tempfile::tempfile().unwrap(), Reserve::default(), STEP + 10);
        reserve.cover(&file, 0, end);
        file.write_all_at(&vec![1; end as usize], 0).unwrap();
        assert_eq!(file.metadata().unwrap().len(), end);
        reserve.release(&file, end).unwrap();
        assert!(file.metadata().unwrap().blocks() * 512 < end + STEP / 2);
    }
}
