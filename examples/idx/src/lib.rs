//! IDX, the format of the MNIST digits: two zero bytes, a type code, the number of dimensions,
//! their sizes as 32-bit integers, and the values in C order. Everything is big-endian.

use std::sync::Arc;

use tabgrid_chunked::Contiguous;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{
    Blob, Capabilities, Commit, Dimension, Error, Group, Input, Kind, Output, ReadOptions, Region, Registration,
    Result, Sink, Source, StoredType, Structure, Types, Variable, WriteOptions, inventory, limits,
};
use tabgrid_storage::Stream;

const CODES: [(u8, &str); 6] = [(8, "u1"), (9, "i1"), (11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")];
const TYPES: Types = Types::of(&[Kind::UInt8, Kind::Int8, Kind::Int16, Kind::Int32, Kind::Float32, Kind::Float64]);
const HOLDS: Capabilities =
    Capabilities { streams: true, partial_reads: true, ..Capabilities::grid(Structure::Array, TYPES) };

inventory::submit! {
    Registration::new("idx", "One array, as the MNIST digits are stored", open).extensions(&["idx"]).writer(create, HOLDS)
}

#[cfg(test)]
tabgrid_conformance::suite!("idx");

struct Reader {
    tree: Group,
    file: Arc<dyn Blob>,
    stored: StoredType,
    values: Contiguous,
}

fn open(input: &Input, _: &ReadOptions) -> Result<Arc<dyn Source>> {
    let file = input.file()?.clone();
    let start = file.read(0..4)?;
    let known = CODES.iter().find(|(code, _)| start[..3] == [0, 0, *code]);
    let stored = StoredType::from_numpy(known.ok_or_else(|| Error::damaged("it does not start as IDX does"))?.1)?;
    let offset = 4 + 4 * u64::from(start[3]);
    let shape: Vec<u64> =
        file.read(4..offset)?.as_chunks().0.iter().map(|size| u32::from_be_bytes(*size).into()).collect();
    limits::check_shape(&shape)?;
    let values = Contiguous::new(offset, &shape, stored.size().unwrap_or(1));
    file.check_range(&(offset..values.end()?))?;
    let array = Variable::of_stored("data", stored.clone(), shape.into_iter().map(Dimension::anonymous).collect());
    Ok(Arc::new(Reader { tree: Group::of_variables(vec![array]), file, stored, values }))
}

impl Source for Reader {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, _: &str, region: &Region) -> Result<ArrayRef> {
        self.stored.decode(self.values.read(self.file.as_ref(), region)?, region.cells() as usize)
    }
}

struct Writer {
    stream: Stream,
    stored: StoredType,
}

/// The engine has already fitted the tree to `HOLDS`: it is one array, of one of these types.
fn create(output: &Output, tree: &Group, _: &WriteOptions) -> Result<Box<dyn Sink>> {
    let array = &tree.variables[0];
    let mut types = CODES.iter().filter_map(|(code, name)| Some((*code, StoredType::from_numpy(name).ok()?)));
    let (code, stored) =
        types.find(|(_, it)| it.data_type() == array.data_type).ok_or_else(|| Error::refused("IDX lacks this type"))?;
    let mut header = vec![0, 0, code, array.dimensions.len() as u8];
    for size in array.shape() {
        header.extend(
            u32::try_from(size).map_err(|_| Error::refused(format!("{size} is too long for IDX")))?.to_be_bytes(),
        );
    }
    let stream = Stream::create(output)?;
    stream.next(header.into())?()?;
    Ok(Box::new(Writer { stream, stored }))
}

impl Sink for Writer {
    fn encode_region(&self, _: &str, _: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        self.stream.next(self.stored.encode(values)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.stream.finish()
    }
}
