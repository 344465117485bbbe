//! One format into another.

use tabgrid_core::{AttributeSupport, ErrorKind, Kind, Result, Structure};

use crate::bench::{Bench, values_of};
use crate::samples::Sampler;

/// How a conversion between two formats went, if nothing was wrong with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every value arrived.
    Exact,
    /// The second format cannot hold what the first gave, and said so.
    Refused,
}

/// Writes a sample in the format `from`, converts that to `to` and reads it back. Panics if a value changed.
pub fn convert_pair(from: &str, to: &str) -> Result<Outcome> {
    let (first, second) = (Bench::new(from)?, Bench::new(to)?);
    let is_one_array = |bench: &Bench| bench.holds.structure == Structure::Array || bench.holds.ranks.0 > 1;
    let keeps_gaps = |bench: &Bench| bench.holds.nulls || bench.holds.attributes != AttributeSupport::None;
    let sample = match (first.holds.holds_only_tables(), is_one_array(&first) || is_one_array(&second)) {
        (_, false) => Sampler::new(1).table(
            &[Kind::Int16, Kind::Float64, Kind::Text, Kind::Bool, Kind::Date],
            50,
            keeps_gaps(&first) && keeps_gaps(&second),
        ),
        (true, true) => Sampler::new(1).table(&[Kind::Float64], 50, false),
        (false, true) => Sampler::new(1).grid(Kind::Float64, &[10, 5]),
    }?;
    first.write(&sample)?;
    match tabgrid_ops::convert(&first.query(sample.as_ref()), &second.target, &second.context) {
        Err(error) if error.kind() == ErrorKind::Refused => return Ok(Outcome::Refused),
        outcome => outcome?,
    };
    let expected = values_of(&sample, &first.context)?;
    assert!(second.has_values(sample.as_ref(), &expected)?, "{from} to {to} changed a value");
    Ok(Outcome::Exact)
}
