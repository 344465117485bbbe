//! Arrays that are stored in one piece, or in records at a fixed distance.
//!
//! A region is a list of runs of bytes. A long run is read straight to its place; short runs that lie close
//! together are read as one window and picked from it. Nothing else of the file is read.

use std::ops::Range;

use tabgrid_core::arrow::buffer::Buffer;
use tabgrid_core::{Blob, Error, Region, Result, limits};

use crate::fetch::Fetch;
use crate::{Scratch, transpose};

/// Reading this many unwanted bytes costs about as much as one more system call.
const GAP_BYTES: u64 = 4 << 10;
const WINDOW_BYTES: u64 = 256 << 10;

/// Where an array's values lie in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contiguous {
    /// The position of the first value.
    pub offset: u64,
    pub shape: Vec<u64>,
    /// The bytes of one value.
    pub width: usize,
    /// The first dimension varies fastest. Regions are still given and returned in C order.
    pub fortran: bool,
    /// The bytes from one index of the slowest dimension to the next, where other data lies between.
    pub record_stride: Option<u64>,
}

impl Contiguous {
    /// An array in C order with no gaps.
    pub fn new(offset: u64, shape: &[u64], width: usize) -> Self {
        Self { offset, shape: shape.to_vec(), width, fortran: false, record_stride: None }
    }

    /// The position after the last value. It fails for a shape that cannot exist.
    pub fn end(&self) -> Result<u64> {
        let bytes = u128::from(limits::check_shape(&self.shape)?) * self.width as u128;
        let records = if self.fortran { self.shape.last() } else { self.shape.first() };
        let span = match (self.record_stride, records) {
            (Some(stride), Some(&records)) if bytes > 0 => {
                u128::from(records - 1) * u128::from(stride) + bytes / u128::from(records)
            }
            _ => bytes,
        };
        u64::try_from(u128::from(self.offset) + span)
            .map_err(|_| Error::damaged(format!("no file can hold the shape {:?}", self.shape)))
    }

    /// The array with a larger `shape`, if that moves none of its values.
    pub fn grown(&self, shape: &[u64]) -> Option<Self> {
        let inner = |shape: &[u64]| self.in_file_order(&Region::whole(shape)).get(1..).map(<[_]>::to_vec);
        (inner(shape) == inner(&self.shape)).then(|| Self { shape: shape.to_vec(), ..self.clone() })
    }

    /// The bytes of `region`, in C order.
    pub fn read(&self, file: &dyn Blob, region: &Region) -> Result<Buffer> {
        let stored = self.in_file_order(region);
        let windows = self.windows(&stored)?;
        windows.last().map(|last| file.check_range(last)).transpose()?;
        let mut out = vec![0; region.cells() as usize * self.width];
        let (mut waiting, mut fetch) = (windows.iter(), Fetch::new(file, &windows));
        let (mut window, mut held): (_, Box<dyn std::ops::Deref<Target = [u8]>>) = (0..0, Box::new(Vec::new()));
        self.for_each_run(&stored, |run, at| {
            let place = &mut out[at..][..(run.end - run.start) as usize];
            if run.start >= window.end {
                window = waiting.next().unwrap_or(&run).clone();
                held = match file.is_remote() {
                    true => Box::new(fetch.next()?),
                    false if window == run => return file.read_at(run.start, place),
                    false => {
                        let mut bytes = Scratch::new((window.end - window.start) as usize);
                        file.read_at(window.start, &mut bytes)?;
                        Box::new(bytes)
                    }
                };
            }
            place.copy_from_slice(&held[(run.start - window.start) as usize..][..place.len()]);
            Ok(())
        })?;
        Ok(if self.fortran { self.reversed(&out, &stored) } else { out }.into())
    }

    /// Gives `put` each run of the C-order `bytes` of `region` with its position in the file, in rising order.
    pub fn write(&self, region: &Region, bytes: &[u8], mut put: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let reversed = self.fortran.then(|| self.reversed(bytes, region));
        let bytes = reversed.as_deref().unwrap_or(bytes);
        self.for_each_run(&self.in_file_order(region), |run, at| {
            put(run.start, &bytes[at..][..(run.end - run.start) as usize])
        })
    }

