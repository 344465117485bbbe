//! Takes a row group from another file without decoding it.

use parquet::basic::{Compression, Type};
use parquet::schema::types::ColumnDescriptor;
use tabgrid_core::Result;

use super::chunk::Chunk;
use super::page::compression_of;
use super::plan::{Plan, keyed};
use super::row_group::Encoded;
use crate::read::{StoredRows, codec_of, pages};

/// The row group as it is stored, if its pages mean the same in this file and have the codec asked for.
pub fn copy(plan: &Plan, stored: &StoredRows) -> Result<Option<Encoded>> {
    let (ours, theirs) = (&*plan.columns, &*stored.file.columns);
    let group = stored.file.metadata.row_group(stored.group);
    if stored.picks.asked.len() != plan.each.len() || plan.for_fastparquet {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    for (column, (&from, wanted)) in stored.picks.asked.iter().zip(&plan.each).enumerate() {
        if wanted.categories.is_some()
            || ours.declared.field(column).data_type() != theirs.declared.field(from).data_type()
        {
            return Ok(None);
        }
        for (leaf, chunk) in ours.leaves[column].clone().zip(&group.columns()[theirs.leaves[from].clone()]) {
            // A file does not record its codec's level, so it is taken to be the default.
            let compression = compression_of(codec_of(chunk.compression()).as_ref()).ok();
            let is_compressed_so = compression == Some(wanted.compression) && chunk.compression() != Compression::LZ4;
            let same_unit = ours.decoded[column].data_type().equals_datatype(theirs.decoded[from].data_type());
            if !is_compressed_so || !same_unit || !same_pages(&ours.parquet.column(leaf), chunk.column_descr()) {
                return Ok(None);
            }
            let is_text = wanted.flat.is_some() && chunk.column_type() == Type::BYTE_ARRAY;
            if is_text && keyed(chunk).is_none_or(|keyed| *wanted.is_keyed.get_or_init(|| keyed) != keyed) {
                return Ok(None);
            }
            pairs.push((leaf, chunk));
        }
    }
    let blob = &*stored.file.blob;
    let ranges = pairs.iter().map(|(_, chunk)| pages::chunk_range(chunk, blob)).collect::<Result<Vec<_>>>()?;
    let located = pairs.into_iter().zip(&ranges).zip(blob.read_ranges(&ranges)?);
    let chunks = located.map(|(((leaf, chunk), range), bytes)| {
        Chunk::copy(chunk, range.start, bytes, ours.parquet.column(leaf)).into()
    });
    Ok(Some(Encoded { rows: group.num_rows() as u64, chunks: chunks.collect() }))
}

fn same_pages(a: &ColumnDescriptor, b: &ColumnDescriptor) -> bool {
    let layout = |leaf: &ColumnDescriptor| {
        (leaf.physical_type(), leaf.type_length().max(0), leaf.max_def_level(), leaf.max_rep_level())
    };
    layout(a) == layout(b)
}
