//! The formats, codecs and layouts worth trying, and what their capabilities say against them.

use tabgrid_core::{Capabilities, Group, Registration, formats};

use super::access::{Access, Probe};
use super::sample::Sample;

/// The row groups tried where few rows are read at a time.
const SMALL_ROW_GROUP_BYTES: u64 = 2 << 20;
/// A format that fewer languages and tools read ties its user to them.
const FEWEST_READERS: usize = 3;

/// One way to write the dataset.
#[derive(Clone)]
pub(super) struct Recipe {
    pub format: &'static Registration,
    pub holds: Capabilities,
    pub compression: Option<&'static str>,
    /// For the main array; `None` keeps the input's.
    pub chunks: Option<Vec<u64>>,
    pub row_group_rows: Option<u64>,
    pub losses: Vec<String>,
    pub caveats: Vec<String>,
}

/// Every recipe, the most promising first in case time runs out.
pub(super) fn all(tree: &Group, sample: &Sample, probe: &Probe) -> Vec<Recipe> {
    let own_chunks = probe.main.as_ref().and_then(|(_, main)| main.layout.chunks.clone());
    let chunks = probe.chunks().filter(|chunks| match &own_chunks {
        Some(own) => own != chunks,
        None => !matches!(probe.access, None | Some(Access::Columns)),
    });
    let small_groups = sample.rows_in(SMALL_ROW_GROUP_BYTES).filter(|_| probe.access == Some(Access::Rows));
    let mut recipes = Vec::new();
    for (format, holds) in formats().iter().filter_map(|format| Some((*format, format.writer?.1))) {
        let losses = losses(&holds, probe);
        let mut codecs: Vec<_> = holds.usual_codecs.iter().map(|codec| Some(*codec)).collect();
        if losses.is_empty() || codecs.is_empty() {
            codecs.extend(holds.codecs.iter().filter(|it| !holds.usual_codecs.contains(it)).map(|codec| Some(*codec)));
            if !codecs.contains(&Some("none")) {
                codecs.push((!holds.codecs.is_empty()).then_some("none"));
            }
        }
        for (preference, compression) in codecs.into_iter().enumerate() {
            let caveats = caveats(&holds, compression, tree);
            let plain = Recipe {
                format,
                holds,
                compression,
                chunks: None,
                row_group_rows: None,
                losses: losses.clone(),
                caveats,
            };
            if holds.chunked && chunks.is_some() {
                recipes.push((preference, Recipe { chunks: chunks.clone(), ..plain.clone() }));
            }
            if holds.row_groups && small_groups.is_some() {
                recipes.push((preference, Recipe { row_group_rows: small_groups, ..plain.clone() }));
            }
            recipes.push((preference, plain));
        }
    }
    recipes.sort_by_key(|(preference, it)| (!it.losses.is_empty(), !it.caveats.is_empty(), *preference));
    recipes.into_iter().map(|(_, recipe)| recipe).collect()
}

/// What is lost that fitting does not itself report.
fn losses(holds: &Capabilities, probe: &Probe) -> Vec<String> {
    let has_names = probe.main.iter().flat_map(|(_, main)| &main.dimensions).any(|it| !it.anonymous);
    let flattens = probe.main.is_some() && holds.holds_only_tables();
    let all = [
        (flattens, "the grid becomes a table"),
        (has_names && !flattens && !holds.named_dimensions, "dimensions lose their names"),
        (!holds.typed, "types are not recorded"),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, loss)| loss.into()).collect()
}

fn caveats(holds: &Capabilities, compression: Option<&str>, tree: &Group) -> Vec<String> {
    let has_tables = tree.walk().iter().any(|(_, group)| group.by_rows);
    let unusual = compression.filter(|codec| *codec != "none" && !holds.usual_codecs.contains(codec));
    let all = [
        (has_tables && !holds.keeps_tables()).then(|| "other tools see arrays, not a table".into()),
        unusual.map(|codec| format!("not all of its readers have {codec}")),
        (1..FEWEST_READERS)
            .contains(&holds.read_by.len())
            .then(|| format!("read only by {}", holds.read_by.join(" and "))),
    ];
    all.into_iter().flatten().collect()
}
