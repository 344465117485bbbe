//! Reads stripes as row groups.
//!
//! A stripe decodes only from its start. The parts of a large one therefore take turns with one decoder.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use arrow_of_orc as old;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::CompressionKind;
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::schema::{ArrowSchemaOptions, RootDataType, TimestampPrecision};
use orc_rust::stripe::Stripe;
use parking_lot::Mutex;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{
    Attribute, Batches, Codec, Error, Group, Input, Part, Parts, Picks, ReadOptions, Result, ResultExt, RowGroup, Scan,
    Source, Variable, bytes_to_text, limits, pipeline,
};

use crate::bridge;
use crate::tail::{Chunks, Tail, fault};
use crate::write::stored_type;

const BATCH_ROWS: u64 = 8192;

struct Reader {
    file: Chunks,
    metadata: Arc<FileMetadata>,
    tree: Group,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let precision = match options.options.get("timestamps") {
        None | Some("ns") => TimestampPrecision::Nanosecond,
        Some("us") => TimestampPrecision::Microsecond,
        Some(other) => return Err(Error::unknown("unit for `timestamps`", other, ["ns", "us"])),
    };
    let blob = input.file()?;
    let Tail { footer, postscript } = Tail::read(&**blob)?;
    let metadata = Arc::new(Tail::metadata(blob)?);
    let schema = metadata.root_data_type().create_arrow_schema_with_options(
        &Default::default(),
        ArrowSchemaOptions::new().with_timestamp_precision(precision),
    );
    let rows = footer.stripes.iter().fold(0u64, |rows, stripe| rows.saturating_add(stripe.number_of_rows()));
    let mut tree = Group::from_schema(&bridge::schema_from_orc(&schema)?, Some(limits::check_shape(&[rows])?));
    tree.attributes =
        footer.metadata.iter().map(|item| (item.name().into(), Attribute::text(bytes_to_text(item.value())))).collect();
    tree.row_groups = footer
        .stripes
        .iter()
        .map(|stripe| RowGroup { rows: stripe.number_of_rows(), stored_bytes: stripe.data_length })
        .collect();
    let codec = match postscript.compression() {
        CompressionKind::None => None,
        CompressionKind::Zlib => Some(Codec::Gzip(None)),
        CompressionKind::Snappy => Some(Codec::Snappy),
        CompressionKind::Lz4 => Some(Codec::Lz4),
        CompressionKind::Zstd => Some(Codec::Zstd(None)),
        other => Some(Codec::Other(other.as_str_name().to_lowercase())),
    };
    tree.variables.iter_mut().for_each(|variable| variable.layout.codecs.extend(codec.clone()));
    tree.restore_columns(&|name, data_type, column: &Variable| {
        column.name == name
            && match (stored_type(data_type), &column.data_type) {
                (DataType::Timestamp(_, zone), DataType::Timestamp(_, stored)) => zone == *stored,
                (stored, found) => stored == *found,
            }
    });
    Ok(Arc::new(Reader { file: Chunks(blob.clone()), metadata, tree }))
}

impl Source for Reader {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let (picks, root) = (Picks::new(scan, &self.tree)?, self.metadata.root_data_type());
        let columns: Vec<Variable> = picks.distinct.iter().map(|column| self.tree.variables[*column].clone()).collect();
        let fields: Fields =
            columns.iter().map(|column| Field::new(&column.name, stored_type(&column.data_type), true)).collect();
        let ids = picks.distinct.iter().map(|column| root.children()[*column].data_type().column_index());
        let request = Arc::new(Request {
            file: self.file.clone(),
            metadata: self.metadata.clone(),
            types: root.project(&ProjectionMask::roots(root, ids)),
            schema: Arc::new(bridge::schema_to_orc(&Schema::new(fields))?),
            picks,
            columns,
        });
        let (part_bytes, all_rows) = (scan.part_bytes, self.tree.rows().unwrap_or(0));
        let stripes = self.tree.row_groups.clone().into_iter().enumerate();
        Ok(Box::new(stripes.flat_map(move |(stripe, RowGroup { rows, .. })| {
            let row_bytes = request.columns.iter().map(Variable::value_bytes).sum::<u64>().max(1);
            let batch_rows = (part_bytes / row_bytes).clamp(1, BATCH_ROWS);
            let part_rows = (part_bytes / row_bytes / batch_rows).max(1) * batch_rows;
            let shared =
                Arc::new(StripeScan { request: request.clone(), stripe, rows, batch_rows, cursor: Mutex::default() });
            (0..rows).step_by(part_rows as usize).map(move |start| {
                let (shared, count) = (shared.clone(), part_rows.min(rows - start));
                let part = Part::new(count * row_bytes, move || shared.decode(start..start + count));
                Ok(part.with_rows(count).with_share(count, all_rows).in_row_group(stripe))
            })
        })))
    }
}

