//! The data sets that the SD interface lists: a Vgroup for the file, holding one for each data set and dimension.

use tabgrid_core::{Attributes, Dimension, Error, Result, ResultExt, StoredType, Variable, limits};

use crate::array::Array;
use crate::elements::{Elements, Fields, Key};
use crate::number::{self, NUMBER_TYPE};
use crate::old_catalog;
use crate::vset::{VDATA, VGROUP, Vdata, Vgroup};

pub const DIMENSIONS: u16 = 701;
pub const VALUES: u16 = 702;

#[derive(Default)]
pub struct Catalog {
    pub attributes: Attributes,
    pub sets: Vec<(Variable, Array)>,
}

pub fn read(elements: &Elements) -> Result<Catalog> {
    for reference in elements.references(VGROUP) {
        let file = Vgroup::read(elements, reference)?;
        if file.class == "CDF0.0" {
            let mut sets = Vec::new();
            for member in file.references(VGROUP) {
                let group = Vgroup::read(elements, member)?;
                if group.class == "Var0.0" {
                    sets.extend(data_set(elements, &group).in_variable(&group.name)?);
                }
            }
            return Ok(Catalog { attributes: attributes(elements, &file)?.0, sets });
        }
    }
    old_catalog::read(elements)
}

/// A Vgroup's attributes, and whether it is marked as a data set rather than a dimension's scale.
fn attributes(elements: &Elements, group: &Vgroup) -> Result<(Attributes, bool)> {
    let (mut attributes, mut is_data_set) = (Attributes::new(), false);
    for reference in group.references(VDATA) {
        let table = Vdata::read(elements, reference)?;
        is_data_set |= table.class == "SDSVar";
        if table.class == "Attr0.0" {
            attributes.insert(table.name.clone(), table.attribute(elements)?);
        }
    }
    Ok((attributes, is_data_set))
}

pub fn member(members: &[Key], tag: u16) -> Option<Key> {
    members.iter().copied().find(|member| member.0 == tag)
}

/// The shape in a dimension record, and the rest of it: the number types of the values and of each scale.
pub fn shape(elements: &Elements, members: &[Key]) -> Result<(Vec<u64>, Fields)> {
    let mut fields = elements.fields(member(members, DIMENSIONS).ok_or_else(|| Error::damaged("it has no shape"))?)?;
    let shape = (0..fields.short()?).map(|_| fields.long()).collect::<Result<Vec<_>>>()?;
    limits::check_shape(&shape)?;
    Ok((shape, fields))
}

fn data_set(elements: &Elements, group: &Vgroup) -> Result<Option<(Variable, Array)>> {
    let number_type = member(&group.members, NUMBER_TYPE).ok_or_else(|| Error::damaged("it has no type"))?;
    let stored: StoredType = number::of_element(elements, number_type)?;
    let named =
        group.references(VGROUP).map(|reference| Vgroup::read(elements, reference)).collect::<Result<Vec<_>>>()?;
    let (sizes, _) = shape(elements, &group.members)?;
    if named.len() != sizes.len() {
        return Err(Error::damaged(format!("it has {} dimensions and names {}", sizes.len(), named.len())));
    }
    let dimension = |(named, size): (Vgroup, u64)| Dimension {
        unlimited: named.class == "UDim0.0",
        ..Dimension::new(named.name, size)
    };
    let mut variable = Variable::of_stored(&group.name, stored, named.into_iter().zip(sizes).map(dimension).collect());
    let is_data_set;
    (variable.attributes, is_data_set) = attributes(elements, group)?;
    let array = Array::open(elements, member(&group.members, VALUES), &mut variable)?;
    // A dimension with attributes and no scale still has a data set, which holds nothing.
    let is_placeholder = variable.is_coordinate() && !is_data_set && matches!(array, Array::Unwritten);
    Ok((!is_placeholder).then_some((variable, array)))
}
