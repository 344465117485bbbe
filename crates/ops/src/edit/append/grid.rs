//! Appending records to a grid, along one dimension.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tabgrid_core::{
    Change, Context, Dimension, Error, Group, Growth, Kind, Region, Result, ResultExt, Source, Structure, Variable,
    join_path,
};
use tabgrid_engine::{
    Axis, Dataset, Fitted, Placement, Step, View, as_records, by_regions, cf, copy_regions, read_all, read_region,
    recode, window,
};

use super::keys::{Encoder, already_there, note_backwards, other_values};
use super::{AppendOptions, Appended, Overlap};
use crate::edit::locked::Locked;
use crate::edit::rewrite::{Patched, grown};

/// The name that the dimension of the new records has here, whatever it is called in the input.
const RECORDS: &str = "/records";

/// A variable of the target that grows, and the axis along which it does.
struct Growing<'a> {
    path: String,
    variable: &'a Variable,
    axis: usize,
}

impl Growing<'_> {
    fn length(&self) -> u64 {
        self.variable.dimensions[self.axis].extent()
    }
}

pub(super) fn append(
    input: &Dataset,
    dimension: Option<&str>,
    locked: &Locked<'_>,
    options: &AppendOptions,
) -> Result<Appended> {
    let context = locked.context;
    let given = in_targets_form(input, locked, options.group()).in_file(&input.name)?;
    let partners = partners(given.tree(), locked.tree(), options.group())?;
    let growing = growing(locked.tree(), options.group(), dimension, &partners)?;
    check_the_rest(given.as_ref(), locked, &partners, &growing)?;
    let mut new = conform(
        &given,
        &partners,
        &growing,
        locked.holds.typed || locked.format.read_options.iter().any(|(key, _)| *key == "dtype"),
    )?;
    let offered = count(new.tree());
    if options.on_overlap != Overlap::Allow {
        new = without_overlap(&new, locked, &growing, options)?;
    }
    let added = count(new.tree());
    let at_end = |it: &Growing<'_>| {
        (0..it.variable.dimensions.len()).map(|axis| if axis == it.axis { it.length() } else { 0 }).collect()
    };
    let placements: Vec<_> =
        growing.iter().map(|it| Placement { from: it.path.clone(), to: it.path.clone(), offset: at_end(it) }).collect();
    let longer = |it: &Growing<'_>| Growth {
        path: it.path.clone(),
        shape: it.variable.region().with(it.axis, 0..it.length() + added).shape(),
    };
    let variables: Vec<Growth> = growing.iter().map(longer).collect();
    let rewritten = || {
        let (tree, old) = (grown(locked.tree(), &variables)?, locked.dataset.source.clone());
        Ok(Arc::new(Patched { tree, old, new: new.clone(), placements: placements.clone() }) as Arc<dyn Source>)
    };
    if added > 0 {
        locked.apply(
            &Change::Write { variables: variables.clone() },
            |sink| copy_regions(new.as_ref(), sink, &placements, context),
            rewritten,
        )?;
    }
    Ok(Appended { added, skipped: offered - added, created: false })
}

fn count(new: &Group) -> u64 {
    new.all_variables().first().and_then(|(_, it)| Some(it.dimensions[it.axis(RECORDS)?].extent())).unwrap_or(0)
}

/// The input read by regions, with a table made into one array where the target is one.
fn in_targets_form(input: &Dataset, locked: &Locked<'_>, group: &str) -> Result<Arc<dyn Source>> {
    let (targets, several) = (locked.tree().group(group)?.all_variables(), input.tree().all_variables().len() > 1);
    let of_records =
        matches!(&targets[..], [(_, only)] if Kind::of(&only.data_type, only.stored.as_ref()) == Kind::Struct);
    let is_columns = input.tree().row_dimension().is_some()
        && !input.tree().variables.iter().any(|it| matches!(it.data_type, DataType::Struct(_)) && !several);
    if of_records && is_columns {
        return as_records(&by_regions(&input.source, locked.context)?);
    }
    if locked.holds.structure == Structure::Array && several {
        let holds = tabgrid_core::Capabilities { types: locked.holds.types.without(&[Kind::Struct]), ..locked.holds };
        return Ok(Fitted::new(&input.source, locked.format.name, &holds, locked.target.lossy, locked.context)?.source);
    }
    by_regions(&input.source, locked.context)
}

/// By the target's path, the input's: the same one, or any where each has one variable.
fn partners(input: &Group, target: &Group, group: &str) -> Result<HashMap<String, String>> {
    let (given, present) = (input.all_variables(), target.group(group)?.all_variables());
    if let ([(from, _)], [(to, _)]) = (&given[..], &present[..]) {
        return Ok([(join_path(group, to), from.clone())].into());
    }
    let each = given.into_iter().map(|(path, variable)| {
        let own = Some(join_path(group, &path)).filter(|own| target.find_variable(own).is_some());
        let found = own.or_else(|| target.coordinate(group, &variable.name).filter(|_| variable.is_coordinate()));
        let help = format!("leave it out with `--drop {path}`, or put it there with `tabgrid add`");
        Ok((
            found.ok_or_else(|| Error::refused("the target has no such variable").in_variable(&path).help(help))?,
            path,
        ))
    });
    each.collect()
}