struct Request {
    file: Chunks,
    metadata: Arc<FileMetadata>,
    types: RootDataType,
    schema: old::datatypes::SchemaRef,
    picks: Picks,
    /// One per distinct pick.
    columns: Vec<Variable>,
}

struct StripeScan {
    request: Arc<Request>,
    stripe: usize,
    rows: u64,
    batch_rows: u64,
    /// The decoder that the last part left, and its row.
    cursor: Mutex<Option<(NaiveStripeDecoder, u64)>>,
}

impl StripeScan {
    fn decode(self: Arc<Self>, rows: Range<u64>) -> Result<Batches> {
        let starts = rows.clone().step_by(self.batch_rows as usize);
        if rows.end - rows.start == self.rows {
            let mut decoder = self.open()?;
            return Ok(Box::new(starts.map(move |start| self.next_batch(&mut decoder, start))));
        }
        let mut cursor = self.cursor.lock();
        let (mut decoder, row) = cursor
            .take()
            .filter(|(_, row)| *row <= rows.start)
            .map_or_else(|| self.open().map(|decoder| (decoder, 0)), Ok)?;
        (row..rows.start)
            .step_by(self.batch_rows as usize)
            .try_for_each(|start| self.next_batch(&mut decoder, start).map(drop))?;
        let batches = starts.map(|start| self.next_batch(&mut decoder, start)).collect::<Result<Vec<_>>>()?;
        *cursor = Some((decoder, rows.end));
        Ok(Box::new(batches.into_iter().map(Ok)))
    }

    /// The library panics on some damaged streams.
    fn guarded<T>(&self, call: impl FnOnce() -> Result<T, orc_rust::error::OrcError>) -> Result<T> {
        let explain = |error| match error {
            orc_rust::error::OrcError::DecodeTimestamp { .. } => {
                Error::refused(error).help("choose the other unit with `--in-opt timestamps=us` or `ns`")
            }
            other => fault(other),
        };
        pipeline::guard(|| call().map_err(explain)).map_err(|error| error.at(format!("stripe {}", self.stripe)))
    }

    fn open(&self) -> Result<NaiveStripeDecoder> {
        let Request { file, metadata, types, schema, .. } = &*self.request;
        self.guarded(|| {
            let stripe = Stripe::new(&mut file.clone(), metadata, types, &metadata.stripe_metadatas()[self.stripe])?;
            NaiveStripeDecoder::new(stripe, schema.clone(), self.batch_rows as usize)
        })
    }

    fn next_batch(&self, decoder: &mut NaiveStripeDecoder, start: u64) -> Result<RecordBatch> {
        let (Request { picks, columns, .. }, rows) = (&*self.request, self.batch_rows.min(self.rows - start) as usize);
        if columns.is_empty() {
            return picks.batch(&[], rows);
        }
        let batch = self
            .guarded(|| decoder.next().transpose())?
            .ok_or_else(|| Error::damaged("a stripe has fewer rows than the footer says"))?;
        let declared = |(values, column): (_, &Variable)| {
            cast_exact(&bridge::from_orc(values)?, &column.data_type).in_variable(&column.name)
        };
        picks.batch(&batch.columns().iter().zip(columns).map(declared).collect::<Result<Vec<_>>>()?, rows)
    }
}
