//! From a query to a chart: which variables, which kind, and one pass over their values.

mod bins;
mod field;
mod histogram;
mod line;
mod map;

use tabgrid_core::values::to_text;
use tabgrid_core::{Context, Dimension, Error, Result, ResultExt, Source, Variable, split_path};
use tabgrid_engine::{Dataset, Query, cf, read_all};

use self::field::Field;
use crate::chart::Marks;
use crate::scale::{Scale, Unit};
use crate::{Chart, PlotKind, PlotOptions};

/// The horizontal scale, the vertical one, and what is drawn between them.
type Reduced = (Scale, Scale, Marks);

pub(crate) fn chart(query: &Query, options: &PlotOptions, context: &Context) -> Result<Chart> {
    let mut query = query.decoding();
    let asked = query.vars.clone();
    let wants_line = matches!(options.kind, None | Some(PlotKind::Line));
    let x = options.x.clone().or_else(|| wants_line.then(|| time_column(&query, context)).flatten());
    query.vars.extend(x.iter().filter(|x| !asked.is_empty() && !asked.contains(x)).cloned());
    let renamed = |name: &String| query.rename.iter().find(|(old, _)| old == name).map_or(name, |(_, new)| new).clone();
    let (names, x) = (asked.iter().map(renamed).collect::<Vec<_>>(), x.as_ref().map(renamed));
    query.run(context, |dataset| of_dataset(dataset, &names, x.as_deref(), options, context).in_file(&dataset.name))
}

/// A table's first column of times, unless that is to be plotted itself.
fn time_column(query: &Query, context: &Context) -> Option<String> {
    let whole =
        Query { vars: Vec::new(), rename: Vec::new(), ..query.clone() }.open_as(false, &context.silent()).ok()?;
    let is_time =
        |name: &&String| Field::new(whole.source.as_ref(), name).is_ok_and(|it| matches!(it.unit(), Unit::Time(_)));
    let names = whole.tree().variables.iter().filter(|_| whole.tree().by_rows).map(|column| &column.name);
    names.filter(is_time).find(|name| query.vars.len() != 1 || query.vars[0] != **name).cloned()
}

fn of_dataset(
    dataset: &Dataset,
    names: &[String],
    x: Option<&str>,
    options: &PlotOptions,
    context: &Context,
) -> Result<Chart> {
    let source = dataset.source.as_ref();
    let fields = fields(source, names, x)?;
    let (main, axes) = (&fields[0], long_axes(fields[0].variable));
    let kind = options.kind.unwrap_or(match axes.len() {
        0 | 1 => PlotKind::Line,
        2 => PlotKind::Map,
        _ => PlotKind::Histogram,
    });
    let dimensions = axes.iter().map(|&axis| main.variable.dimensions[axis].name.as_str()).collect::<Vec<_>>();
    let cut = |keep: usize| {
        let cuts = dimensions.iter().take(dimensions.len().saturating_sub(keep)).map(|name| format!("{name}=0"));
        format!("`--slice {}`", cuts.collect::<Vec<_>>().join(","))
    };
    let wrong = |cause: &str| {
        Error::usage(format!("it varies along ({}), and {cause}", dimensions.join(", "))).in_variable(&main.path)
    };
    let (x, y, marks) = match (kind, &axes[..]) {
        (PlotKind::Line, [] | [_]) => line::of(source, &fields, x, context)?,
        (PlotKind::Line, _) => {
            return Err(wrong("a line has one dimension").help(format!("cut it down, as with {}", cut(1))));
        }
        _ if fields.len() > 1 => {
            return Err(Error::usage(format!("a {} shows one variable", kind.name())).help("name one with `--vars`"));
        }
        _ if options.x.is_some() => {
            return Err(Error::usage(format!("`--x` is for lines, and this is a {}", kind.name())));
        }
        (PlotKind::Map, &[rows, columns]) => map::of(source, main, [rows, columns], options.size, context)?,
        (PlotKind::Map, [] | [_]) => {
            return Err(wrong("a map has two dimensions").help("make a grid of a table with `--dims`"));
        }
        (PlotKind::Map, _) => {
            return Err(wrong("a map has two dimensions").help(format!("cut it down, as with {}", cut(2))));
        }
        (PlotKind::Histogram, _) => histogram::of(source, main, context)?,
    };
    if options.kind.is_none() && kind == PlotKind::Histogram {
        context.note(format!(
            "`{}` has {} dimensions, so this is its histogram; {} gives a map",
            main.path,
            axes.len(),
            cut(2)
        ));
    }
    let title = fields.iter().map(Field::title).collect::<Vec<_>>().join(", ");
    Ok(Chart { title, subtitle: subtitle(dataset, main, context)?, x, y, marks, size: options.size })
}

