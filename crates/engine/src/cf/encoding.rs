//! What a variable's attributes say about the meaning of its stored values.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tabgrid_core::values::{cast_exact, cast_lossy, integer_type, reinterpret, to_text};
use tabgrid_core::{Attribute, DEFAULT_FILL, Error, Result, Variable};

use super::markers::{nulls_for, occurs, replace_nulls};
use super::packing::Packing;
use super::{Calendars, Clock};
use crate::Step;

const FILLS: [&str; 2] = ["_FillValue", "missing_value"];

/// How stored values stand for real ones.
#[derive(Clone, Debug)]
pub struct Encoding {
    stored: DataType,
    /// Single stored values that mean "missing".
    pub fills: Vec<ArrayRef>,
    /// The type that the stored bits really have, where `_Unsigned` says so.
    bits_as: Option<DataType>,
    packing: Option<Packing>,
    pub clock: Option<Clock>,
}

impl Encoding {
    pub fn of(variable: &Variable) -> Self {
        let stored = variable.data_type.clone();
        let is_number = stored.is_integer() || stored.is_floating();
        let unsigned = variable.attributes.get("_Unsigned").map(|it| it.to_text().eq_ignore_ascii_case("true"));
        let bits_as = unsigned.filter(|&unsigned| stored.is_integer() && unsigned != stored.is_unsigned_integer());
        let bits_as = bits_as.map(|unsigned| integer_type(stored.primitive_width().unwrap_or(8), !unsigned));
        let mut fills: Vec<ArrayRef> = Vec::new();
        let declared = FILLS.iter().filter_map(|key| variable.attributes.get(*key)?.values());
        let by_default = variable.layout.fill.iter().filter(|_| variable.layout.details.get(DEFAULT_FILL).is_some());
        for values in declared
            .chain(by_default)
            .filter(|values| is_number || (stored.is_string() && values.data_type().is_string()))
        {
            for fill in (0..values.len()).filter_map(|at| as_stored(&values.slice(at, 1), &stored, bits_as.as_ref())) {
                if !fills.contains(&fill) {
                    fills.push(fill);
                }
            }
        }
        Self {
            packing: Packing::of(variable).filter(|_| is_number),
            clock: Clock::of(variable),
            stored,
            fills,
            bits_as,
        }
    }

    /// Whether stored values are the real ones, missing ones aside.
    pub fn is_plain(&self) -> bool {
        self.bits_as.is_none() && self.packing.is_none() && self.clock.is_none()
    }

    /// Whether the same stored values mean the same in both, missing ones aside.
    pub fn same_scale(&self, other: &Self) -> bool {
        let scale = |it: &Self| it.packing.as_ref().map(|packing| (packing.scale, packing.offset));
        (&self.bits_as, scale(self), self.clock) == (&other.bits_as, scale(other), other.clock)
    }

    fn number_type(&self) -> &DataType {
        self.packing.as_ref().map(|packing| &packing.unpacked).or(self.bits_as.as_ref()).unwrap_or(&self.stored)
    }

    /// Stored values with nulls in place of the fills.
    pub fn mask(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        self.fills.iter().try_fold(stored.clone(), |values, fill| nulls_for(&values, fill))
    }

    /// The real values. Times come as [`Clock::instants`].
    pub fn decode(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        let mut values = self.mask(stored)?;
        if let Some(bits_as) = &self.bits_as {
            values = reinterpret(&values, bits_as)?;
        }
        if let Some(packing) = &self.packing {
            values = packing.unpack(&values)?;
        }
        self.clock.map_or(Ok(values.clone()), |clock| clock.instants(&values))
    }

