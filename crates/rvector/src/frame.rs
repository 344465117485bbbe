//! Reading a data frame whose columns can each give any run of rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use tabgrid_core::{Error, Group, OptionDoc, Options, Part, Parts, Result, ResultExt, Scan, batch_of};

use crate::{Charset, Class, Storage, VectorType};

/// Parts this small stay in cache, and let a selection of rows skip most of a file.
const PART_BYTES: u64 = 2 << 20;
/// A multiple of the rows in a stored block.
const ROW_STEP: u64 = 4096;

/// Gives the values of one column in a run of rows.
pub type ReadColumn = Box<dyn Fn(Range<u64>) -> Result<ArrayRef> + Send + Sync>;

/// The `--in-opt` settings that both formats take.
#[derive(Clone, Copy, Debug)]
pub struct ReadSettings {
    /// The encoding of unmarked text, if the user named one.
    pub encoding: Option<Charset>,
    times_as_numbers: bool,
}

impl ReadSettings {
    pub const ENCODING: OptionDoc = ("encoding", "the encoding of text that R did not mark, such as latin1");
    pub const TIMES: OptionDoc = ("times", "`numbers` reads dates, times and durations as the numbers that R stores");

    pub fn new(options: &Options) -> Result<Self> {
        let named = |name| Charset::named(name).ok_or_else(|| Error::usage(format!("no encoding is named `{name}`")));
        let times_as_numbers = match options.get("times") {
            None => false,
            Some("numbers") => true,
            Some(other) => return Err(Error::unknown("choice of `times`", other, ["numbers"])),
        };
        Ok(Self { encoding: options.get("encoding").map(named).transpose()?, times_as_numbers })
    }

    /// The type to read a vector as. A class that its storage cannot have is ignored.
    pub fn vector(&self, storage: Storage, class: Class) -> VectorType {
        let holds = match class {
            Class::Plain | Class::Factor => storage == Storage::Integer,
            Class::Ticks(_) => storage == Storage::Integer64 && !self.times_as_numbers,
            _ => matches!(storage, Storage::Integer | Storage::Double) && !self.times_as_numbers,
        };
        VectorType { storage, class: if holds { class } else { Class::Plain } }
    }
}

/// The parts of a scan over `table`. `open` gives a column's reader, and about how many bytes it has in a row.
pub fn parts(table: &Group, scan: &Scan, open: impl Fn(usize) -> Result<(ReadColumn, u64)>) -> Result<Parts> {
    let (mut readers, mut row_bytes) = (Vec::new(), 1);
    for column in &scan.columns {
        let position = column.position().ok_or_else(|| Error::usage("this format has no records as typed"))?;
        let name = table.variables[position].name.clone();
        let (reader, bytes) = open(position).in_variable(&name)?;
        readers.push((name, reader));
        row_bytes += bytes;
    }
    let (readers, schema, rows) = (Arc::new(readers), scan.schema(table), table.rows().unwrap_or(0));
    let most = (scan.part_bytes / row_bytes).max(1);
    let step = (PART_BYTES / row_bytes).max(1).next_multiple_of(ROW_STEP).min(most);
    let step = if step > ROW_STEP { step - step % ROW_STEP } else { step };
    Ok(Box::new((0..rows).step_by(step as usize).map(move |start| {
        let (readers, schema, count) = (readers.clone(), schema.clone(), step.min(rows - start));
        let decode = move || {
            let columns = readers.iter().map(|(name, read)| read(start..start + count).in_variable(name));
            batch_of(&schema, columns.collect::<Result<_>>()?, count as usize)
        };
        Ok(Part::single(count * row_bytes, decode).with_rows(count).with_share(count, rows))
    })))
}
