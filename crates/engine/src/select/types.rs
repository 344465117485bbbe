//! `--types`: variables cast to the types that the user names.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use tabgrid_core::values::{cast_exact, cast_lossy};
use tabgrid_core::{Result, Source};

use crate::{Step, View, cf};

/// Casts the named variables that exist. Asking for a narrower float is asking to round; nothing else may change.
pub(crate) fn retype(source: &Arc<dyn Source>, types: &[(String, DataType)]) -> Result<Arc<dyn Source>> {
    // A text source has the wanted type already, but its spelling as typed may be that of another.
    let differs = |(path, wanted): &(String, DataType)| {
        source.tree().find_variable(path).is_some_and(|it| it.data_type != *wanted || it.as_typed.is_some())
    };
    if !types.iter().any(differs) {
        return Ok(source.clone());
    }
    View::map(source, &mut |path, variable| {
        let Some((_, wanted)) = types.iter().find(|pair| pair.0 == path && differs(pair)) else {
            return Ok(Step::Keep);
        };
        let (wanted, rounds) = (wanted.clone(), wanted.is_floating() && variable.data_type.is_floating());
        let cast = Step::convert({
            let wanted = wanted.clone();
            move |values| if rounds { round(values, &wanted) } else { cast_exact(values, &wanted) }
        });
        variable.nullable |= variable.data_type.is_floating() && !wanted.is_floating();
        cf::retype_fills(variable, &cast, &wanted)?;
        variable.retype(wanted);
        Ok(cast)
    })
}

/// Rounds floats, but never a finite one to infinity.
fn round(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let rounded = cast_lossy(values, to)?;
    let (before, after) = (cast_lossy(values, &DataType::Float64)?, cast_lossy(&rounded, &DataType::Float64)?);
    let [before, after] = [&before, &after].map(|it| it.as_primitive::<Float64Type>().iter());
    match before.zip(after).position(|pair| matches!(pair, (Some(a), Some(b)) if a.is_finite() && !b.is_finite())) {
        Some(row) => cast_exact(&values.slice(row, 1), to),
        None => Ok(rounded),
    }
}
