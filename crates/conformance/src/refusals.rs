//! What a format cannot hold is refused, and what is damaged is reported.

use std::path::{Path, PathBuf};

use tabgrid_core::{Codec, ErrorKind, Group, Kind, Result, Structure};
use tabgrid_engine::{InMemory, Target, read_all};

use crate::bench::Bench;
use crate::samples::{Sampler, sampled};

/// A value of any type, declared or not, comes back or is refused. It is never changed.
pub fn every_type_is_kept_or_refused(format: &str) -> Result<()> {
    for kind in Kind::ALL.into_iter().filter(|kind| sampled(*kind)) {
        let (bench, mut sampler) = (Bench::new(format)?, Sampler::new(2));
        let sample = match bench.holds.structure {
            Structure::Array => sampler.grid(kind, &[5, 4][..bench.holds.ranks.0.max(1)]),
            _ if bench.holds.ranks.0 > 1 => sampler.grid(kind, &[5, 4]),
            _ => sampler.table(&[Kind::Int8, kind], 20, true),
        }?;
        match bench.write(&sample) {
            // A file that records no type is read as the one that was written, which only a declared type is.
            Ok(()) if !bench.holds.types.has(kind) && !bench.query(sample.as_ref()).options.is_empty() => {}
            Ok(()) => bench.assert_holds(sample.as_ref())?,
            Err(error)
                if bench.holds.types.has(kind) && (bench.holds.nulls || bench.holds.structure == Structure::Array) =>
            {
                return Err(error);
            }
            refused => bench.assert_refused(&format!("{kind:?}"), refused)?,
        }
    }
    Ok(())
}

/// Structures, codecs, layouts and options that the format does not declare are refused, and leave no file.
pub fn what_it_cannot_hold_is_refused(format: &str) -> Result<()> {
    let bench = Bench::new(format)?;
    let (holds, sample) = (&bench.holds, bench.usual(3, 10)?);
    let with = |target: Target| bench.write_with(&sample, &target);
    bench.assert_refused(
        "an unknown option",
        with(Target { options: [("no-such-option", "1")].into_iter().collect(), ..bench.target.clone() }),
    )?;
    for name in ["snappy", "lz4", "gzip", "zstd", "blosc-lz4"].into_iter().filter(|name| !holds.codecs.contains(name)) {
        bench.assert_refused(
            name,
            with(Target { compression: Some(Codec::parse_choice(name)?), ..bench.target.clone() }),
        )?;
    }
    if !holds.chunked {
        bench.assert_refused("chunks", with(Target { chunks: Some("1KB".into()), ..bench.target.clone() }))?;
    }
    if !holds.row_groups {
        bench.assert_refused("row groups", with(Target { row_group_rows: Some(2), ..bench.target.clone() }))?;
    }
    let (mut tree, mut values) = (Group::default(), Vec::new());
    for (group, shape) in [("a", [3, 2]), ("b", [5, 4])] {
        let grid = Sampler::new(4).grid(Kind::Float64, &shape)?;
        tree.make_group(group).variables = grid.tree().variables.clone();
        values.push(read_all(grid.as_ref(), "v", &bench.context)?);
    }
    let grouped = InMemory::grid(tree, values)?;
    if !matches!(holds.structure, Structure::Tree | Structure::Tables) {
        return bench.assert_refused("groups", bench.write(&grouped));
    }
    bench.write(&grouped)?;
    let back = bench.query(grouped.as_ref()).open(&bench.context)?;
    for path in ["a/v", "b/v"] {
        assert_eq!(
            &read_all(back.source.as_ref(), path, &bench.context)?,
            &read_all(grouped.as_ref(), path, &bench.context)?
        );
    }
    Ok(())
}

/// A cut file is an error. Text, which has no end mark, may instead give the rows before the cut.
pub fn cut_files_are_reported(format: &str) -> Result<()> {
    let bench = Bench::new(format)?;
    let sample = bench.usual(5, 300)?;
    bench.write(&sample)?;
    let victim = largest_file(Path::new(&bench.target.path))?.1;
    let size = victim.metadata()?.len();
    for length in [size - 9, size * 2 / 3 + 1, size / 3 + 1] {
        std::fs::OpenOptions::new().write(true).open(&victim)?.set_len(length)?;
        match bench.read(sample.as_ref()) {
            Err(error) => {
                assert!(
                    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Refused),
                    "cut to {length} of {size} bytes: {error:?}"
                );
                assert!(error.to_string().contains(&bench.target.path), "the message names no file: {error}");
            }
            Ok(read) => {
                let whole = sample.tree().variables[0].cells();
                assert!(
                    !bench.holds.typed && read[0].1.len() as u64 <= whole,
                    "cut to {length} of {size} bytes, it was read"
                );
            }
        }
    }
    Ok(())
}

fn largest_file(path: &Path) -> Result<(u64, PathBuf)> {
    if !path.is_dir() {
        return Ok((path.metadata()?.len(), path.into()));
    }
    let each = path.read_dir()?.map(|entry| largest_file(&entry?.path())).collect::<Result<Vec<_>>>()?;
    Ok(each.into_iter().max().unwrap_or_default())
}