/// The target's variables along the dimension: the one named, or else the only unlimited one, or else the first.
fn growing<'a>(
    target: &'a Group,
    group: &str,
    named: Option<&str>,
    partners: &HashMap<String, String>,
) -> Result<Vec<Growing<'a>>> {
    let all = target.all_variables();
    let paired = || all.iter().filter(|(path, _)| partners.contains_key(path));
    let mut used: Vec<&Dimension> = Vec::new();
    paired()
        .flat_map(|(_, variable)| &variable.dimensions)
        .for_each(|it| used.extend((!used.contains(&it)).then_some(it)));
    let unlimited: Vec<_> = used.iter().copied().filter(|it| it.unlimited).collect();
    let mut firsts = paired().filter(|(_, it)| !it.is_coordinate()).filter_map(|(_, it)| it.dimensions.first());
    let leading = firsts.next().filter(|first| firsts.all(|other| other == *first));
    let chosen = match (named, &unlimited[..]) {
        (Some(name), _) => {
            let labelled = || {
                target
                    .find_variable(&join_path(group, name))
                    .filter(|it| it.dimensions.len() == 1)
                    .map(|it| &it.dimensions[0])
            };
            used.iter()
                .copied()
                .find(|it| it.name == name)
                .or_else(labelled)
                .ok_or_else(|| Error::unknown("dimension", name, used.iter().map(|it| it.name.as_str())))?
        }
        (None, [only]) => only,
        (None, _) => leading.filter(|it| it.anonymous || used.len() == 1).ok_or_else(|| {
            let names: Vec<&str> = used.iter().map(|it| it.name.as_str()).collect();
            Error::usage("it has no one unlimited dimension to append along")
                .help(format!("choose with `--dim`: {}", names.join(", ")))
        })?,
    };
    let scope = |path: &str| {
        let own = target.locate(path).map_or("", |(group, _)| group).to_owned();
        let mut outwards = std::iter::successors(Some(own), |path| {
            (!path.is_empty()).then(|| tabgrid_core::split_path(path).0.to_owned())
        });
        outwards.find(|path| target.group(path).is_ok_and(|it| it.dimensions.iter().any(|it| it.name == chosen.name)))
    };
    let scopes: Vec<_> =
        paired().filter(|(_, it)| it.axis(&chosen.name).is_some()).map(|(path, _)| scope(path)).collect();
    let mut growing = Vec::new();
    for (path, variable) in
        all.iter().filter(|(path, it)| it.axis(&chosen.name).is_some() && scopes.contains(&scope(path)))
    {
        match (partners.contains_key(path), variable.axis(&chosen.name)) {
            (true, Some(axis)) => growing.push(Growing { path: path.clone(), variable, axis }),
            // Arrays that only happen to be as long are not tied together.
            _ if chosen.anonymous && !variable.dimensions.iter().any(|it| it.unlimited) => {}
            _ => {
                let cause = format!("it lies along `{}` in the target, and the new records lack it", chosen.name);
                return Err(Error::refused(cause)
                    .in_variable(path)
                    .help("give every variable its new records in one append"));
            }
        }
    }
    Ok(growing)
}

