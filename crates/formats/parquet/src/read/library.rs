//! Decodes the columns that are nested or of a rarer type or encoding, with the `parquet` crate.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::ColumnDescPtr;
use tabgrid_core::values::nested::leaves;
use tabgrid_core::values::ticks_per_second;
use tabgrid_core::{Error, Result};

use super::File;
use super::padding::{Padding, Room};
use super::pages::{DataPage, passed_through};
use crate::encoding::cut_short;
use crate::footer::fault;

/// The Julian day of 1970-01-01.
pub const EPOCH_DAY: i64 = 2_440_588;
pub const DAY_NANOSECONDS: i64 = 86_400_000_000_000;

pub fn nanoseconds_in(unit: TimeUnit) -> i64 {
    1_000_000_000 / ticks_per_second(unit)
}

/// Opens the pages of a column chunk of the row group, by its position.
pub type OpenPages<'a> = &'a dyn Fn(usize) -> Result<Box<dyn PageReader>>;

pub struct LibraryColumns {
    reader: ParquetRecordBatchReader,
    padding: Padding,
}

impl LibraryColumns {
    /// Reads `columns`, which ascend, from row `start` of the row group on.
    pub fn new(
        file: &File,
        group: usize,
        columns: &[usize],
        open: OpenPages<'_>,
        start: usize,
        batch_rows: usize,
    ) -> Result<Self> {
        let schema = &file.columns;
        let mask = ProjectionMask::roots(&schema.parquet, columns.iter().copied());
        let levels = parquet_to_arrow_field_levels(&schema.parquet, mask, Some(&schema.decoded)).map_err(fault)?;
        let chunks = Chunks::new(file, group, columns, open);
        let rest =
            (start > 0).then(|| vec![RowSelector::skip(start), RowSelector::select(chunks.num_rows() - start)].into());
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunks, batch_rows, rest);
        Ok(Self { reader: reader.map_err(fault)?, padding: chunks.padding })
    }

    /// The next batch, which must have `rows` rows.
    pub fn read(&mut self, rows: usize) -> Result<Vec<ArrayRef>> {
        self.padding.clear();
        let batch = self.reader.next().transpose()?.filter(|batch| batch.num_rows() >= rows).ok_or_else(cut_short)?;
        Ok(batch.slice(0, rows).columns().to_vec())
    }
}

struct Chunks<'a> {
    file: &'a File,
    group: &'a RowGroupMetaData,
    open: OpenPages<'a>,
    padding: Padding,
    /// By leaf, for the columns that have lists.
    rooms: HashMap<usize, Arc<Room>>,
    /// By leaf, for INT96 timestamps.
    int96_units: HashMap<usize, TimeUnit>,
}

