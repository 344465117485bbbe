//! A table as one array of records or as a matrix, and an array of records as columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, type_name};
use tabgrid_core::{Dimension, Error, Group, Region, Result, ResultExt, Source, StoredType, Variable, join_path};

use crate::{Step, View, common_type};

const ARRAY_NAME: &str = "data";

/// If the only data variable is a compound, its members as variables.
pub(super) fn members_as_columns(source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let all = source.tree().all_variables();
    let data: Vec<_> = all.iter().filter(|(_, variable)| !variable.is_coordinate()).collect();
    let [(path, compound)] = &data[..] else { return Ok(source.clone()) };
    let (DataType::Struct(fields), Some((group_path, position))) = (&compound.data_type, source.tree().locate(path))
    else {
        return Ok(source.clone());
    };
    let mut origins: HashMap<_, _> = all.iter().map(|(path, _)| (path.clone(), (path.clone(), Step::Keep))).collect();
    let mut members = Vec::new();
    for (at, field) in fields.iter().enumerate() {
        let stored = if let Some(StoredType::Compound { members, .. }) = &compound.stored {
            Some(members[at].stored.clone())
        } else {
            None
        };
        let member = Variable::new(field.name(), field.data_type().clone(), compound.dimensions.clone());
        members.push(Variable {
            nullable: true,
            stored,
            layout: tabgrid_core::Layout { fill: None, ..compound.layout.clone() },
            ..member
        });
        let step = Step::convert(move |records| {
            let column = records.as_struct().column(at);
            let Some(nulls) = records.nulls() else { return Ok(column.clone()) };
            Ok(make_array(
                column.to_data().into_builder().nulls(NullBuffer::union(Some(nulls), column.nulls())).build()?,
            ))
        });
        origins.insert(join_path(group_path, field.name()), (path.clone(), step));
    }
    let mut tree = source.tree().clone();
    let group = tree.make_group(group_path);
    group.variables.splice(position..=position, members);
    group.attributes.extend(compound.attributes.clone());
    Ok(View::over(source, "", tree, origins))
}

struct Combined {
    inner: Arc<dyn Source>,
    tree: Group,
}

/// The root's variables, which share their dimensions and are read by regions, as the members of one compound.
pub fn as_records(source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let columns = &source.tree().variables;
    let members =
        columns.iter().map(|column| Ok((column.name.clone(), column.stored_type().in_variable(&column.name)?)));
    let stored = StoredType::packed(members.collect::<Result<Vec<_>>>()?);
    Ok(combine(source, Variable::of_stored(ARRAY_NAME, stored, columns[0].dimensions.clone())))
}

/// The columns of the root table, which is read by regions, side by side in one type.
pub fn as_matrix(source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let columns = &source.tree().variables;
    let data_type = columns.iter().try_fold(DataType::Null, |so_far, column| {
        common_type(&so_far, &column.data_type).ok_or_else(|| {
            Error::refused(format!(
                "this format holds one type, and {} does not go with {}",
                type_name(&column.data_type),
                type_name(&so_far)
            ))
            .in_variable(&column.name)
            .help("choose columns of one kind with `--vars`")
        })
    })?;
    let dimensions = [columns[0].dimensions.clone(), vec![Dimension::anonymous(columns.len() as u64)]].concat();
    Ok(combine(source, Variable::new(ARRAY_NAME, data_type, dimensions)))
}

fn combine(source: &Arc<dyn Source>, mut array: Variable) -> Arc<dyn Source> {
    array.layout.codecs.clone_from(&source.tree().variables[0].layout.codecs);
    Arc::new(Combined { inner: source.clone(), tree: Group::of_variables(vec![array]) })
}

impl Source for Combined {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, _path: &str, region: &Region) -> Result<ArrayRef> {
        let (array, columns) = (&self.tree.variables[0], &self.inner.tree().variables);
        let rows: Region = region[..columns[0].dimensions.len()].iter().cloned().collect();
        let read = |column: &Variable, to: &DataType| {
            cast_exact(&self.inner.read(&column.name, &rows)?, to).in_variable(&column.name)
        };
        if let (DataType::Struct(fields), None) = (&array.data_type, region.get(rows.len())) {
            let members = columns.iter().zip(fields).map(|(column, field)| read(column, field.data_type()));
            return Ok(Arc::new(StructArray::try_new(fields.clone(), members.collect::<Result<_>>()?, None)?));
        }
        let chosen = &columns[region[rows.len()].start as usize..region[rows.len()].end as usize];
        let values = chosen.iter().map(|column| read(column, &array.data_type)).collect::<Result<Vec<_>>>()?;
        let order: Vec<_> =
            (0..rows.cells() as usize).flat_map(|row| (0..values.len()).map(move |column| (column, row))).collect();
        Ok(interleave(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &order)?)
    }
}
