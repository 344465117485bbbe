//! Sizes the parts of a scan of text, from how much their text grows as it is decoded.

use tabgrid_core::{Batches, Part, Result, Scan};

use super::TextFile;

#[derive(Clone, Copy)]
pub struct PartSizes {
    /// About how many bytes of arrays one byte of text becomes.
    pub growth: f64,
    /// The bytes of text that the scan covers.
    pub whole: u64,
}

impl PartSizes {
    /// The text per run such that a part fits the scan's budget, and at most `ample`.
    pub fn run_bytes(self, file: &TextFile, scan: &Scan, ample: u64) -> u64 {
        let held = if file.is_read_in_place() { self.growth.max(0.01) } else { self.growth + 1.0 };
        file.run_bytes(&scan.context, ((scan.part_bytes as f64 / held) as u64).min(ample))
    }

    /// The part that decodes a run of `size` bytes.
    pub fn part(self, size: u64, decode: impl FnOnce() -> Result<Batches> + Send + 'static) -> Part {
        Part::new((size as f64 * self.growth) as u64, decode).with_share(size, self.whole.max(size))
    }
}
