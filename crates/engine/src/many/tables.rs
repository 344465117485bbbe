//! Tables one after another, with columns matched by name and hive keys as further columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, UInt64Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, SchemaRef};
use indexmap::{IndexMap, IndexSet};
use tabgrid_core::values::{cast_exact, concat, plain_type, type_name};
use tabgrid_core::{
    Batches, Column, Error, Group, Part, Parts, Result, ResultExt, Scan, Source, Statistics, Variable, batch_of,
};

use super::types::common_type;
use super::{Member, Members};

struct Tables {
    tree: Group,
    shared: Arc<Shared>,
}

struct Shared {
    members: Members,
    /// By column: for a hive key, its value in each member that does not store the column itself.
    keys: Vec<Option<ArrayRef>>,
    names: Vec<String>,
}

/// The members, which are tables at their roots, as one table.
pub(crate) fn join_tables(mut members: Members) -> Result<Arc<dyn Source>> {
    let mut columns = unite_columns(&members.list)?;
    for position in 0..members.list.len() {
        let own = members.list[position].tree.variables.iter().filter(|column| column.as_typed.is_some());
        let differing = own
            .filter(|column| column.data_type != columns[&column.name].data_type && column.data_type != DataType::Null);
        let types: Vec<_> =
            differing.map(|column| (column.name.clone(), columns[&column.name].data_type.clone())).collect();
        if !types.is_empty() {
            members.retype(position, types)?;
        }
    }
    let mut keys = vec![None; columns.len()];
    let key_names: IndexSet<&String> =
        members.list.iter().flat_map(|member| &member.keys).map(|(name, _)| name).collect();
    for name in key_names {
        let texts = members.list.iter().map(|member| member.keys.iter().find(|(key, _)| key == name)?.1.as_deref());
        let values = tabgrid_infer::typed_column(&texts.collect::<Vec<_>>())?;
        // Some writers keep the key inside the files as well; that copy has the better type.
        if !columns.contains_key(name) {
            columns.insert(name.clone(), Variable::column(name, values.data_type().clone()));
            keys.push(Some(values));
        } else if let Some((at, _, column)) = columns.get_full(name)
            && members.list.iter().any(|member| member.tree.find_variable(name).is_none())
        {
            keys[at] = Some(cast_exact(&values, &column.data_type).in_variable(name)?);
        }
    }
    let names = columns.keys().cloned().collect();
    let mut tree =
        Group::table(columns.into_values().collect(), members.list.iter().map(|member| member.tree.rows()).sum());
    tree.attributes = members.list[0].tree.attributes.clone();
    if members.list.iter().all(|member| !member.tree.row_groups.is_empty() || member.tree.rows() == Some(0)) {
        tree.row_groups = members.list.iter().flat_map(|member| member.tree.row_groups.clone()).collect();
    }
    Ok(Arc::new(Tables { tree, shared: Arc::new(Shared { members, keys, names }) }))
}

fn unite_columns(members: &[Member]) -> Result<IndexMap<String, Variable>> {
    let mut columns: IndexMap<String, (Variable, usize)> = IndexMap::new();
    for member in members {
        for column in &member.tree.variables {
            let (united, seen) = columns.entry(column.name.clone()).or_insert_with(|| (column.clone(), 0));
            if let [Some(here), Some(before)] = [column, &*united].map(|it| it.text_attribute("units"))
                && here.trim() != before.trim()
            {
                let cause = format!("its `units` is `{here}` here and `{before}` in the files before");
                return Err(Error::refused(cause).in_variable(&column.name).in_file(&member.name));
            }
            let family = united.as_typed.filter(|family| column.as_typed == Some(family));
            let as_text = (united.as_typed.is_some() && column.as_typed.is_some()).then_some(DataType::Utf8);
            let common = common_type(&united.data_type, &column.data_type).or(as_text).ok_or_else(|| {
                let (here, before) = (type_name(&column.data_type), type_name(&united.data_type));
                Error::refused(format!("it is {here} here and {before} in the files before"))
                    .in_variable(&column.name)
                    .in_file(&member.name)
                    .help(format!("give all of them one type with `--types {}=TYPE`", column.name))
            })?;
            united.retype(common);
            united.stored.take_if(|stored| Some(&*stored) != column.stored.as_ref());
            (united.as_typed, united.nullable) = (family, united.nullable || column.nullable);
            united.layout.stored_bytes = united
                .layout
                .stored_bytes
                .zip(column.layout.stored_bytes)
                .map(|(a, b)| if *seen == 0 { a } else { a + b });
            *seen += 1;
        }
    }
    let finish =
        |(column, seen): (Variable, usize)| Variable { nullable: column.nullable || seen < members.len(), ..column };
    Ok(columns.into_iter().map(|(name, entry)| (name, finish(entry))).collect())
}

