//! Appending records to a grid, along one dimension.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use tabgrid_core::{
    Dimension, Error, Group, Growth, Kind, Registration, Result, ResultExt, Source, Structure, Variable, join_path,
};
use tabgrid_engine::{Dataset, Fitted, Placement, Query, Step, View, as_records, by_regions, cf, read_all, recode};

use super::new_axis::with_new_axis;
use super::records::without_overlap;
use super::{AppendOptions, Appended, Overlap};
use crate::edit::locked::Locked;
use crate::edit::reparse::{is_told_its_type, reparsed, type_in_grid};

/// The name that the dimension of the new records has here, whatever it is called in the input.
pub(super) const RECORDS: &str = "/records";

/// A variable of the target that grows, and the axis along which it does.
pub(super) struct Growing<'a> {
    pub path: String,
    pub variable: &'a Variable,
    pub axis: usize,
}

impl Growing<'_> {
    fn length(&self) -> u64 {
        self.variable.dimensions[self.axis].extent()
    }
}

pub(super) fn append(query: &Query, input: &Dataset, locked: &Locked<'_>, options: &AppendOptions) -> Result<Appended> {
    let context = locked.context;
    let is_array = |format: &Registration| format.writer.is_some_and(|(_, holds)| holds.structure == Structure::Array);
    let nameless = is_array(locked.format) || input.format.is_none_or(is_array);
    let typed = locked.holds.typed || is_told_its_type(locked.format);
    let restored = tabgrid_engine::restore(&locked.dataset.source)?;
    let wanted = |name: &str| {
        let group = restored.tree().group(options.group()).ok().filter(|_| typed)?;
        match &group.variables[..] {
            [Variable { data_type: DataType::Struct(members), .. }] => Some(members.find(name)?.1.data_type().clone()),
            [only] if nameless => type_in_grid(group, &only.name),
            _ => type_in_grid(group, name),
        }
    };
    let input = reparsed(query, input, &wanted, context)?;
    let given = in_targets_form(&input, locked, options.group()).in_file(&input.name)?;
    let partners = partners(given.tree(), locked.tree(), options.group(), nameless)?;
    let growing = growing(locked.tree(), options.group(), query.dim.as_deref(), &partners)?;
    let given = with_text_to_respell(&given, &partners, &growing)?;
    check_the_rest(given.as_ref(), locked, &partners, &growing)?;
    let mut new = conform(&given, locked.tree(), &partners, &growing, typed)?;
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
    if added > 0 {
        locked.write_regions(&variables, &new, &placements)?;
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

/// By the target's path, the input's: the same one. Where each has one variable, and those are records or one
/// side is `nameless`, any will do.
fn partners(input: &Group, target: &Group, group: &str, nameless: bool) -> Result<HashMap<String, String>> {
    let (given, present) = (input.all_variables(), target.group(group)?.all_variables());
    if let ([(from, offered)], [(to, only)]) = (&given[..], &present[..])
        && (nameless || offered.name == only.name || matches!(only.data_type, DataType::Struct(_)))
    {
        return Ok([(join_path(group, to), from.clone())].into());
    }
    let each = given.into_iter().map(|(path, variable)| {
        let own = Some(join_path(group, &path)).filter(|own| target.find_variable(own).is_some());
        let found = own.or_else(|| target.coordinate(group, &variable.name).filter(|_| variable.is_coordinate()));
        let help = format!(
            "match a name with `--rename {path}=NAME`, leave it out with `--drop`, or put it there with `tabgrid add`"
        );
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
    let scope = |path: &str| target.scope_of(path, &chosen.name).map(str::to_owned);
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

/// The input with text in place of characters that are padded to another length than the target's.
fn with_text_to_respell(
    given: &Arc<dyn Source>,
    partners: &HashMap<String, String>,
    growing: &[Growing<'_>],
) -> Result<Arc<dyn Source>> {
    let length = |variable: &Variable| {
        variable.shape().pop().filter(|_| variable.stored == Some(tabgrid_core::StoredType::Char))
    };
    let spelled = growing.iter().filter(|it| it.axis + 1 < it.variable.dimensions.len());
    let lengths: HashMap<&str, u64> =
        spelled.filter_map(|it| Some((partners[&it.path].as_str(), length(it.variable)?))).collect();
    View::map(given, &mut |path, variable| match length(variable).zip(lengths.get(path)) {
        Some((own, &wanted)) if own != wanted && own > 0 => Ok(cf::join_characters(variable)),
        _ => Ok(Step::Keep),
    })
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
    target: &Group,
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
        let origin = &partners[&it.path];
        let recoded = || recode(&cf::inheriting(from, origin, given.tree()), &cf::inheriting(to, &it.path, target));
        origins.insert(
            it.path.clone(),
            (origin.clone(), if typed { recoded().in_variable(&it.path)? } else { Step::Keep }),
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