impl<'a> Chunks<'a> {
    fn new(file: &'a File, group: usize, columns: &[usize], open: OpenPages<'a>) -> Self {
        let (schema, mut rooms, mut int96_units) = (&file.columns, HashMap::new(), HashMap::new());
        let is_int96 = |leaf: usize| schema.parquet.column(leaf).physical_type() == Type::INT96;
        for (field, own) in columns.iter().map(|column| (&schema.decoded[*column], &schema.leaves[*column])) {
            if own.clone().any(|leaf| schema.parquet.column(leaf).max_rep_level() > 0) {
                rooms.extend(own.clone().zip(Room::of(field, false).into_iter().map(Arc::new)));
            }
            if own.clone().any(is_int96) {
                int96_units.extend(own.clone().zip(leaves(field)).filter_map(|(leaf, data_type)| match data_type {
                    DataType::Timestamp(unit, _) if is_int96(leaf) => Some((leaf, unit)),
                    _ => None,
                }));
            }
        }
        Self { file, group: file.metadata.row_group(group), open, padding: Padding::default(), rooms, int96_units }
    }
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let mut pages = (self.open)(leaf).map_err(|error| ParquetError::External(Box::new(error)))?;
        if let Some(&unit) = self.int96_units.get(&leaf) {
            let times = Int96Pages { column: self.file.columns.parquet.column(leaf), unit };
            pages = passed_through(pages, move |page| times.check(page));
        }
        let column = self.file.columns.parquet.column(leaf);
        if let Some(room) = self.rooms.get(&leaf).filter(|_| column.max_rep_level() > 0) {
            let (room, padding) = (room.clone(), self.padding.clone());
            pages = passed_through(pages, move |page| padding.add(page, &column, &room));
        }
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = parquet::errors::Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// Refuses the timestamps that the library would wrap around.
struct Int96Pages {
    column: ColumnDescPtr,
    unit: TimeUnit,
}

impl Int96Pages {
    fn check(&self, page: &Page) -> Result<()> {
        let values = match DataPage::of(page, &self.column)? {
            None => page.buffer().clone(),
            Some(data) if data.encoding == Encoding::PLAIN => data.values,
            Some(_) => return Ok(()),
        };
        for [time @ .., a, b, c, d] in values.as_chunks::<12>().0 {
            let day = i64::from(i32::from_le_bytes([*a, *b, *c, *d])) - EPOCH_DAY;
            let nanoseconds = i128::from(day) * i128::from(DAY_NANOSECONDS) + i128::from(i64::from_le_bytes(*time));
            let tick = i128::from(nanoseconds_in(self.unit));
            if !(i128::from(i64::MIN) * tick..=i128::from(i64::MAX) * tick).contains(&nanoseconds) {
                let (year, unit) = (1970 + day * 400 / 146_097, tabgrid_core::values::unit_name(self.unit));
                return Err(Error::refused(format!(
                    "`{}` has a time near the year {year}, which is out of range in {unit}; pass `--in-opt int96=us` or `int96=ms`",
                    self.column.path().string()
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use parquet::data_type::{FixedLenByteArrayType, Int32Type, Int96, Int96Type};
    use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
    use parquet::schema::parser::parse_message_type;
    use tabgrid_conformance::shown;

    use super::*;

    /// One row, whose list of `item` is the second leaf of its second column.
    fn with_list(item: &str, write: impl Fn(&mut SerializedColumnWriter<'_>)) -> Vec<u8> {
        let list = format!("required group l (LIST) {{ repeated group list {{ optional {item} element; }} }}");
        let schema = format!("message m {{ required int32 id; required group s {{ required int32 n; {list} }} }}");
        let schema = Arc::new(parse_message_type(&schema).unwrap());
        let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
        let mut group = file.next_row_group().unwrap();
        for leaf in 0..3 {
            let mut column = group.next_column().unwrap().unwrap();
            match leaf {
                2 => write(&mut column),
                _ => drop(column.typed::<Int32Type>().write_batch(&[leaf], None, None).unwrap()),
            }
            column.close().unwrap();
        }
        group.close().unwrap();
        file.into_inner().unwrap()
    }

    #[test]
    fn an_inner_leaf_is_checked_by_its_own_type() {
        let late = with_list("int96", |column| {
            let time = Int96::from(vec![0, 0, EPOCH_DAY as u32 + 146_097]);
            column.typed::<Int96Type>().write_batch(&[time], Some(&[2]), Some(&[0])).unwrap();
        });
        assert!(shown("parquet", &late, &[]).contains("near the year 2370"));
        assert!(shown("parquet", &late, &[("int96", "us")]).contains("2370-01-01T00:00:00"));

        let nulls = with_list("fixed_len_byte_array(134217728)", |column| {
            let repeats: Vec<i16> = (0..60).map(|item| item.min(1)).collect();
            column.typed::<FixedLenByteArrayType>().write_batch(&[], Some(&[1; 60]), Some(&repeats)).unwrap();
        });
        assert!(shown("parquet", nulls, &[]).contains("the room for the items of some lists"));
    }
}