impl Shared {
    /// For each joined column, its position in one member.
    fn positions(&self, member: usize) -> Vec<Option<usize>> {
        let own = self.members.list[member].tree.variables.iter().enumerate();
        let own: HashMap<&str, usize> = own.map(|(at, column)| (column.name.as_str(), at)).collect();
        self.names.iter().map(|name| own.get(name.as_str()).copied()).collect()
    }

    fn scan_member(self: &Arc<Self>, member: usize, scan: &Scan, schema: &SchemaRef) -> Result<Parts> {
        let positions = self.positions(member);
        let present = |column: &Column| column.position().is_none_or(|at| positions[at].is_some());
        let inner = Scan {
            columns: scan
                .columns
                .iter()
                .filter(|it| present(it))
                .map(|it| it.moved(|at| positions[at].unwrap_or(0)))
                .collect(),
            predicate: scan.predicate.as_ref().map(|predicate| predicate.moved(&|at| positions[at])),
            ..scan.clone()
        };
        let source = self.members.source(member)?;
        let parts = source.scan("", &inner)?;
        if inner.schema(source.tree()) == *schema {
            return Ok(parts);
        }
        let constant = |(column, field): (&Column, &Arc<arrow::datatypes::Field>)| {
            let key = column.position().and_then(|at| self.keys[at].as_ref());
            (!present(column))
                .then(|| key.map_or_else(|| new_null_array(field.data_type(), 1), |key| key.slice(member, 1)))
        };
        let constants: Arc<[Option<ArrayRef>]> = scan.columns.iter().zip(schema.fields()).map(constant).collect();
        let (shared, schema) = (self.clone(), schema.clone());
        Ok(Box::new(parts.map(move |part| {
            let (shared, schema, constants) = (shared.clone(), schema.clone(), constants.clone());
            Ok(part?.map(move |batch| widen(&batch, &schema, &constants).in_file(&shared.members.list[member].name)))
        })))
    }
}

