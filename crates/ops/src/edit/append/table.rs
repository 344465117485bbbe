//! Appending rows to a table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, new_null_array};
use arrow::datatypes::DataType;
use tabgrid_core::{Capabilities, Change, Context, Error, Group, Result, ResultExt, Source, Variable, join_path};
use tabgrid_engine::{Dataset, Fitted, Query, Step, Target, View, common_type, count_rows, recode, with_range_index};

use super::overlap::without_overlap;
use super::{AppendOptions, Appended};
use crate::edit::below::below;
use crate::edit::locked::Locked;
use crate::edit::reparse::reparsed;
use crate::edit::rewrite::Extended;

pub(super) const UNNAMED_INDEX: &str = "__index_level_";

pub(super) fn append(query: &Query, input: &Dataset, locked: &Locked<'_>, options: &AppendOptions) -> Result<Appended> {
    let (context, holds) = (locked.context, &locked.holds);
    let group = table_path(locked, options.group())?;
    let open = |settled: bool| {
        let source = if settled { locked.settled()?.source } else { locked.dataset.source.clone() };
        if holds.typed { with_room_for(&source, &group, input.tree()) } else { Ok(source) }
    };
    let old = open(false)?;
    let present = old.tree().group(&group).ok().filter(|table| !table.variables.is_empty());
    let mut pairs = input.tree().variables.iter().zip(present.iter().flat_map(|table| &table.variables));
    let same_dialect = input.format.is_some_and(|it| it.name == locked.format.name)
        && input.flavour == locked.dataset.flavour
        && !pairs.any(|(from, to)| from.is_spelled_unlike(to));
    let (new, skipped) = match present {
        Some(table) => {
            let new = conform(&reread(query, input, table, holds, context)?, table, holds, same_dialect, context)
                .in_file(&input.name)?;
            without_overlap(&new, &open, &group, options, context)?
        }
        None => (Fitted::new(&input.source, locked.format.name, holds, locked.target.lossy, context)?.source, 0),
    };
    let added = count_rows(new.as_ref(), "", &context.silent())?;
    if added > 0 {
        let row_bytes: u64 = new.tree().variables.iter().map(Variable::value_bytes).sum();
        // The writer joins parts this small by itself, without holding them first.
        let is_small = added * row_bytes < context.part_bytes().min(16 << 20) / 32;
        let one_group = (holds.row_groups && !is_small).then_some((context.memory / 4 / row_bytes.max(1)).max(1));
        let layout = Target { row_group_rows: locked.target.row_group_rows.or(one_group), ..locked.target.clone() };
        let placed = below(&new, &group)?;
        let feed =
            |sink: &dyn tabgrid_core::Sink| layout.feed(placed.as_ref(), sink, holds, same_dialect, context).map(drop);
        let rewritten = || extended(locked, &open(true)?, &group, &new);
        if present.is_some() && Arc::ptr_eq(&old, &locked.dataset.source) {
            locked.apply(&Change::AppendRows { group: group.clone() }, feed, rewritten)?;
        } else {
            locked.rewrite(rewritten()?)?;
        }
    }
    Ok(Appended { added, skipped, created: false })
}

/// The target with a column for its range index, and with the input's type for each column that has had no value
/// yet. It is `source` itself unless it has to be rewritten so.
fn with_room_for(source: &Arc<dyn Source>, group: &str, input: &Group) -> Result<Arc<dyn Source>> {
    let source = with_range_index(source);
    let first_type = |path: &str, column: &Variable| {
        let is_untyped = column.data_type == DataType::Null && path == join_path(group, &column.name);
        let given = is_untyped.then(|| input.find_variable(&column.name)).flatten()?;
        Some(given.data_type.clone()).filter(|it| *it != DataType::Null)
    };
    if source.tree().all_variables().iter().all(|(path, column)| first_type(path, column).is_none()) {
        return Ok(source);
    }
    View::map(&source, &mut |path, column| {
        let Some(data_type) = first_type(path, column) else { return Ok(Step::Keep) };
        column.retype(data_type.clone());
        Ok(Step::convert(move |values| Ok(new_null_array(&data_type, values.len()))))
    })
}

/// The group that is named, or else the only table.
fn table_path(locked: &Locked<'_>, named: &str) -> Result<String> {
    let tree = locked.tree();
    let tables: Vec<String> =
        tree.walk().into_iter().filter(|(_, group)| group.by_rows).map(|(path, _)| path).collect();
    match &tables[..] {
        [only] if only.is_empty() && root_name(locked) == Some(named) => Ok(String::new()),
        [only] if only.is_empty() && !named.is_empty() && root_name(locked).is_none() => {
            Err(Error::usage("it is one table, with no groups").help("drop `--into`"))
        }
        _ if !named.is_empty() => Ok(named.into()),
        [] => Ok(String::new()),
        [only] => Ok(only.clone()),
        _ => {
            Err(Error::usage("it has several tables").help(format!("choose one with `--into`: {}", tables.join(", "))))
        }
    }
}

/// A file of named tables gives its only one as the root, and that table's name as its flavour.
fn root_name<'a>(locked: &'a Locked<'_>) -> Option<&'a str> {
    let is_named = locked.holds.structure == tabgrid_core::Structure::Tables && locked.tree().by_rows;
    locked.dataset.flavour.iter().next().filter(|_| is_named).map(|(_, name)| name)
}

