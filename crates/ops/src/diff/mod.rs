//! Compares two datasets: structure, attributes and values, whatever their formats.
//!
//! Only what both formats can record is compared, so a faithful conversion shows no difference. Chunks,
//! codecs, row groups and the order of variables are layout, and never count.

mod values;

use arrow::array::RecordBatch;
use indexmap::IndexMap;
use serde_json::{Value, json};
use tabgrid_core::values::type_name;
use tabgrid_core::{
    AttributeSupport, Attributes, Column, Context, Group, Region, Result, Scan, Source, Structure, Variable, join_path,
    pipeline,
};
use tabgrid_engine::{Dataset, Query, batches_in_order, cf, grow_block, read_block, with_settled_types};
pub use values::Tolerance;
use values::{Mismatch, compare};

/// One way in which two datasets differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// `structure`, `attribute` or `values`.
    pub kind: &'static str,
    /// The variable or group; empty for the root.
    pub path: String,
    pub message: String,
    /// For values: `count`, `index`, `a`, `b` and `max_abs_difference`.
    pub details: Value,
}

impl Difference {
    pub fn to_json(&self) -> Value {
        let mut entry = json!({"kind": self.kind, "path": self.path, "message": self.message});
        self.details.as_object().into_iter().flatten().for_each(|(key, value)| entry[key] = value.clone());
        entry
    }
}

/// The differences between two datasets; none if they are the same.
pub fn diff(a: &Query, b: &Query, tolerance: Tolerance, context: &Context) -> Result<Vec<Difference>> {
    with_settled_types(|settled| {
        let mut sides =
            [a.open_as(settled, context)?.with_links_followed()?, b.open_as(settled, context)?.with_links_followed()?];
        let tables = |side: &Dataset| side.tree().walk().iter().filter(|(_, group)| group.by_rows).count();
        if sides.iter().map(tables).max() == Some(1) {
            sides = [sides[0].table(context)?, sides[1].table(context)?];
        }
        let holds = sides.each_ref().map(|side| side.format.and_then(|format| format.writer).map(|(_, holds)| holds));
        let keeps_attributes = holds.iter().flatten().all(|it| it.attributes != AttributeSupport::None);
        let same_format = sides[0].format.map(|it| it.name) == sides[1].format.map(|it| it.name);
        let typed = holds.map(|holds| holds.is_none_or(|it| it.typed));
        let mut comparison = Comparison {
            nameless: holds.iter().flatten().any(|it| it.structure == Structure::Array),
            types: typed == [true; 2] && (same_format || keeps_attributes),
            attributes: keeps_attributes,
            sides: &sides,
            typed,
            tolerance,
            context,
            found: Vec::new(),
        };
        comparison.run()?;
        Ok(comparison.found)
    })
}

struct Comparison<'a> {
    sides: &'a [Dataset; 2],
    /// By side, whether its format records types.
    typed: [bool; 2],
    types: bool,
    attributes: bool,
    /// One side's format gives its only array no name.
    nameless: bool,
    tolerance: Tolerance,
    context: &'a Context,
    found: Vec<Difference>,
}

