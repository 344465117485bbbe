//! Writes and reads one table and one grid in every format that holds it, through the library.

use std::sync::Arc;

use criterion::{Criterion, Throughput};
use tabgrid::arrow::array::{ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use tabgrid::core::Source;
use tabgrid::storage::TempDir;
use tabgrid::{Dimension, Group, InMemory, Query, Result, Target, Variable};

const ROWS: usize = 200_000;
const SHAPE: [u64; 3] = [16, 256, 256];

fn noise(index: usize) -> usize {
    index.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 44
}

fn table() -> Result<Arc<dyn Source>> {
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..ROWS as i64))),
        ("level", Arc::new(Float64Array::from_iter_values((0..ROWS).map(|row| noise(row) as f64 / 100.0)))),
        ("site", Arc::new(StringArray::from_iter_values((0..ROWS).map(|row| format!("site-{}", noise(row) % 50))))),
    ];
    let batch = RecordBatch::try_from_iter(columns)?;
    Ok(InMemory::table(&batch.schema(), vec![batch]))
}

fn grid() -> Result<Arc<dyn Source>> {
    let cells = 0..SHAPE.iter().product::<u64>() as usize;
    let values: ArrayRef =
        Arc::new(Float32Array::from_iter_values(cells.map(|cell| (cell % 256 + noise(cell) % 8) as f32 / 4.0)));
    let dimensions = ["band", "y", "x"].into_iter().zip(SHAPE).map(|(name, size)| Dimension::new(name, size)).collect();
    InMemory::grid(
        Group::of_variables(vec![Variable::new("temp", values.data_type().clone(), dimensions)]),
        vec![values],
    )
}

fn main() -> Result<()> {
    let (mut criterion, context) =
        (Criterion::default().sample_size(10).configure_from_args(), tabgrid::default_context());
    let folder = TempDir::create(&context)?;
    for (name, source) in [("table", table()?), ("grid", grid()?)] {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(source.tree().variables.iter().map(Variable::cells).sum()));
        let suits = |holds: tabgrid::core::Capabilities| name == "table" || !holds.holds_only_tables();
        for format in tabgrid::formats().iter().filter(|format| format.writer.is_some_and(|(_, holds)| suits(holds))) {
            let path = folder.path().join(format!("{name}-{}", format.name)).display().to_string();
            let target = Target { to: Some(format.name.into()), overwrite: true, ..Target::new(&path) };
            let write = || tabgrid::convert(&Query::of(source.clone()), &target, &context);
            let read = || tabgrid::check(&Query { from: target.to.clone(), ..Query::new([&path]) }, &context);
            // A format that cannot hold this data, or be read without options, has nothing to time.
            if write().and_then(|_| read()).is_ok() {
                group.bench_function(format!("write {}", format.name), |timer| {
                    timer.iter(|| write().expect("it worked once"))
                });
                group.bench_function(format!("read {}", format.name), |timer| {
                    timer.iter(|| read().expect("it worked once"))
                });
            }
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}
