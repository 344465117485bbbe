//! Calls on an open dataset.

use std::cell::RefCell;

use hdf5_metno_sys::h5::HADDR_UNDEF;
use hdf5_metno_sys::h5d as d;
use hdf5_metno_sys::h5p::H5P_DEFAULT;
use tabgrid_chunked::StoredChunk;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Region, Result, limits};

use super::driver::LOCATED;
use super::properties::{Creation, link_named};
use super::space::{Extent, select};
use super::types::{self, Datatype};
use super::{Id, c_text, lock};
use crate::values::{Cells, References};

/// The only way in which the library tells a chunk that was never written from an index that it cannot read.
const ABSENT: [&str; 2] = ["libhdf5: storage is not initialized", "libhdf5: chunk address isn't defined"];

pub(crate) fn create(group: &Id, name: &str, file_type: &Id, extent: &Extent, creation: &Creation) -> Result<Id> {
    let (space, link, name) = (extent.space()?, link_named(name)?, c_text(name)?);
    h5!(d::H5Dcreate2(group.0, name.as_ptr(), file_type.0, space.0, link.0, creation.0.0, H5P_DEFAULT)).map(Id)
}

pub(crate) fn file_type(dataset: &Id) -> Result<Id> {
    h5!(d::H5Dget_type(dataset.0)).map(Id)
}

fn space(dataset: &Id) -> Result<Id> {
    h5!(d::H5Dget_space(dataset.0)).map(Id)
}

pub(crate) fn extent(dataset: &Id) -> Result<Extent> {
    Extent::of(&space(dataset)?)
}

pub(crate) fn resize(dataset: &Id, shape: &[u64]) -> Result<()> {
    let shape = padded(shape);
    h5!(d::H5Dset_extent(dataset.0, shape.as_ptr())).map(drop)
}

/// Where a contiguous dataset's values start, once they have been written.
pub(crate) fn offset(dataset: &Id) -> Option<u64> {
    let _lock = lock();
    // SAFETY: the lock is held, and the calls take no buffers.
    let (bytes, offset) = unsafe { (d::H5Dget_storage_size(dataset.0), d::H5Dget_offset(dataset.0)) };
    // Behind a user block, the library adds that block's size even to the address that means "none".
    (bytes > 0 && offset != HADDR_UNDEF).then_some(offset)
}

/// For a chunked dataset, this walks the whole index.
pub(crate) fn stored_bytes(dataset: &Id) -> Option<u64> {
    h5!(d::H5Dget_storage_size(dataset.0)).ok()
}

pub(crate) fn stored_chunks(dataset: &Id) -> Result<u64> {
    let (space, mut count) = (space(dataset)?, 0);
    h5!(d::H5Dget_num_chunks(dataset.0, space.0, &mut count))?;
    Ok(count)
}

/// Where the chunk whose first cell is `start` lies.
///
/// The library's own queries walk the whole index, and misplace chunks when the unlimited axis is not the first.
/// Its direct read does neither, so that is called, and the driver notes the range instead of reading it.
pub(crate) fn locate(dataset: &Id, start: &[u64], file_size: u64) -> Result<Option<StoredChunk>> {
    thread_local! {
        /// Room for the chunk, which the library insists on. Its pages are never touched.
        static ROOM: RefCell<Vec<u8>> = RefCell::new(Vec::with_capacity(1 << 20));
    }
    let start = padded(start);
    ROOM.with_borrow_mut(|room| {
        loop {
            let (mut mask, mut size) = (0, room.capacity());
            LOCATED.set(Some(0..0));
            let outcome = h5!(d::H5Dread_chunk2(
                dataset.0,
                H5P_DEFAULT,
                start.as_ptr(),
                &mut mask,
                room.as_mut_ptr().cast(),
                &mut size
            ));
            let range = LOCATED.take().unwrap_or_default();
            match outcome {
                Err(error) if ABSENT.contains(&error.cause()) => return Ok(None),
                Err(error) => return Err(error),
                Ok(_) if size <= room.capacity() => return Ok(Some(StoredChunk { range, mask })),
                Ok(_) => *room = Vec::with_capacity(limits::check("a stored chunk", size as u64, file_size)?),
            }
        }
    })
}

/// Stores an encoded chunk, with every filter applied, as the one whose first cell is `start`.
pub(crate) fn write_chunk(dataset: &Id, start: &[u64], chunk: &[u8]) -> Result<()> {
    let start = padded(start);
    h5!(d::H5Dwrite_chunk(dataset.0, H5P_DEFAULT, 0, start.as_ptr(), chunk.len(), chunk.as_ptr().cast())).map(drop)
}

/// The library's ordinary read.
pub(crate) fn read(dataset: &Id, datatype: &Datatype, region: &Region, references: &References) -> Result<ArrayRef> {
    let (in_file, in_memory) = spaces(dataset, region)?;
    datatype.receive(&file_type(dataset)?, region.cells() as usize, references, |memory_type, buffer| {
        h5!(d::H5Dread(dataset.0, memory_type.0, in_memory.0, in_file.0, H5P_DEFAULT, buffer)).map(drop)
    })
}

/// The library's ordinary write, of cells in the datatype's form.
pub(crate) fn write(dataset: &Id, datatype: &Datatype, region: &Region, cells: &Cells) -> Result<()> {
    let (in_file, in_memory) = spaces(dataset, region)?;
    let (memory_type, cells) =
        (types::in_memory(&file_type(dataset)?, &datatype.form)?, cells.exactly(region.cells())?);
    h5!(d::H5Dwrite(dataset.0, memory_type.0, in_memory.0, in_file.0, H5P_DEFAULT, cells)).map(drop)
}

fn spaces(dataset: &Id, region: &Region) -> Result<(Id, Id)> {
    let in_file = space(dataset)?;
    select(&in_file, region, false)?;
    Ok((in_file, Extent::fixed(&region.shape()).space()?))
}

/// The numbers, with room for as many as the library may read.
fn padded(numbers: &[u64]) -> [u64; limits::RANK] {
    std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(0))
}