/// Variables that do not grow must be the same in the input as in the target.
fn check_the_rest(
    given: &dyn Source,
    locked: &Locked<'_>,
    partners: &HashMap<String, String>,
    growing: &[Growing<'_>],
) -> Result<()> {
    for (to, present) in locked.tree().all_variables() {
        let Some(from) = partners.get(&to).filter(|_| !growing.iter().any(|it| it.path == to)) else { continue };
        let offered = given.tree().variable(from)?;
        let values = || recode(offered, present)?.apply(&read_all(given, from, locked.context)?);
        if offered.cells() != present.cells()
            || *values().in_variable(&to)? != *read_all(locked.dataset.source.as_ref(), &to, locked.context)?
        {
            return Err(Error::refused("it has other values in the input than in the target, and does not grow")
                .in_variable(&to)
                .help("only records on the same grid can be appended; a reversed coordinate is turned with `--slice NAME=::-1`"));
        }
    }
    Ok(())
}

/// The new records under the target's paths, with its dimensions and, if it is `typed`, its encodings.
fn conform(
    given: &Arc<dyn Source>,
    partners: &HashMap<String, String>,
    growing: &[Growing<'_>],
    typed: bool,
) -> Result<Arc<dyn Source>> {
    let rank = |it: &Growing<'_>| it.variable.dimensions.len() - usize::from(is_spelled(given.tree(), partners, it));
    let lacks_axis = |path: &str| {
        let it = growing.iter().find(|it| partners[&it.path] == path)?;
        (given.tree().find_variable(path)?.dimensions.len() + 1 == rank(it)).then_some(it.axis)
    };
    let given = with_new_axis(given, &lacks_axis, RECORDS)?;
    let (mut tree, mut origins, mut records) = (Group::default(), HashMap::new(), None);
    for it in growing {
        let (from, to) = (given.tree().variable(&partners[&it.path])?, it.variable);
        let agrees = |(axis, (own, wanted)): (usize, (&Dimension, &Dimension))| {
            let misplaced = !own.anonymous && to.axis(&own.name).is_some_and(|_| wanted.name != own.name);
            !misplaced && (axis == it.axis || own.size == wanted.size)
        };
        let length = from.dimensions.get(it.axis).map(Dimension::extent);
        if from.dimensions.len() != rank(it)
            || !from.dimensions.iter().zip(&to.dimensions).enumerate().all(agrees)
            || *records.get_or_insert(length) != length
        {
            let outline = |variable: &Variable| {
                variable
                    .dimensions
                    .iter()
                    .map(|it| format!("{}={}", it.name, it.extent()))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            return Err(Error::refused(format!(
                "the new records have the shape ({}), and the target ({})",
                outline(from),
                outline(to)
            ))
            .in_variable(&it.path));
        }
        let mut variable = if typed { to.clone() } else { Variable { name: to.name.clone(), ..from.clone() } };
        variable.dimensions.clone_from(&to.dimensions);
        variable.dimensions[it.axis] = Dimension::new(RECORDS, length.unwrap_or(0));
        variable.layout = from.layout.clone();
        variable.layout.chunks.take_if(|chunks| chunks.len() != to.dimensions.len());
        origins.insert(
            it.path.clone(),
            (partners[&it.path].clone(), if typed { recode(from, to).in_variable(&it.path)? } else { Step::Keep }),
        );
        tree.make_group(it.path.strip_suffix(&to.name).unwrap_or_default()).variables.push(variable);
    }
    Ok(View::over(&given, "", tree, origins))
}

/// Whether the input's text goes into an array of characters, which has one dimension more.
fn is_spelled(given: &Group, partners: &HashMap<String, String>, growing: &Growing<'_>) -> bool {
    let is_characters = |variable: &Variable| variable.stored == Some(tabgrid_core::StoredType::Char);
    is_characters(growing.variable)
        && given.find_variable(&partners[&growing.path]).is_some_and(|it| !is_characters(it))
}

struct WithNewAxis {
    tree: Group,
    inner: Arc<dyn Source>,
    axes: HashMap<String, usize>,
}

/// `source` with an unlimited dimension of one entry at the position that `axis_of` gives for a path.
pub(super) fn with_new_axis(
    source: &Arc<dyn Source>,
    axis_of: &dyn Fn(&str) -> Option<usize>,
    name: &str,
) -> Result<Arc<dyn Source>> {
    let all = source.tree().all_variables().into_iter();
    let axes: HashMap<String, usize> = all.filter_map(|(path, _)| axis_of(&path).map(|axis| (path, axis))).collect();
    if axes.is_empty() {
        return Ok(source.clone());
    }
    let mut tree = source.tree().clone();
    for (path, &axis) in &axes {
        let Some(variable) = tree.variable_mut(path) else { continue };
        variable.dimensions.insert(axis, Dimension { unlimited: true, ..Dimension::new(name, 1) });
        variable.layout.chunks.iter_mut().chain(&mut variable.layout.shards).for_each(|shape| shape.insert(axis, 1));
    }
    tree.declare_dimensions();
    Ok(Arc::new(WithNewAxis { tree, inner: source.clone(), axes }))
}

impl Source for WithNewAxis {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let own = region.iter().enumerate().filter(|(axis, _)| self.axes.get(path) != Some(axis));
        self.inner.read(path, &own.map(|(_, range)| range.clone()).collect())
    }
}

/// The new records whose keys the target lacks.
fn without_overlap(
    new: &Arc<dyn Source>,
    locked: &Locked<'_>,
    growing: &[Growing<'_>],
    options: &AppendOptions,
) -> Result<Arc<dyn Source>> {
    let (old, context) = (locked.dataset.source.as_ref(), locked.context);
    let labels = || growing.iter().filter(|it| it.variable.dimensions.len() == 1);
    let named = |name: &String| {
        labels()
            .find(|it| it.path == join_path(options.group(), name))
            .ok_or_else(|| Error::unknown("key", name, labels().map(|it| it.path.as_str())))
    };
    let mut keys = options.key.iter().map(named).collect::<Result<Vec<_>>>()?;
    if keys.is_empty() {
        keys.extend(labels().find(|it| it.variable.is_coordinate()));
    }
    if keys.is_empty() {
        return Ok(new.clone());
    }
    let read =
        |source: &dyn Source| keys.iter().map(|key| read_all(source, &key.path, context)).collect::<Result<Vec<_>>>();
    let (encoder, offered) = (Encoder::new(keys.iter().map(|key| &key.variable.data_type))?, read(new.as_ref())?);
    let (stored, fresh) = (encoder.encode(&read(old)?)?, encoder.encode(&offered)?);
    let describe = |record: usize| {
        let each = keys.iter().zip(&offered).map(|(key, values)| {
            let (encoding, value) = (cf::Encoding::of(key.variable), values.slice(record, 1));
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