/// The whole table with the new rows after it, in types that hold both.
fn extended(locked: &Locked<'_>, old: &Arc<dyn Source>, group: &str, new: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let own_group = root_name(locked).filter(|_| !group.is_empty());
    let old = below(old, own_group.unwrap_or_default())?;
    let mut tree = old.tree().clone();
    let table = tree.make_group(group);
    if table.variables.is_empty() {
        *table = Group { name: table.name.clone(), ..new.tree().clone() };
    }
    for (column, added) in table.variables.iter_mut().zip(&new.tree().variables) {
        column.as_typed.take_if(|family| Some(*family) != added.as_typed);
        column.nullable |= added.nullable;
        column.data_type = common_type(&column.data_type, &added.data_type).unwrap_or(DataType::Utf8);
    }
    table.set_rows(None);
    let widen = |source: &Arc<dyn Source>, group: &str| {
        View::map(source, &mut |path, variable| {
            let wanted = source
                .tree()
                .locate(path)
                .filter(|(own, _)| *own == group)
                .map(|(_, at)| table.variables[at].data_type.clone());
            let Some(wanted) = wanted.filter(|wanted| *wanted != variable.data_type) else { return Ok(Step::Keep) };
            variable.retype(wanted.clone());
            Ok(Step::convert(move |values| tabgrid_core::values::cast_exact(values, &wanted)))
        })
    };
    let (old, new) = (widen(&old, group)?, widen(new, "")?);
    for (at, column) in table.variables.iter_mut().enumerate() {
        let keeps =
            |table: Result<&Group>| table.is_ok_and(|it| it.variables.get(at).is_none_or(|it| it.as_typed.is_some()));
        column.as_typed.take_if(|_| !keeps(old.tree().group(group)) || !keeps(Ok(new.tree())));
    }
    Ok(Arc::new(Extended { tree, old, group: group.into(), new }))
}

/// The input as a table. Text is parsed again as the target's types where a guess would have changed it.
pub(super) fn reread(
    query: &Query,
    input: &Dataset,
    table: &Group,
    holds: &Capabilities,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    let wanted = |name: &str| {
        let data_type = &table.find_variable(name)?.data_type;
        (holds.typed || data_type.is_string()).then(|| data_type.clone())
    };
    Ok(reparsed(query, input, &wanted, context)?.table(context)?.source)
}

/// The new rows with the columns of `table`, in its order and, where it records types, in its types.
pub(super) fn conform(
    new: &Arc<dyn Source>,
    table: &Group,
    holds: &Capabilities,
    same_dialect: bool,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    let own = new.tree();
    let names = |table: &Group| table.variables.iter().map(|it| it.name.clone()).collect::<Vec<_>>();
    let (wanted, given): (HashSet<String>, HashSet<String>) =
        (names(table).into_iter().collect(), names(own).into_iter().collect());
    // Rows that name their own fields need not have the same ones.
    if !holds.typed
        && same_dialect
        && new.has_records("")
        && (names(table) == names(own) || holds.types.has(tabgrid_core::Kind::Struct))
    {
        return Ok(new.clone());
    }
    if let Some(extra) = names(own).into_iter().find(|name| !wanted.contains(name) && !name.starts_with(UNNAMED_INDEX))
    {
        let near = tabgrid_core::nearest_name(&extra, wanted.difference(&given).map(String::as_str));
        let help = near.map_or_else(
            || format!("leave it out with `--drop {extra}`"),
            |near| format!("if it is `{near}`, pass `--rename {extra}={near}`"),
        );
        return Err(Error::refused("the target has no such column").in_variable(&extra).help(help));
    }
    let (mut columns, mut origins) = (Vec::new(), HashMap::new());
    for to in &table.variables {
        let (column, origin, step) = match (own.find_variable(&to.name), own.variables.first()) {
            (Some(from), _) if !holds.typed => (
                Variable { as_typed: from.as_typed.filter(|_| !from.is_spelled_unlike(to)), ..from.clone() },
                from,
                Step::Keep,
            ),
            (Some(from), _) => (to.clone(), from, checked(recode(from, to).in_variable(&to.name)?, to.nullable)),
            (None, Some(any)) if to.nullable => {
                context.note(format!("the new rows have no `{}`, so it is missing in them", to.name));
                let data_type = to.data_type.clone();
                (
                    Variable { as_typed: None, ..to.clone() },
                    any,
                    Step::convert(move |values| Ok(new_null_array(&data_type, values.len()))),
                )
            }
            _ => {
                return Err(
                    Error::refused("the new rows lack this column, and it cannot be null").in_variable(&to.name)
                );
            }
        };
        origins.insert(to.name.clone(), (origin.name.clone(), step));
        columns.push(column);
    }
    let conformed = View::over(
        new,
        "",
        Group { attributes: table.attributes.clone(), ..Group::table(columns, own.rows()) },
        origins,
    );
    if holds.typed {
        return Ok(conformed);
    }
    let bare = View::map_tree(
        &conformed,
        "",
        Group { attributes: Default::default(), ..conformed.tree().clone() },
        &mut |_, column| {
            column.attributes.clear();
            Ok(Step::Keep)
        },
    )?;
    Ok(Fitted::new(&bare, "the target", holds, false, context)?.source)
}

fn checked(step: Step, nullable: bool) -> Step {
    if nullable {
        return step;
    }
    step.then(Step::convert(|values| match values.logical_null_count() {
        0 => Ok(values.clone()),
        _ => Err(Error::refused("a value is missing, and the target's column cannot be null")),
    }))
}