    /// Stored values that decode to exactly these real ones. Nulls become the first fill, if there is one.
    pub fn encode(&self, real: &ArrayRef) -> Result<ArrayRef> {
        let counts = self.clock.filter(|_| !real.data_type().is_numeric() && real.data_type() != &DataType::Null);
        let numbers = counts.map_or_else(|| Ok(real.clone()), |clock| clock.counts(real, self.number_type()))?;
        let bits_type = self.bits_as.as_ref().unwrap_or(&self.stored);
        let mut stored = match &self.packing {
            Some(packing) => packing.pack(&numbers, bits_type)?,
            None => cast_exact(&numbers, bits_type)?,
        };
        if self.bits_as.is_some() {
            stored = reinterpret(&stored, &self.stored)?;
        }
        self.fill_nulls(&stored)
    }

    /// Stored values with the first fill in place of each null. A real value equal to a fill is refused.
    pub fn fill_nulls(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        for fill in self.fills.iter().filter(|fill| to_text(fill, 0) != "NaN" || fill.data_type().is_string()) {
            if occurs(stored, fill)? {
                return Err(Error::refused(format!(
                    "the value stored as {} would be read as missing, since that is the fill value",
                    to_text(fill, 0)
                )));
            }
        }
        self.fills.first().map_or_else(|| Ok(stored.clone()), |fill| replace_nulls(stored, fill))
    }

    /// Gives `variable` the type and attributes of its decoded values, and returns the step to them.
    pub(crate) fn decode_variable(mut self, variable: &mut Variable, calendars: Calendars) -> Step {
        self.clock.take_if(|clock| !clock.calendar.is_real() && calendars == Calendars::Kept);
        if self.is_plain() && self.fills.is_empty() {
            return Step::Keep;
        }
        let as_text = self.clock.filter(|clock| !clock.calendar.is_real());
        let mut spent = vec!["_FillValue", "missing_value", "_Unsigned", "scale_factor", "add_offset"];
        if self.packing.is_some() || self.clock.is_some() {
            spent.extend(["valid_range", "valid_min", "valid_max"]);
        }
        spent.extend(
            self.clock.map(|_| "units").into_iter().chain(self.clock.filter(|_| as_text.is_none()).map(|_| "calendar")),
        );
        variable.attributes.retain(|key, _| !spent.contains(&key.as_str()));
        variable.nullable |= !self.fills.is_empty() || self.clock.is_some();
        variable.layout.fill = None;
        variable.retype(match self.clock {
            Some(_) if as_text.is_some() => DataType::Utf8,
            Some(clock) => clock.instant_type(),
            None => self.number_type().clone(),
        });
        Step::convert(move |stored| {
            let real = self.decode(stored)?;
            as_text.map_or(Ok(real.clone()), |clock| clock.texts(&real))
        })
    }
}

/// An attribute's value in the variable's stored type, if it has a counterpart there.
fn as_stored(value: &ArrayRef, stored: &DataType, bits_as: Option<&DataType>) -> Option<ArrayRef> {
    let cast = if stored.is_floating() { cast_lossy } else { cast_exact };
    let by_bits = || reinterpret(&cast_exact(value, bits_as?).ok()?, stored).ok();
    cast(value, stored).ok().or_else(by_bits).filter(|value| value.is_valid(0))
}

/// Casts the fill attributes of a variable whose values are being cast.
pub fn retype_fills(variable: &mut Variable, cast: &Step, to: &DataType) -> Result<()> {
    let default = variable.layout.fill.clone().filter(|_| variable.layout.details.get(DEFAULT_FILL).is_some());
    if let Some(fill) = default.and_then(|fill| cast.apply(&fill).ok()).filter(|_| to.is_numeric()) {
        variable.attributes.entry("_FillValue".into()).or_insert(Attribute::scalar(fill));
    }
    for key in FILLS {
        if let Some(Attribute::Array { values, stored, .. }) =
            variable.attributes.get_mut(key).filter(|it| it.as_text().is_none())
        {
            *values = cast
                .apply(values)
                .map_err(|error| error.at(format!("attribute `{key}`")).help("pass `--decode` as well"))?;
            *stored = None;
            if values.null_count() > 0 {
                variable.attributes.shift_remove(key);
            }
        }
    }
    Ok(())
}