impl Comparison<'_> {
    fn report(&mut self, kind: &'static str, path: &str, message: String) {
        self.found.push(Difference { kind, path: path.into(), message, details: Value::Null });
    }

    fn unlike<T: PartialEq + std::fmt::Debug>(&mut self, path: &str, what: &str, [a, b]: [T; 2]) -> bool {
        if a != b {
            self.report("structure", path, format!("{what} {a:?} and {b:?}").replace('"', ""));
        }
        a != b
    }

    fn run(&mut self) -> Result<()> {
        let trees = self.sides.each_ref().map(Dataset::tree);
        let all = trees.map(Group::all_variables);
        if let ([(a, _)], [(b, _)], true) = (&all[0][..], &all[1][..], self.nameless && !trees[0].by_rows) {
            return self.grid([a, b]);
        }
        let groups = trees.map(|tree| tree.walk().into_iter().collect::<IndexMap<_, _>>());
        let variables = all.map(|all| all.into_iter().collect::<IndexMap<_, _>>());
        for side in [0, 1] {
            let own_groups = groups[side].keys().filter(|path| !groups[1 - side].contains_key(*path));
            let own_variables = variables[side].keys().filter(|path| !variables[1 - side].contains_key(*path));
            for path in own_groups.chain(own_variables) {
                self.report("structure", path, format!("only in {}", self.sides[side].name));
            }
        }
        for (path, group) in trees[0].walk() {
            let Some(&other) = groups[1].get(&path) else { continue };
            self.attributes(&path, [&group.attributes, &other.attributes]);
            if group.by_rows && other.by_rows {
                self.table(&path, [group, other])?;
            } else if !self.unlike(&path, "is a table:", [group.by_rows, other.by_rows]) {
                let shared = group.variables.iter().filter(|it| variables[1].contains_key(&join_path(&path, &it.name)));
                shared.map(|it| join_path(&path, &it.name)).try_for_each(|path| self.grid([&path, &path]))?;
            }
        }
        Ok(())
    }

    fn attributes(&mut self, path: &str, sides: [&Attributes; 2]) {
        let names = sides[0].keys().chain(sides[1].keys().filter(|name| !sides[0].contains_key(*name)));
        for name in names.filter(|name| self.attributes && !tabgrid_core::describes_types(name)).collect::<Vec<_>>() {
            let plain = |value: Value| match value {
                Value::Array(mut one) if one.len() == 1 => one.remove(0),
                other => other,
            };
            let message = match sides.map(|attributes| attributes.get(name).map(|value| plain(value.to_json()))) {
                [a, b] if a == b => continue,
                [Some(a), Some(b)] => format!("attribute `{name}` is {a} and {b}"),
                [a, _] => format!("attribute `{name}` is only in {}", self.sides[usize::from(a.is_none())].name),
            };
            self.report("attribute", path, message);
        }
    }

    fn describe(&mut self, path: &str, pair: [&Variable; 2]) {
        if self.types {
            self.unlike(path, "types", pair.map(|it| type_name(&it.data_type)));
        }
        self.attributes(path, pair.map(|it| &it.attributes));
    }

    fn values(&mut self, path: &str, mismatch: Mismatch, whole: &Region) {
        let Mismatch { count, first: Some((position, [a, b])), largest } = mismatch else { return };
        let index = whole.index_at(position);
        let by = largest.map(|gap| format!(", by at most {gap}")).unwrap_or_default();
        let message =
            format!("{count} of {} values differ{by}; the first, at {index:?}, is {a} and {b}", whole.cells());
        let details = json!({"count": count, "index": index, "a": a, "b": b, "max_abs_difference": largest});
        self.found.push(Difference { kind: "values", path: path.into(), message, details });
    }

    fn grid(&mut self, paths: [&String; 2]) -> Result<()> {
        let sources = self.sides.each_ref().map(|side| side.source.clone());
        let stored = [self.sides[0].tree().variable(paths[0])?, self.sides[1].tree().variable(paths[1])?];
        self.describe(paths[0], stored);
        if self.unlike(paths[0], "shapes", stored.map(Variable::shape)) {
            return Ok(());
        }
        if stored.iter().flat_map(|it| &it.dimensions).all(|it| !it.anonymous) {
            self.unlike(
                paths[0],
                "dimensions",
                stored.map(|it| it.dimensions.iter().map(|it| &it.name).collect::<Vec<_>>()),
            );
        }
        let encodings = stored.map(cf::Encoding::of);
        // Where a side has no attributes, its values can only be meant as the other's stored ones.
        let is_described = self.attributes || stored[0].data_type != stored[1].data_type;
        let decodes = is_described
            && (!encodings[0].same_scale(&encodings[1]) || self.tolerance.absolute + self.tolerance.relative > 0.0);
        let masks = is_described && encodings[0].fills != encodings[1].fills;
        let blocks = stored.map(|it| read_block(it, self.context));
        let block: Vec<u64> = blocks[0].iter().zip(&blocks[1]).map(|(a, b)| *a.max(b)).collect();
        let block = if block.iter().product::<u64>() * stored[0].value_bytes() > self.context.part_bytes() {
            grow_block(&blocks[0], &stored[0].shape(), self.context.part_bytes() / stored[0].value_bytes())
        } else {
            block
        };
        let (whole, mut mismatch) = (stored[0].region(), Mismatch::default());
        let work = |tile: Region| {
            let read = |side: usize| {
                let values = sources[side].read(paths[side], &tile)?;
                match (decodes, masks) {
                    (true, _) => encodings[side].decode(&values),
                    (_, true) => encodings[side].mask(&values),
                    _ => Ok(values),
                }
            };
            compare([&read(0)?, &read(1)?], self.typed, self.tolerance, |at| {
                whole.position_of(&tile.index_at(at as u64))
            })
            .map(|it| (tile.cells(), it))
        };
        self.context.pass("comparing", Some(whole.cells() * stored[0].value_bytes()), || {
            pipeline::run(self.context, whole.tiles(&block).map(Ok), work, |(cells, part)| {
                self.context.advance(cells * stored[0].value_bytes());
                mismatch.merge(part);
                Ok(())
            })
        })?;
        self.values(paths[0], mismatch, &whole);
        Ok(())
    }

    fn table(&mut self, path: &str, tables: [&Group; 2]) -> Result<()> {
        let shared: Vec<[usize; 2]> = tables[0]
            .variables
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some([at, tables[1].locate(&it.name)?.1]))
            .collect();
        let names: Vec<String> = shared.iter().map(|[at, _]| join_path(path, &tables[0].variables[*at].name)).collect();
        for (name, [a, b]) in names.iter().zip(&shared) {
            self.describe(name, [&tables[0].variables[*a], &tables[1].variables[*b]]);
        }
        let halved = Context { memory: self.context.memory / 2, ..self.context.clone() };
        let batches = |side: usize| {
            let source: &dyn Source = self.sides[side].source.as_ref();
            batches_in_order(
                &halved,
                source
                    .scan(path, &Scan::new(&halved, shared.iter().map(|pair| Column::Value(pair[side])).collect()))?,
            )
        };
        let (mut streams, mut held, mut rows) = ([batches(0)?, batches(1)?], [None::<RecordBatch>, None], [0u64; 2]);
        let (mut mismatches, mut compared) = (vec![Mismatch::default(); shared.len()], 0);
        self.context.pass("comparing", None, || {
            loop {
                for side in [0, 1] {
                    while held[side].as_ref().is_none_or(|batch| batch.num_rows() == 0) {
                        held[side] = streams[side].next().transpose()?;
                        let Some(batch) = &held[side] else { break };
                        rows[side] += batch.num_rows() as u64;
                        self.context.advance(tabgrid_core::values::batch_bytes(batch));
                    }
                }
                match held.each_mut().map(Option::take) {
                    [None, None] => return Ok::<_, tabgrid_core::Error>(()),
                    [Some(a), Some(b)] => {
                        let length = a.num_rows().min(b.num_rows());
                        for ((mismatch, a), b) in mismatches.iter_mut().zip(a.columns()).zip(b.columns()) {
                            mismatch.merge(compare(
                                [&a.slice(0, length), &b.slice(0, length)],
                                self.typed,
                                self.tolerance,
                                |at| compared + at as u64,
                            )?);
                        }
                        compared += length as u64;
                        held = [a, b].map(|batch| Some(batch.slice(length, batch.num_rows() - length)));
                    }
                    _ => {}
                }
            }
        })?;
        self.unlike(path, "rows:", rows);
        names
            .iter()
            .zip(mismatches)
            .for_each(|(name, mismatch)| self.values(name, mismatch, &Region::rows(0..compared)));
        Ok(())
    }
}