/// A member's batch in the joined schema. Where a column is a constant, the batch lacks it.
fn widen(batch: &RecordBatch, schema: &SchemaRef, constants: &[Option<ArrayRef>]) -> Result<RecordBatch> {
    let mut next = 0;
    let columns = constants.iter().zip(schema.fields()).map(|(constant, field)| match constant {
        Some(value) => Ok(take(value, &UInt32Array::from(vec![0; batch.num_rows()]), None)?),
        None => {
            next += 1;
            cast_exact(batch.column(next - 1), field.data_type()).in_variable(field.name())
        }
    });
    batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

/// The parts, or the one error that stood in their way.
fn or_failure<T: Send + 'static>(
    items: Result<Box<dyn Iterator<Item = Result<T>> + Send>>,
) -> Box<dyn Iterator<Item = Result<T>> + Send> {
    items.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

impl Source for Tables {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        /// A packed file seldom grows more than this when it is decoded.
        const EXPANSION: u64 = 8;
        let list = &self.shared.members.list;
        let is_stored =
            |column: usize| list.iter().any(|it| it.tree.find_variable(&self.shared.names[column]).is_some());
        let constants = |column: usize| {
            Ok(self.shared.keys[column].clone().filter(|_| !is_stored(column)).map(Statistics::of_constants))
        };
        let wanted = scan
            .predicate
            .as_ref()
            .map_or_else(|| Ok(vec![true; list.len()]), |it| it.may_match(list.len(), &constants))?;
        let weight = |member: &Member| member.file_bytes.or(member.tree.rows()).unwrap_or(1);
        let total: u64 =
            list.iter().zip(&wanted).filter(|(_, wanted)| **wanted).map(|(member, _)| weight(member)).sum();
        let row_bytes: u64 =
            scan.columns.iter().map(|it| it.position().map_or(64, |at| self.tree.variables[at].value_bytes())).sum();
        let (shared, request) = (self.shared.clone(), Arc::new((scan.clone(), scan.schema(&self.tree))));
        let (numbered, mut next_group) = (!self.tree.row_groups.is_empty(), 0);
        Ok(Box::new(wanted.into_iter().enumerate().flat_map(move |(position, wanted)| -> Parts {
            let member = &shared.members.list[position];
            let (first_group, share) = (next_group, weight(member) as f64 / total.max(1) as f64);
            next_group += member.tree.row_groups.len();
            let (rows, groups) = (member.tree.rows(), member.tree.row_groups.len());
            let bytes = rows
                .map(|rows| rows * row_bytes)
                .max(member.file_bytes.map(|size| size * if rows.is_some() { 1 } else { EXPANSION }));
            let (shared, request) = (shared.clone(), request.clone());
            let small = bytes.filter(|&bytes| groups <= 1 && bytes <= request.0.part_bytes.min(4 << 20));
            let parts = move || shared.scan_member(position, &request.0, &request.1);
            match small {
                _ if !wanted => Box::new(std::iter::empty()),
                // Opening a small file costs as much as decoding it, so that too is left to the workers.
                Some(bytes) => {
                    let decode = move || {
                        Ok(Box::new(parts()?.flat_map(|part| or_failure(part.and_then(Part::decode)))) as Batches)
                    };
                    let mut part = Part::new(bytes, decode);
                    (part.rows, part.share, part.row_group) =
                        (rows, share, (numbered && groups == 1).then_some(first_group));
                    Box::new(std::iter::once(Ok(part)))
                }
                None => Box::new(or_failure(parts()).map(move |part| {
                    let mut part = part?;
                    part.share *= share;
                    part.row_group = part.row_group.filter(|_| numbered).map(|at| first_group + at);
                    Ok(part)
                })),
            }
        })))
    }

    fn statistics(&self, _group: &str, column: usize) -> Result<Option<Statistics>> {
        let data_type = plain_type(&self.tree.variables[column].data_type);
        let mut each = Vec::new();
        for (position, member) in self.shared.members.list.iter().enumerate() {
            let rows: UInt64Array = member.tree.row_groups.iter().map(|group| group.rows).collect();
            let constant = |value: ArrayRef| {
                let nulls = if value.is_null(0) { rows.clone() } else { rows.unary(|_| 0) };
                let repeated = take(&value, &UInt32Array::from(vec![0; rows.len()]), None)?;
                Ok::<_, Error>(Statistics { nulls, ..Statistics::of_constants(repeated) })
            };
            each.push(match (member.tree.position(&self.shared.names[column]), &self.shared.keys[column]) {
                (Ok(own), _) => match self.shared.members.source(position)?.statistics("", own)? {
                    Some(statistics) => statistics,
                    None => Statistics::of_constants(new_null_array(data_type, rows.len())),
                },
                (_, Some(key)) => constant(key.slice(position, 1))?,
                (_, None) => constant(new_null_array(data_type, 1))?,
            });
        }
        let joined = |pick: &dyn Fn(&Statistics) -> Result<ArrayRef>| {
            concat(&each.iter().map(pick).collect::<Result<Vec<_>>>()?)
        };
        let flags = |pick: fn(&Statistics) -> &BooleanArray| {
            joined(&|it| Ok(Arc::new(pick(it).clone()))).map(|all| all.as_boolean().clone())
        };
        let counts = |pick: fn(&Statistics) -> &UInt64Array| {
            joined(&|it| Ok(Arc::new(pick(it).clone()))).map(|all| all.as_primitive().clone())
        };
        Ok(Some(Statistics {
            min: joined(&|it| cast_exact(&it.min, data_type))?,
            max: joined(&|it| cast_exact(&it.max, data_type))?,
            min_exact: flags(|it| &it.min_exact)?,
            max_exact: flags(|it| &it.max_exact)?,
            nulls: counts(|it| &it.nulls)?,
            nans: counts(|it| &it.nans)?,
        }))
    }

    fn has_records(&self, _group: &str) -> bool {
        let list = &self.shared.members.list;
        let spells_alike = |member: &Member| {
            member.tree.variables.iter().zip(&list[0].tree.variables).all(|(own, first)| !own.is_spelled_unlike(first))
        };
        self.shared.keys.iter().all(Option::is_none)
            && list.iter().all(spells_alike)
            && list.iter().all(|it| it.records.is_some() && it.records == list[0].records)
    }
}
