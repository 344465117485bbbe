//! Opens a file: its tree comes from the footer alone.

mod flat;
mod labels;
pub mod library;
mod numbers;
mod padding;
pub mod pages;
mod scan;
mod spread;
pub mod statistics;
mod text;
mod window;

use std::sync::Arc;

use arrow::datatypes::TimeUnit;
use parquet::basic::Compression;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use tabgrid_core::{
    Attribute, Blob, Codec, Error, Group, Input, Parts, ReadOptions, Result, RowGroup, Scan, Source, Statistics,
};

use crate::footer::Footer;
use crate::schema::Columns;
pub use scan::StoredRows;

/// A layout detail: the order of a dictionary's labels has a meaning.
pub const ORDERED: &str = "parquet:ordered";

/// What every scan of a file shares.
pub struct File {
    pub blob: Arc<dyn Blob>,
    pub metadata: ParquetMetaData,
    pub columns: Arc<Columns>,
}

impl File {
    pub fn new(blob: Arc<dyn Blob>, footer: &Footer, int96: Option<TimeUnit>) -> Result<Self> {
        let metadata = footer.metadata()?;
        let negative = |group: &RowGroupMetaData| {
            group.num_rows() < 0
                || group.columns().iter().any(|chunk| chunk.compressed_size() < 0 || chunk.uncompressed_size() < 0)
        };
        if metadata.row_groups().iter().any(negative) {
            return Err(Error::damaged("the footer gives a row group a negative size"));
        }
        let columns = Arc::new(Columns::new(metadata.file_metadata().schema_descr_ptr(), footer, int96)?);
        Ok(Self { blob, metadata, columns })
    }

    pub fn rows(&self) -> u64 {
        total(self.metadata.row_groups().iter().map(RowGroupMetaData::num_rows))
    }

    pub fn written_by(&self, writer: &str) -> bool {
        self.metadata.file_metadata().created_by().is_some_and(|name| name.starts_with(writer))
    }

    fn tree(&self, footer: &Footer) -> Group {
        let groups = self.metadata.row_groups();
        let mut tree = Group::from_schema(&self.columns.declared, Some(self.rows()));
        let hinted = std::mem::take(&mut tree.attributes);
        tree.attributes.extend(footer.pairs().map(|(key, value)| (key.to_owned(), Attribute::text(value))));
        for (key, value) in hinted {
            tree.attributes.entry(key).or_insert(value);
        }
        let stored_bytes =
            |group: &RowGroupMetaData| total(group.columns().iter().map(|chunk| chunk.compressed_size()));
        tree.row_groups = groups
            .iter()
            .map(|group| RowGroup { rows: group.num_rows() as u64, stored_bytes: Some(stored_bytes(group)) })
            .collect();
        for (column, variable) in tree.variables.iter_mut().enumerate() {
            let chunks = || groups.iter().flat_map(|group| &group.columns()[self.columns.leaves[column].clone()]);
            variable.layout.stored_bytes = Some(total(chunks().map(|chunk| chunk.compressed_size())));
            variable.layout.codecs.extend(chunks().next_back().and_then(|chunk| codec_of(chunk.compression())));
            if self.columns.declared.field(column).dict_is_ordered() == Some(true) {
                variable.layout.details.set(ORDERED, true);
            }
        }
        tree
    }
}

/// The sum of sizes that a footer states.
fn total(sizes: impl Iterator<Item = i64>) -> u64 {
    sizes.fold(0, i64::saturating_add) as u64
}

pub fn codec_of(compression: Compression) -> Option<Codec> {
    Some(match compression {
        Compression::UNCOMPRESSED => return None,
        Compression::SNAPPY => Codec::Snappy,
        Compression::GZIP(_) => Codec::Gzip(None),
        Compression::ZSTD(_) => Codec::Zstd(None),
        Compression::LZ4 | Compression::LZ4_RAW => Codec::Lz4,
        Compression::BROTLI(_) => Codec::Other("brotli".into()),
        Compression::LZO => Codec::Other("lzo".into()),
    })
}

struct Reader {
    file: Arc<File>,
    tree: Group,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let unit = |name| match name {
        "ns" => Ok(TimeUnit::Nanosecond),
        "us" => Ok(TimeUnit::Microsecond),
        "ms" => Ok(TimeUnit::Millisecond),
        _ => Err(Error::unknown("unit for `int96`", name, ["ns", "us", "ms"])),
    };
    let int96 = options.options.get("int96").map(unit).transpose()?;
    let blob = input.file()?.clone();
    let (footer, _) = Footer::read(&*blob)?;
    let mut file = File::new(blob, &footer, int96)?;
    if let Some(columns) = Arc::get_mut(&mut file.columns) {
        columns.keep_keys(&options.types);
    }
    let file = Arc::new(file);
    Ok(Arc::new(Reader { tree: file.tree(&footer), file }))
}

impl Source for Reader {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        scan::parts(&self.file, &self.tree, scan)
    }

    fn statistics(&self, _group: &str, column: usize) -> Result<Option<Statistics>> {
        statistics::of_column(&self.file, column)
    }
}
