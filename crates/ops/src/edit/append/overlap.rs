//! Holding a table's new rows against the keys that it already has.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow::datatypes::DataType;
use tabgrid_core::{Column, Comparison, Context, Error, Group, Part, Predicate, Result, Scan, Source};
use tabgrid_engine::{Expression, common_type, drive_parts, filter, index_columns};

use super::keys::{Encoder, already_there, note_backwards, other_values};
use super::table::UNNAMED_INDEX;
use super::{AppendOptions, Overlap};

/// The new rows that are to be added, and how many are skipped. Only row groups whose bounds meet those of
/// the new keys are read. `old` opens the target, with settled types if it is given `true`.
pub(super) fn without_overlap(
    new: &Arc<dyn Source>,
    old: &dyn Fn(bool) -> Result<Arc<dyn Source>>,
    group: &str,
    options: &AppendOptions,
    context: &Context,
) -> Result<(Arc<dyn Source>, u64)> {
    tabgrid_engine::with_settled_types(|settled| {
        let old = old(settled)?;
        let table = old.tree().group(group)?;
        let index = || index_columns(table).into_iter().filter(|name| !name.starts_with(UNNAMED_INDEX)).collect();
        let names = if options.key.is_empty() { index() } else { options.key.clone() };
        if names.is_empty() || options.on_overlap == Overlap::Allow {
            return Ok((new.clone(), 0));
        }
        let compared = if options.on_overlap == Overlap::Skip {
            table.variables.iter().map(|it| it.name.clone()).collect()
        } else {
            Vec::new()
        };
        let compared: Vec<String> = compared.into_iter().filter(|name| new.tree().position(name).is_ok()).collect();
        let (keys, rows) = (Pairing::new(&names, table, new.tree())?, Pairing::new(&compared, table, new.tree())?);
        let fresh = new_keys(new.as_ref(), &keys, context)?;
        let stored = stored_rows(old.as_ref(), group, &keys, &rows, &fresh, context)?;
        if let Some(key) = stored.rows.keys().min().filter(|_| options.on_overlap == Overlap::Error) {
            return Err(already_there(&keys.encoder.describe(&names, key)));
        }
        let mut added = fresh.iter().filter(|key| !stored.rows.contains_key(*key));
        let mut latest = stored.highest.as_ref();
        if let Some(key) = added.find(|key| latest.replace(key).is_some_and(|before| before > key)) {
            note_backwards(&keys.encoder.describe(&names, key), context);
        }
        let skipped = fresh.iter().filter(|key| stored.rows.contains_key(*key)).count() as u64;
        Ok((if skipped == 0 { new.clone() } else { skip(new, names, keys, rows, stored.rows)? }, skipped))
    })
}

/// Columns of the same names in the target and in the new rows.
struct Pairing {
    old: Vec<usize>,
    new: Vec<usize>,
    encoder: Encoder,
}

impl Pairing {
    fn new(names: &[String], old: &Group, new: &Group) -> Result<Self> {
        let positions = |table: &Group| names.iter().map(|name| table.position(name)).collect::<Result<Vec<_>>>();
        let (in_old, in_new) = (positions(old)?, positions(new)?);
        let common = |(&a, &b): (&usize, &usize)| {
            common_type(&old.variables[a].data_type, &new.variables[b].data_type).unwrap_or(DataType::Utf8)
        };
        let encoder = Encoder::new(&in_old.iter().zip(&in_new).map(common).collect::<Vec<_>>())?;
        Ok(Self { old: in_old, new: in_new, encoder })
    }
}

type Key = Box<[u8]>;

fn new_keys(new: &dyn Source, keys: &Pairing, context: &Context) -> Result<Vec<Key>> {
    let mut all = Vec::new();
    let parts = new.scan("", &Scan::new(context, keys.new.iter().copied().map(Column::Value).collect()))?;
    let encode =
        |part: Part| part.decode()?.map(|batch| keys.encoder.encode(batch?.columns())).collect::<Result<Vec<_>>>();
    drive_parts(context, "reading keys", parts, encode, |encoded| {
        all.extend(encoded.iter().flatten().map(|key| Key::from(key.data())));
        Ok(())
    })?;
    Ok(all)
}

