//! The data sets of the older DFSD interface: a list of elements each, with fixed tags in place of attributes.

use std::sync::Arc;

use tabgrid_core::{Attribute, ByteOrder, Dimension, Result, ResultExt, StoredType, Variable, bytes_to_text};

use crate::array::Array;
use crate::catalog::{self, Catalog, VALUES, member};
use crate::elements::{Elements, Fields, Key};
use crate::number;

/// The tag of a data set's list, and the one that the earliest files have instead.
const LISTS: [u16; 2] = [720, 700];
const SCALES: u16 = 703;
/// Each holds one text for the values, then one for each dimension.
const TEXTS: [(u16, &str); 4] = [(704, "long_name"), (705, "units"), (706, "format"), (708, "cordsys")];
const RANGE: u16 = 707;
const CALIBRATION: u16 = 731;
const FILL: u16 = 732;

pub fn read(elements: &Elements) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    let Some(tag) = LISTS.into_iter().find(|tag| elements.references(*tag).next().is_some()) else {
        return Ok(catalog);
    };
    let mut dimensions = 0..;
    for reference in elements.references(tag) {
        let mut list = elements.fields((tag, reference))?;
        let members = (0..list.0.len() / 4).map(|_| list.key()).collect::<Result<Vec<_>>>()?;
        let name = format!("Data-Set-{reference}");
        catalog.sets.extend(data_set(elements, &name, &members, &mut dimensions).in_variable(&name)?);
    }
    Ok(catalog)
}

/// The data set and its scales, under the names that the HDF4 library gives them.
fn data_set(
    elements: &Elements,
    name: &str,
    members: &[Key],
    numbers: &mut dyn Iterator<Item = u32>,
) -> Result<Vec<(Variable, Array)>> {
    let part = |tag| member(members, tag).map_or(Ok(Fields(Default::default())), |key| elements.fields(key));
    let (shape, mut types) = catalog::shape(elements, members)?;
    let stored = number::of_element(elements, types.key()?)?;
    let dimensions = shape.iter().zip(numbers).map(|(size, number)| Dimension::new(format!("fakeDim{number}"), *size));
    let mut variable = Variable::of_stored(name, stored.clone(), dimensions.collect());
    let (double, width) = (StoredType::Float { bytes: 8, order: ByteOrder::Big }, stored.size().unwrap_or(1));
    let numbers: [(u16, &StoredType, usize, &[&str]); 3] = [
        (RANGE, &stored, width, &["valid_max", "valid_min"]),
        (CALIBRATION, &double, 8, &["scale_factor", "scale_factor_err", "add_offset", "add_offset_err"]),
        (FILL, &stored, width, &["_FillValue"]),
    ];
    for (tag, stored, width, names) in numbers {
        let bytes = part(tag)?.0;
        for (name, value) in names.iter().zip(bytes.chunks(width)).filter(|_| bytes.len() >= names.len() * width) {
            variable.attributes.insert((*name).into(), number::attribute(stored, value)?);
        }
    }
    let label = |variable: &mut Variable, position: usize| {
        TEXTS.iter().try_for_each(|(tag, name)| {
            let texts = part(*tag)?.0;
            let text = texts.split(|byte| *byte == 0).nth(position).filter(|text| !text.is_empty());
            variable.attributes.extend(text.map(|text| ((*name).into(), Attribute::text(bytes_to_text(text)))));
            Ok::<_, tabgrid_core::Error>(())
        })
    };
    label(&mut variable, 0)?;
    let (mut sets, mut scales) = (Vec::new(), part(SCALES)?);
    let present = scales.bytes(shape.len()).unwrap_or_default();
    for (axis, (dimension, has_scale)) in variable.dimensions.iter().zip(present).enumerate() {
        let number_type = types.key()?;
        if has_scale != 0 {
            let stored = number::of_element(elements, number_type)?;
            let values = scales.bytes(dimension.extent() as usize * stored.size().unwrap_or(1))?;
            let mut scale = Variable::of_stored(&dimension.name, stored, vec![dimension.clone()]);
            label(&mut scale, axis + 1)?;
            sets.push((scale, Array::Plain(Arc::new(values))));
        }
    }
    let array = Array::open(elements, member(members, VALUES), &mut variable)?;
    sets.push((variable, array));
    Ok(sets)
}