/// The named variables, or else the only one that does not just describe others.
fn fields<'a>(source: &'a dyn Source, names: &[String], x: Option<&str>) -> Result<Vec<Field<'a>>> {
    let all = source.tree().all_variables();
    let others = names.iter().filter(|name| names.len() == 1 || Some(name.as_str()) != x);
    if !names.is_empty() {
        // Selecting a variable by its path may have moved it to the root.
        let path = |name: &'_ String| {
            let moved = all.iter().find(|(_, it)| it.name == split_path(name).1).map(|(path, _)| path);
            moved.filter(|_| source.tree().find_variable(name).is_none()).unwrap_or(name).clone()
        };
        let fields = others.map(|name| Field::new(source, &path(name))).collect::<Result<Vec<_>>>()?;
        if !fields.is_empty() {
            return Ok(fields);
        }
    }
    let described: Vec<String> = all.iter().flat_map(|(_, variable)| cf::references(variable)).collect();
    let data = all
        .iter()
        .filter(|(path, it)| !it.is_coordinate() && !described.contains(&it.name) && Some(path.as_str()) != x);
    let fields: Vec<Field<'a>> = data.filter_map(|(path, _)| Field::new(source, path).ok()).collect();
    let names = fields.iter().take(20).map(|field| field.path.as_str()).collect::<Vec<_>>().join(", ");
    match fields.len() {
        0 => Err(Error::usage("it has no numbers to plot")),
        1 => Ok(fields),
        count => {
            Err(Error::usage(format!("it has {count} variables to plot"))
                .help(format!("choose with `--vars`: {names}")))
        }
    }
}

/// The axes along which the variable has other than one value.
fn long_axes(variable: &Variable) -> Vec<usize> {
    (0..variable.dimensions.len()).filter(|&axis| variable.dimensions[axis].size != Some(1)).collect()
}

/// The numbers or times that label one dimension of `field`.
fn coordinate<'a>(source: &'a dyn Source, field: &Field<'_>, dimension: &Dimension) -> Option<Field<'a>> {
    let path = source.tree().coordinate(source.tree().locate(&field.path)?.0, &dimension.name)?;
    Field::new(source, &path)
        .ok()
        .filter(|it| it.path != field.path && it.variable.dimensions[0].size == dimension.size)
}

fn subtitle(dataset: &Dataset, main: &Field<'_>, context: &Context) -> Result<String> {
    let (tree, described) = (dataset.tree(), cf::references(main.variable));
    let is_point =
        |it: &Variable| it.cells() == 1 && (described.contains(&it.name) || main.variable.axis(&it.name).is_some());
    let mut parts = vec![dataset.name.clone()];
    for (path, variable) in tree.all_variables().into_iter().filter(|(_, it)| is_point(it)) {
        if Field::new(dataset.source.as_ref(), &path).is_ok()
            && main.variable.text_attribute("grid_mapping") != Some(&variable.name)
        {
            let value = read_all(dataset.decoded()?.source.as_ref(), &path, context)?;
            parts.push(format!("{} = {}", variable.name, to_text(&value, 0)));
        }
    }
    Ok(parts.join(" · "))
}