#[derive(Default)]
struct Stored {
    /// By key, the target's rows that have one of the new keys.
    rows: HashMap<Key, Vec<Key>>,
    /// The highest key that was seen or that the statistics give.
    highest: Option<Key>,
}

fn stored_rows(
    old: &dyn Source,
    group: &str,
    keys: &Pairing,
    rows: &Pairing,
    fresh: &[Key],
    context: &Context,
) -> Result<Stored> {
    let mut stored = Stored::default();
    let (Some(least), Some(most)) = (fresh.iter().min(), fresh.iter().max()) else { return Ok(stored) };
    let bound = |comparison, key: &Key| {
        let value = keys.encoder.decode(key)?.remove(0);
        Ok::<_, Error>(if value.is_null(0) {
            Predicate::UNKNOWN
        } else {
            Predicate::Compare { column: keys.old[0], comparison, value }
        })
    };
    // A missing key sorts first and lies outside any bounds.
    let predicate = match bound(Comparison::AtLeast, least)? {
        Predicate::All(_) => None,
        low => Some(Predicate::All(vec![low, bound(Comparison::AtMost, most)?])),
    };
    if let Some(statistics) = old.statistics(group, keys.old[0])?.filter(|_| keys.old.len() == 1) {
        stored.highest =
            keys.encoder.encode(&[statistics.max]).ok().and_then(|all| all.iter().max().map(|key| key.data().into()));
    }
    let wanted: HashSet<&[u8]> = fresh.iter().map(AsRef::as_ref).collect();
    let columns = keys.old.iter().chain(&rows.old).copied().map(Column::Value).collect();
    let look = |part: Part| {
        let (mut found, mut highest) = (Vec::new(), None::<Key>);
        for batch in part.decode()? {
            let batch = batch?;
            let (key_columns, row_columns) = batch.columns().split_at(keys.old.len());
            let encoded = keys.encoder.encode(key_columns)?;
            highest = highest.max(encoded.iter().max().map(|key| key.data().into()));
            let hits: Vec<usize> =
                (0..batch.num_rows()).filter(|&at| wanted.contains(encoded.row(at).data())).collect();
            let whole =
                (!hits.is_empty() && !row_columns.is_empty()).then(|| rows.encoder.encode(row_columns)).transpose()?;
            found.extend(
                hits.into_iter().map(|at| {
                    (Key::from(encoded.row(at).data()), whole.as_ref().map(|it| Key::from(it.row(at).data())))
                }),
            );
        }
        Ok((found, highest))
    };
    drive_parts(
        context,
        "checking keys",
        old.scan(group, &Scan { predicate, ..Scan::new(context, columns) })?,
        look,
        |(found, highest)| {
            found.into_iter().for_each(|(key, row)| stored.rows.entry(key).or_default().extend(row));
            stored.highest = stored.highest.take().max(highest);
            Ok(())
        },
    )?;
    Ok(stored)
}

/// Drops the new rows that are stored already, and refuses one that is stored with other values.
fn skip(
    new: &Arc<dyn Source>,
    names: Vec<String>,
    keys: Pairing,
    rows: Pairing,
    stored: HashMap<Key, Vec<Key>>,
) -> Result<Arc<dyn Source>> {
    let columns = [&keys.new[..], &rows.new].concat();
    let evaluate = move |batch: &RecordBatch| {
        let (key_columns, row_columns) = batch.columns().split_at(keys.new.len());
        let (encoded, whole) = (keys.encoder.encode(key_columns)?, rows.encoder.encode(row_columns)?);
        let kept = encoded.iter().zip(&whole).map(|(key, row)| match stored.get(key.data()) {
            Some(rows) if !rows.iter().any(|stored| **stored == *row.data()) => {
                Err(other_values(&keys.encoder.describe(&names, key.data())))
            }
            found => Ok(Some(found.is_none())),
        });
        Ok(Arc::new(kept.collect::<Result<BooleanArray>>()?) as ArrayRef)
    };
    filter(
        new,
        Expression {
            columns,
            data_type: DataType::Boolean,
            predicate: Predicate::UNKNOWN,
            evaluate: Arc::new(evaluate),
        },
    )
}
