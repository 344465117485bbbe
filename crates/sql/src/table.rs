//! A dataset as a DataFusion table. Column choices and conditions go to its scan.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use parking_lot::Mutex;
use tabgrid_core::pipeline::guard;
use tabgrid_core::values::{cast_exact, nested};
use tabgrid_core::{Batches, Column, Context, Part, Parts, Predicate, Result, Scan, Source, batch_of};
use tabgrid_engine::{batches_in_order, without_nans};

use crate::errors::theirs;
use crate::pruning::predicate;

/// Batches of this size stay in the cache through all of DataFusion's operators.
const BATCH_ROWS: usize = 16_384;

pub(crate) struct Table {
    pub source: Arc<dyn Source>,
    pub context: Context,
    /// Set once the plan is known: rows must come in the table's order, so in one stream.
    pub in_order: Arc<AtomicBool>,
}

impl fmt::Debug for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Table")
    }
}

/// DataFusion merges the labels of batches, and together they may be more than narrow keys can count.
fn with_wide_keys(schema: &Schema) -> SchemaRef {
    let mut widen = |leaf: &DataType| match leaf {
        DataType::Dictionary(keys, labels) if keys.primitive_width() < Some(4) => {
            DataType::Dictionary(Box::new(DataType::Int32), labels.clone())
        }
        other => other.clone(),
    };
    let fields: Vec<_> = schema.fields().iter().map(|field| nested::map_leaves(field, &mut widen)).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata.clone()))
}

fn as_seen((values, field): (&ArrayRef, &FieldRef)) -> Result<ArrayRef> {
    if values.data_type() == field.data_type() {
        return Ok(without_nans(values));
    }
    nested::convert(values, field.data_type(), &mut cast_exact)
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        with_wide_keys(&Scan::all(&self.context, self.source.tree()).schema(self.source.tree()))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let (whole, mut scan) = (self.schema(), Scan::all(&self.context, self.source.tree()));
        if let Some(positions) = projection {
            scan.columns = positions.iter().copied().map(Column::Value).collect();
        }
        scan.predicate = (!filters.is_empty())
            .then(|| Predicate::All(filters.iter().map(|filter| predicate(filter, &whole)).collect()));
        scan.part_bytes =
            scan.part_bytes.min(limit.map_or(u64::MAX, |rows| (rows as u64).saturating_mul(1000).max(1 << 20)));
        let streams = if self.in_order.load(Ordering::Relaxed) { 1 } else { self.context.threads };
        let schema = with_wide_keys(&scan.schema(self.source.tree()));
        let reader = Arc::new(Reader {
            source: self.source.clone(),
            schema: schema.clone(),
            scan,
            streams,
            pass: Mutex::default(),
        });
        let partitions = vec![reader as Arc<dyn PartitionStream>; streams];
        Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, [], false, limit)?))
    }
}

/// All partitions of one scan. Each takes the next part when it is free, and decodes it on its own thread.
struct Reader {
    source: Arc<dyn Source>,
    schema: SchemaRef,
    scan: Scan,
    streams: usize,
    /// The parts of the pass that is starting, and how many partitions have yet to join it.
    pass: Mutex<Option<(Arc<Mutex<Parts>>, usize)>>,
}

impl fmt::Debug for Reader {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scan.columns.fmt(out)
    }
}

impl Reader {
    fn batches(&self) -> Result<Batches> {
        let context = self.scan.context.clone();
        let start = || {
            let context = context.clone();
            let parts = self
                .source
                .scan("", &self.scan)?
                .inspect(move |part| context.advance(part.as_ref().map_or(0, |part| part.bytes)));
            Ok::<Parts, tabgrid_core::Error>(Box::new(parts))
        };
        if self.streams == 1 {
            return Ok(Box::new(batches_in_order(&context, start()?)?));
        }
        let mut pass = self.pass.lock();
        let (parts, waiting) =
            pass.take().map_or_else(|| start().map(|parts| (Arc::new(Mutex::new(parts)), self.streams)), Ok)?;
        *pass = (waiting > 1).then(|| (parts.clone(), waiting - 1));
        let drawn = std::iter::from_fn(move || parts.lock().next());
        // A part that is the whole table goes through a pipeline, whose other threads can help with it.
        let decode = move |part: Result<Part>| match context.check().and(part)? {
            whole if whole.share >= 1.0 => {
                Ok(Box::new(batches_in_order(&context, Box::new(std::iter::once(Ok(whole))))?) as Batches)
            }
            part => part.decode(),
        };
        Ok(Box::new(drawn.flat_map(move |part| {
            guard(|| decode(part)).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        })))
    }
}

impl PartitionStream for Reader {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = self.schema.clone();
        let cut = move |batch: Result<RecordBatch>| {
            let batch = batch.and_then(|batch| {
                let columns = batch.columns().iter().zip(schema.fields()).map(as_seen);
                batch_of(&schema, columns.collect::<Result<_>>()?, batch.num_rows())
            });
            match batch {
                Ok(batch) => (0..batch.num_rows())
                    .step_by(BATCH_ROWS)
                    .map(|at| Ok(batch.slice(at, BATCH_ROWS.min(batch.num_rows() - at))))
                    .collect(),
                Err(error) => vec![Err(theirs(error))],
            }
        };
        let batches = self.batches().unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(batches.flat_map(cut))))
    }
}
