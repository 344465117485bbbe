//! Holding a grid's new records against the keys that it already has.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use tabgrid_core::{Context, Error, Result, Source, Variable, join_path};
use tabgrid_engine::{Axis, cf, read_all, read_region, window};

use super::grid::{Growing, RECORDS};
use super::keys::{Encoder, already_there, note_backwards, other_values};
use super::{AppendOptions, Overlap};
use crate::edit::locked::Locked;

/// A one-dimensional variable that grows, or one member of such a compound.
struct Key<'a> {
    path: &'a str,
    member: Option<usize>,
    variable: Variable,
}

impl Key<'_> {
    fn read(&self, source: &dyn Source, context: &Context) -> Result<ArrayRef> {
        let values = read_all(source, self.path, context)?;
        Ok(self.member.map_or_else(|| values.clone(), |at| values.as_struct().column(at).clone()))
    }
}

/// The keys that are named, or else the coordinate, if there is one.
fn keys<'a>(growing: &'a [Growing<'_>], options: &AppendOptions) -> Result<Vec<Key<'a>>> {
    let labels = || growing.iter().filter(|it| it.variable.dimensions.len() == 1);
    let whole = |it: &'a Growing<'_>| Key { path: &it.path, member: None, variable: it.variable.clone() };
    let member = |it: &'a Growing<'_>, name: &str| {
        let DataType::Struct(members) = &it.variable.data_type else { return None };
        let (at, field) = members.find(name)?;
        Some(Key { path: &it.path, member: Some(at), variable: Variable::column(name, field.data_type().clone()) })
    };
    if options.key.is_empty() {
        return Ok(labels().find(|it| it.variable.is_coordinate()).map(whole).into_iter().collect());
    }
    let named = |name: &String| {
        let own = labels().find(|it| it.path == join_path(options.group(), name)).map(whole);
        own.or_else(|| labels().find_map(|it| member(it, name)))
            .ok_or_else(|| Error::unknown("key", name, labels().map(|it| it.path.as_str())))
    };
    options.key.iter().map(named).collect()
}

/// The new records whose keys the target lacks.
pub(super) fn without_overlap(
    new: &Arc<dyn Source>,
    locked: &Locked<'_>,
    growing: &[Growing<'_>],
    options: &AppendOptions,
) -> Result<Arc<dyn Source>> {
    let (old, context) = (locked.dataset.source.as_ref(), locked.context);
    let keys = keys(growing, options)?;
    if keys.is_empty() {
        return Ok(new.clone());
    }
    let read = |source: &dyn Source| keys.iter().map(|key| key.read(source, context)).collect::<Result<Vec<_>>>();
    let (encoder, offered) = (Encoder::new(keys.iter().map(|key| &key.variable.data_type))?, read(new.as_ref())?);
    let (stored, fresh) = (encoder.encode(&read(old)?)?, encoder.encode(&offered)?);
    let describe = |record: usize| {
        let each = keys.iter().zip(&offered).map(|(key, values)| {
            let (encoding, value) = (cf::Encoding::of(&key.variable), values.slice(record, 1));
            let real = encoding
                .decode(&value)
                .and_then(|real| encoding.clock.map_or(Ok(real.clone()), |clock| clock.texts(&real)));
            format!("{} = {}", key.variable.name, tabgrid_core::values::to_text(&real.unwrap_or(value), 0))
        });
        each.collect::<Vec<_>>().join(", ")
    };
    let mut places: HashMap<&[u8], Vec<u64>> = fresh.iter().map(|key| (key.data(), Vec::new())).collect();
    stored
        .iter()
        .zip(0..)
        .for_each(|(key, at)| places.get_mut(key.data()).into_iter().for_each(|places| places.push(at)));
    let mut kept = Vec::new();
    for (record, key) in fresh.iter().enumerate() {
        match &places[key.data()][..] {
            [] => kept.push(record as u64),
            _ if options.on_overlap == Overlap::Error => return Err(already_there(&describe(record))),
            places if is_stored(new.as_ref(), record as u64, old, places, growing, context)? => {}
            _ => return Err(other_values(&describe(record))),
        }
    }
    let falls = stored.num_rows() > 1 && stored.row(0) > stored.row(1);
    let mut latest = stored.iter().next_back();
    let turns = |record: &&u64| {
        latest
            .replace(fresh.row(**record as usize))
            .is_some_and(|before| (before > fresh.row(**record as usize)) != falls)
    };
    if let Some(&record) = kept.iter().find(turns) {
        note_backwards(&describe(record as usize), context);
    }
    window(new, &|dimension| {
        Ok(if dimension.name == RECORDS { Axis::of(kept.clone()) } else { Axis::all(dimension.extent()) })
    })
}

/// Whether the new `record` equals one of the target's at these `places`, in every variable.
fn is_stored(
    new: &dyn Source,
    record: u64,
    old: &dyn Source,
    places: &[u64],
    growing: &[Growing<'_>],
    context: &Context,
) -> Result<bool> {
    let values = |source: &dyn Source, it: &Growing<'_>, at: u64| {
        read_region(source, &it.path, &it.variable.region().with(it.axis, at..at + 1), context)
    };
    let equal_at = |place: u64| {
        growing
            .iter()
            .try_fold(true, |same, it| Ok::<_, Error>(same && *values(new, it, record)? == *values(old, it, place)?))
    };
    places.iter().try_fold(false, |found, &place| Ok(found || equal_at(place)?))
}
