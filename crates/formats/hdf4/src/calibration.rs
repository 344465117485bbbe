//! `add_offset`, which HDF4 defines by `scale * (raw - offset)` and CF by `scale * raw + offset`.
//! Products follow either, and nothing in a file says which.

use std::sync::Arc;

use arrow::array::Float64Array;
use tabgrid_core::{Attribute, Error, ReadOptions, Result, UNCLEAR_PACKING, Variable};

const HELP: &str = "see the product's guide, then pass `--in-opt packing=hdf4` for scale * (raw - offset), or `--in-opt packing=cf` for scale * raw + offset";

/// Restates offsets in CF's terms, or marks them as unclear, as the option `packing` says.
pub fn settle(variables: &mut [Variable], options: &ReadOptions) -> Result<()> {
    let number = |variable: &Variable, key: &str| variable.attributes.get(key).and_then(Attribute::as_f64);
    let mut shifted = variables.iter_mut().filter(|it| number(it, "add_offset").is_some_and(|it| it != 0.0)).peekable();
    match options.options.get("packing") {
        Some("cf") => {}
        Some("hdf4") => {
            for variable in shifted {
                let offset =
                    -number(variable, "scale_factor").unwrap_or(1.0) * number(variable, "add_offset").unwrap_or(0.0);
                variable
                    .attributes
                    .insert("add_offset".into(), Attribute::scalar(Arc::new(Float64Array::from(vec![offset]))));
            }
        }
        Some(other) => return Err(Error::unknown("packing", other, ["hdf4", "cf"])),
        None => {
            if let Some(first) = shifted.peek() {
                options.context.note(format!(
                    "`{}` has an `add_offset`, which HDF4 products mean in two ways: {HELP}",
                    first.name
                ));
            }
            // HDF4's own call to set a calibration writes this attribute too.
            for variable in shifted.filter(|it| it.attributes.contains_key("calibrated_nt")) {
                variable.layout.details.set(UNCLEAR_PACKING, HELP);
            }
        }
    }
    Ok(())
}
