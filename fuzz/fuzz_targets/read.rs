//! Opens the input as the format that `FORMAT` names, and reads the start of each table and the ends of each array.

#![no_main]

use std::sync::{Arc, LazyLock};

use tabgrid_core::pipeline::guard;
use tabgrid_core::{
    Bytes, Content, Context, ErrorKind, Group, Input, Probe, ReadOptions, Region, Registration, Result, Scan, Source,
    Variable, format_named, formats,
};
use {
    tabgrid_arrow as _, tabgrid_avro as _, tabgrid_csv as _, tabgrid_fst as _, tabgrid_fwf as _, tabgrid_hdf4 as _,
    tabgrid_json as _, tabgrid_npy as _, tabgrid_npz as _, tabgrid_orc as _, tabgrid_parquet as _, tabgrid_rds as _,
    tabgrid_text as _, tabgrid_tiff as _, tabgrid_xml as _,
};

/// A few bytes may rightly stand for any number of cells, so only so many are read of each table or array.
const CELLS: u64 = 1 << 14;

static FORMAT: LazyLock<&Registration> = LazyLock::new(|| {
    format_named(&std::env::var("FORMAT").expect("FORMAT names a format")).expect("the format is linked")
});
static CONTEXT: LazyLock<Context> = LazyLock::new(|| Context { threads: 1, ..Context::with_memory(64 << 20) });

libfuzzer_sys::fuzz_target!(init: tabgrid_fuzz::forgive_dependencies(), |bytes: &[u8]| {
    let input = Input { name: "input".into(), content: Content::File(Arc::new(Bytes::copy_from_slice(bytes))) };
    let format = *FORMAT;
    for other in formats() {
        other.recognises(&Probe { input: &input, head: &bytes[..bytes.len().min(4096)], extension: "" });
    }
    let attempt = |settle_types| guard(|| read(format, &input, settle_types));
    if attempt(false).is_err_and(|error| error.kind() == ErrorKind::Provisional) {
        let _ = attempt(true);
    }
});

fn read(format: &Registration, input: &Input, settle_types: bool) -> Result<()> {
    let source = (format.open)(input, &ReadOptions { settle_types, ..ReadOptions::new(&CONTEXT) })?;
    for (path, group) in source.tree().walk() {
        if group.by_rows {
            read_table(&*source, &path, group)?;
        } else {
            for variable in group.variables.iter().filter(|variable| variable.cells() > 0) {
                read_corners(&*source, &tabgrid_core::join_path(&path, &variable.name), variable)?;
            }
        }
    }
    Ok(())
}

fn read_table(source: &dyn Source, path: &str, table: &Group) -> Result<()> {
    let columns = table.variables.len();
    for column in 0..columns {
        source.statistics(path, column)?;
    }
    let mut cells = 0;
    for part in source.scan(path, &Scan::all(&CONTEXT, table))? {
        for batch in part?.decode()? {
            cells += batch?.num_rows().saturating_mul(columns.max(1)) as u64;
            if cells > CELLS {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn read_corners(source: &dyn Source, path: &str, variable: &Variable) -> Result<()> {
    let shape = variable.shape();
    let mut sides = shape.clone();
    let mut room = CELLS.min(CONTEXT.part_bytes() / variable.value_bytes().max(1));
    for side in sides.iter_mut().rev() {
        *side = room.clamp(1, *side);
        room /= *side;
    }
    let first = Region::whole(&sides);
    let last = Region(shape.iter().zip(&sides).map(|(&size, side)| size - side..size).collect());
    for region in std::iter::once(&first).chain((last != first).then_some(&last)) {
        assert_eq!(source.read(path, region)?.len() as u64, region.cells());
    }
    Ok(())
}
