//! Decodes the columns that are nested or of a rarer type or encoding, with the `parquet` crate.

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
        let chunks = Chunks { file, group: file.metadata.row_group(group), open, padding: Padding::default() };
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
}

impl Chunks<'_> {
    fn int96_unit(&self, leaf: usize) -> Option<TimeUnit> {
        let schema = &self.file.columns;
        let is_int96 = schema.parquet.column(leaf).physical_type() == Type::INT96;
        let column = is_int96.then(|| schema.parquet.get_column_root_idx(leaf))?;
        match leaves(&schema.decoded[column]).get(leaf - schema.leaves[column].start)? {
            DataType::Timestamp(unit, _) => Some(*unit),
            _ => None,
        }
    }
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let mut pages = (self.open)(leaf).map_err(|error| ParquetError::External(Box::new(error)))?;
        if let Some(unit) = self.int96_unit(leaf) {
            let times = Int96Pages { column: self.file.columns.parquet.column(leaf), unit };
            pages = passed_through(pages, move |page| times.check(page));
        }
        let column = self.file.columns.parquet.column(leaf);
        if column.max_rep_level() > 0 {
            let (schema, padding) = (&self.file.columns, self.padding.clone());
            let root = schema.parquet.get_column_root_idx(leaf);
            let room = Room::of(&schema.decoded[root], false).into_iter().nth(leaf - schema.leaves[root].start);
            pages = passed_through(pages, move |page| room.iter().try_for_each(|it| padding.add(page, &column, it)));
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