    fn in_file_order(&self, region: &Region) -> Region {
        if self.fortran { region.iter().rev().cloned().collect() } else { region.clone() }
    }

    fn reversed(&self, bytes: &[u8], region: &Region) -> Vec<u8> {
        let mut out = vec![0; bytes.len()];
        transpose(bytes, &region.shape(), &(0..region.len()).rev().collect::<Vec<_>>(), self.width, &mut out);
        out
    }

    fn windows(&self, stored: &Region) -> Result<Vec<Range<u64>>> {
        let mut windows: Vec<Range<u64>> = Vec::new();
        self.for_each_run(stored, |run, _| {
            match windows.last_mut() {
                Some(last) if run.start < last.end => return Err(Error::damaged("the records overlap each other")),
                Some(last) if run.start - last.end <= GAP_BYTES && run.end - last.start <= WINDOW_BYTES => {
                    last.end = run.end;
                }
                _ => windows.push(run),
            }
            Ok(())
        })?;
        Ok(windows)
    }

    /// Calls `visit(bytes in the file, position in the region's bytes)` for each run of `stored`.
    fn for_each_run(&self, stored: &Region, mut visit: impl FnMut(Range<u64>, usize) -> Result<()>) -> Result<()> {
        let (whole, width) = (self.in_file_order(&Region::whole(&self.shape)), self.width);
        // Checked once, so that no position below can overflow.
        self.end()?;
        if width == 0 {
            return Ok(());
        }
        let mut visit = |base: u64, from: usize, to: usize, cells: usize| {
            let start = base + from as u64 * width as u64;
            visit(start..start + (cells * width) as u64, to * width)
        };
        let record_cells = |region: &Region| Region(region[1..].to_vec());
        let gaps = |stride: &u64| !stored.is_empty() && *stride != record_cells(&whole).cells() * width as u64;
        let Some(stride) = self.record_stride.filter(gaps) else {
            let mut outcome = Ok(());
            stored.for_each_run(&whole, stored, |from, to, cells| {
                if outcome.is_ok() {
                    outcome = visit(self.offset, from, to, cells);
                }
            });
            return outcome;
        };
        let (inner, mut runs) = (record_cells(stored), Vec::new());
        inner.for_each_run(&record_cells(&whole), &inner, |from, to, cells| runs.push((from, to, cells)));
        let per_record = inner.cells() as usize;
        stored[0].clone().enumerate().try_for_each(|(number, record)| {
            let base = self.offset + record * stride;
            runs.iter().try_for_each(|&(from, to, cells)| visit(base, from, number * per_record + to, cells))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tabgrid_core::Bytes;

    use super::*;
    use crate::grid::tests::{Stored, positions, window};

    #[test]
    fn fortran_order_and_records_are_undone() {
        let read = |array: Contiguous, file| array.read(&Bytes::from_static(file), &Region::whole(&[2, 3])).unwrap();
        let plain = Contiguous::new(1, &[2, 3], 1);
        assert_eq!(read(Contiguous { fortran: true, ..plain.clone() }, b".adbecf").as_slice(), b"abcdef");
        assert_eq!(read(Contiguous { record_stride: Some(5), ..plain }, b".abc..def").as_slice(), b"abcdef");
    }

    #[test]
    fn a_cut_file_is_an_error() {
        let error = Contiguous::new(0, &[4], 2).read(&Bytes::from("abcdefg"), &Region::rows(0..4)).unwrap_err();
        assert!(error.cause().contains("cut short"), "{error}");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_window_reads_back(
            (shape, region) in window(),
            fortran: bool,
            record_stride in prop::option::of(prop_oneof![72..80u64, Just(5000)]),
            remote: bool,
        ) {
            let array = Contiguous { fortran, record_stride, ..Contiguous::new(3, &shape, 2) };
            let (mut file, whole) = (vec![0; array.end().unwrap() as usize], Region::whole(&shape));
            array.write(&whole, &positions(&shape, &whole), |at, run| {
                file[at as usize..][..run.len()].copy_from_slice(run);
                Ok(())
            }).unwrap();
            prop_assert_eq!(array.read(&Stored(file.into(), remote), &region).unwrap().to_vec(), positions(&shape, &region));
        }
    }
}
