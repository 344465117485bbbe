//! Every edit is a transaction: it is run once for each call that it makes to the disk, with that call failing.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::concat;
use tabgrid_core::{Attribute, AttributeSupport, Result, Source, assemble};
use tabgrid_engine::{Query, Target};
use tabgrid_ops::edit::{AppendOptions, Owner, append, attr_get, attr_set, put};
use tabgrid_storage::faults::{self, Mode};

use crate::bench::{Bench, values_of};

/// After a fault at any call, the file is in its old state or its new one, with nothing left beside it.
/// `is_new` says which, and fails if it is in neither.
fn survives_every_fault(
    bench: &Bench,
    old: &Arc<dyn Source>,
    edit: &dyn Fn() -> Result<()>,
    is_new: &dyn Fn() -> Result<bool>,
) -> Result<()> {
    let chunks = (bench.holds.chunked && bench.holds.appends).then(|| "t=4".into());
    for mode in [Mode::Error, Mode::Killed, Mode::Torn] {
        for at in 0.. {
            bench.write_with(old, &Target { chunks: chunks.clone(), ..bench.target.clone() })?;
            let (outcome, calls) = faults::fail_at(bench.folder(), at, mode, edit);
            let place = format!("{mode:?} at call {at}: {outcome:?}");
            tabgrid_storage::clean_up(bench.target.path.as_ref(), &bench.context)?;
            let changed = is_new().map_err(|error| error.at(&place))?;
            assert!(changed || outcome.is_err(), "{place}: it reported success and changed nothing");
            assert_eq!(bench.folder().read_dir()?.count(), 1, "{place}: it left a file behind");
            if calls <= at {
                outcome?;
                break;
            }
            if !changed {
                edit().map_err(|error| error.at(format!("after {place}")))?;
                assert!(is_new()?, "{place}: the next run changed nothing");
            }
        }
    }
    Ok(())
}

fn old_or_new(bench: &Bench, like: &dyn Source, old: &[ArrayRef], new: &[ArrayRef]) -> Result<bool> {
    let is_new = bench.has_values(like, new)?;
    assert!(is_new || bench.has_values(like, old)?, "the file has neither its old values nor its new ones");
    Ok(is_new)
}

/// Every writable format takes appends: in place if it declares so, and otherwise by a rewrite.
pub fn appends_are_transactions(format: &str) -> Result<()> {
    let bench = Bench::new(format)?;
    let (old, more) = (bench.usual(6, 6)?, bench.usual(7, 5)?);
    let before = values_of(&old, &bench.context)?;
    let after = before
        .iter()
        .zip(values_of(&more, &bench.context)?)
        .map(|(old, more)| Ok(concat(&[old, &more])?))
        .collect::<Result<Vec<_>>>()?;
    let query = Query { dim: bench.holds.named_dimensions.then(|| "t".into()), ..Query::of(more) };
    let edit = || append(&query, &bench.target, &AppendOptions::default(), &bench.context).map(drop);
    survives_every_fault(&bench, &old, &edit, &|| old_or_new(&bench, old.as_ref(), &before, &after))
}

/// A grid takes a region; a table refuses one.
pub fn region_writes_are_transactions(format: &str) -> Result<()> {
    let bench = Bench::new(format)?;
    let (old, patch) = (bench.usual(8, 9)?, bench.usual(9, 4)?);
    let target = Target { options: bench.query(old.as_ref()).options, ..bench.target.clone() };
    let edit = || put(&Query::of(patch.clone()), &target, &Owner::default(), Some("3:7"), &bench.context).map(drop);
    if bench.holds.holds_only_tables() {
        bench.write(&old)?;
        assert!(edit().is_err(), "a table took a region");
        return bench.assert_holds(old.as_ref());
    }
    let (whole, before) = (old.tree().variables[0].region(), values_of(&old, &bench.context)?);
    let layers =
        [(whole.clone(), before[0].clone()), (whole.with(0, 3..7), values_of(&patch, &bench.context)?.remove(0))];
    let after = [assemble(&whole, &layers)?];
    survives_every_fault(&bench, &old, &edit, &|| old_or_new(&bench, old.as_ref(), &before, &after))
}

/// A format with attributes takes a long new one and keeps its values; one without refuses it.
pub fn attribute_edits_are_transactions(format: &str) -> Result<()> {
    let bench = Bench::new(format)?;
    let (old, text) = (bench.usual(10, 6)?, "calibrated ".repeat(500) + "twice");
    let edit = || attr_set(&bench.target, &Owner::default(), "history", &Attribute::text(&text), &bench.context);
    if bench.holds.attributes == AttributeSupport::None {
        bench.write(&old)?;
        assert!(edit().is_err(), "a format without attributes took one");
        return bench.assert_holds(old.as_ref());
    }
    let is_new = || {
        bench.assert_holds(old.as_ref())?;
        let found = attr_get(&bench.query(old.as_ref()), &Owner::default(), None, &bench.context)?;
        assert!(found["history"].is_null() || found["history"] == text, "the attribute is {}", found["history"]);
        Ok(!found["history"].is_null())
    };
    survives_every_fault(&bench, &old, &edit, &is_new)
}
