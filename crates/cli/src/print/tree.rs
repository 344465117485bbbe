//! `info` for a person.

use console::{style, truncate_str};
use tabgrid::core::{Attributes, LinkTarget, size_text};
use tabgrid::{Dataset, Group, Result, Variable};

use super::{Table, counted, lines, safe, terminal_width};

/// An attribute longer than this is cut even in a pipe; `attr get` gives all of it.
const LONGEST_ATTRIBUTE: usize = 400;

pub(crate) fn tree(dataset: &Dataset) -> Result<()> {
    let tree = dataset.tree();
    let mut facts: Vec<String> = dataset.format.iter().map(|format| format.name.to_owned()).collect();
    facts.extend((dataset.files.len() > 1).then(|| counted(dataset.files.len() as u64, "file")));
    let on_disk: Option<u64> =
        dataset.files.iter().map(|file| Some(std::fs::metadata(file).ok().filter(|it| it.is_file())?.len())).sum();
    facts.extend(
        on_disk.or_else(|| tree.all_variables().iter().map(|(_, it)| it.layout.stored_bytes).sum()).map(size_text),
    );
    let mut out = vec![format!("{}  {}", style(safe(&dataset.name)).bold(), facts.join(", "))];
    for (path, own) in tree.walk() {
        if !path.is_empty() {
            out.push(format!("\n{}", style(format!("group /{}", safe(&path))).bold().cyan()));
        }
        group(own, &mut out);
    }
    lines(out)
}

fn heading(text: &str) -> String {
    format!("  {}", style(text).cyan())
}

fn group(group: &Group, out: &mut Vec<String>) {
    if group.by_rows {
        let rows = group.rows().map_or_else(|| "rows not counted".into(), |rows| counted(rows, "row"));
        let row_groups = (!group.row_groups.is_empty())
            .then(|| format!(" in {}", counted(group.row_groups.len() as u64, "row group")));
        out.push(format!(
            "{} {}, {rows}{}",
            heading("table:"),
            counted(group.variables.len() as u64, "column"),
            row_groups.unwrap_or_default()
        ));
    } else if group.dimensions.iter().any(|dimension| !dimension.anonymous) {
        let named = group.dimensions.iter().filter(|dimension| !dimension.anonymous);
        let sizes = named.map(|it| {
            format!("{} = {}{}", safe(&it.name), it.extent(), if it.unlimited { " (unlimited)" } else { "" })
        });
        out.push(format!("{} {}", heading("dimensions:"), sizes.collect::<Vec<_>>().join(", ")));
    }
    if !group.by_rows && !group.variables.is_empty() {
        out.push(heading("variables:"));
    }
    let mut table = Table::default();
    group.variables.iter().for_each(|variable| table.push(summary(variable, group.by_rows)));
    for (line, variable) in table.lines("    ").into_iter().zip(&group.variables) {
        out.push(line);
        attributes(&variable.attributes, "        ", out);
    }
    for link in &group.links {
        let target = match &link.target {
            LinkTarget::Soft(path) | LinkTarget::Hard(path) => path.clone(),
            LinkTarget::External { file, path } => format!("{file}:{path}"),
        };
        out.push(format!("{} {} -> {}", heading("link:"), safe(&link.name), safe(&target)));
    }
    if !group.attributes.is_empty() {
        out.push(heading("attributes:"));
        attributes(&group.attributes, "    ", out);
    }
}

fn summary(variable: &Variable, is_column: bool) -> Vec<String> {
    let layout = &variable.layout;
    let blocks = |word: &str, shape: &Option<Vec<u64>>| {
        shape.as_ref().map(|it| format!("{word} {}", it.iter().map(u64::to_string).collect::<Vec<_>>().join("x")))
    };
    let axes =
        variable.dimensions.iter().map(|it| if it.anonymous { it.extent().to_string() } else { it.name.clone() });
    let codecs = (!layout.codecs.is_empty())
        .then(|| layout.codecs.iter().map(ToString::to_string).collect::<Vec<_>>().join("+"));
    let storage = [
        blocks("chunks", &layout.chunks),
        blocks("shards", &layout.shards),
        codecs,
        layout.stored_bytes.map(size_text),
    ];
    let shape = (!is_column).then(|| format!("({})", axes.collect::<Vec<_>>().join(", ")));
    [
        Some(variable.name.clone()),
        Some(tabgrid::dtype(variable)),
        shape,
        Some(storage.into_iter().flatten().collect::<Vec<_>>().join(", ")),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn attributes(attributes: &Attributes, indent: &str, out: &mut Vec<String>) {
    let width = terminal_width().unwrap_or(LONGEST_ATTRIBUTE);
    for (name, value) in attributes {
        let line = format!("{indent}{} = {}", safe(name), safe(&value.to_json().to_string()));
        out.push(style(truncate_str(&line, width, "…")).dim().to_string());
    }
}
