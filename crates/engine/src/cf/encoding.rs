//! What a variable's attributes say about the meaning of its stored values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Scalar, downcast_primitive_array, make_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::{cmp, zip::zip};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use tabgrid_core::values::{cast_exact, cast_lossy, integer_type, reinterpret, to_text, type_name};
use tabgrid_core::{Attribute, Error, Result, Variable};

use super::{Calendars, Clock};
use crate::Step;

/// In a layout's details: its fill value means "missing", although no attribute says so.
pub const DEFAULT_FILL: &str = "netcdf:default_fill";
/// In a layout's details: its packing may not be CF's. The value tells the user how to say which it is.
const UNCLEAR_PACKING: &str = "cf:unclear_packing";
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

#[derive(Clone, Debug)]
struct Packing {
    /// See [`UNCLEAR_PACKING`].
    unclear: Option<String>,
    scale: f64,
    offset: f64,
    unpacked: DataType,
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

/// Whether any of `values` that is not null equals the single value `wanted`.
pub(crate) fn occurs(values: &ArrayRef, wanted: &ArrayRef) -> Result<bool> {
    Ok((!&differs_from(values, wanted)?).set_indices().any(|row| values.is_valid(row)))
}

/// `values` with nulls in place of the single value `marker`.
pub(crate) fn nulls_for(values: &ArrayRef, marker: &ArrayRef) -> Result<ArrayRef> {
    let nulls = NullBuffer::union(values.nulls(), Some(&NullBuffer::new(differs_from(values, marker)?)));
    match nulls.filter(|nulls| nulls.null_count() > values.null_count()) {
        Some(nulls) => Ok(make_array(values.to_data().into_builder().nulls(Some(nulls)).build()?)),
        None => Ok(values.clone()),
    }
}

/// `values` with the single value `marker` in place of each null.
pub(crate) fn replace_nulls(values: &ArrayRef, marker: &ArrayRef) -> Result<ArrayRef> {
    let Some(nulls) = values.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(values.clone()) };
    Ok(zip(&BooleanArray::new(nulls.into_inner(), None), values, &Scalar::new(marker))?)
}

fn differs_from(values: &ArrayRef, fill: &ArrayRef) -> Result<BooleanBuffer> {
    /// Every NaN equals every other, and the two zeros are equal.
    #[allow(clippy::eq_op)]
    fn differ<T: PartialEq + Copy>(values: &[T], fill: T) -> BooleanBuffer {
        if fill != fill {
            return BooleanBuffer::collect_bool(values.len(), |at| values[at] == values[at]);
        }
        // Fills are often absent, and this test runs on vectors.
        if !values.chunks(256).any(|block| block.iter().fold(false, |any, value| any | (*value == fill))) {
            return BooleanBuffer::new_set(values.len());
        }
        BooleanBuffer::collect_bool(values.len(), |at| values[at] != fill)
    }
    let (all, one) = (values.as_ref(), fill.as_ref());
    Ok(downcast_primitive_array!(
        (all, one) => differ(all.values(), one.value(0)),
        _ => cmp::neq(values, &Scalar::new(fill))?.values().clone()
    ))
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

impl Packing {
    fn of(variable: &Variable) -> Option<Self> {
        let [scale, offset] =
            ["scale_factor", "add_offset"].map(|key| variable.attributes.get(key).filter(|it| it.as_f64().is_some()));
        scale.or(offset)?;
        let single = [scale, offset]
            .iter()
            .flatten()
            .all(|it| it.values().is_some_and(|it| it.data_type() == &DataType::Float32));
        let narrow = variable.data_type == DataType::Float32 || variable.data_type.primitive_width() <= Some(2);
        Some(Self {
            unclear: variable.layout.details.get(UNCLEAR_PACKING).map(str::to_owned),
            scale: scale.and_then(Attribute::as_f64).unwrap_or(1.0),
            offset: offset.and_then(Attribute::as_f64).unwrap_or(0.0),
            unpacked: if single && narrow { DataType::Float32 } else { DataType::Float64 },
        })
    }

    fn unpack(&self, packed: &ArrayRef) -> Result<ArrayRef> {
        use arrow::datatypes::Int16Type;
        if let Some(help) = &self.unclear {
            return Err(Error::refused("the file does not say how its `add_offset` applies").help(help));
        }
        let (scale, offset) = (self.scale, self.offset);
        Ok(match (packed.data_type(), &self.unpacked) {
            (DataType::Int16, DataType::Float64) => {
                Arc::new(packed.as_primitive::<Int16Type>().unary::<_, Float64Type>(|x| f64::from(x) * scale + offset))
            }
            (_, DataType::Float64) => Arc::new(
                cast_lossy(packed, &self.unpacked)?
                    .as_primitive::<Float64Type>()
                    .unary::<_, Float64Type>(|x| x * scale + offset),
            ),
            _ => {
                let (floats, scale, offset) = (cast_lossy(packed, &self.unpacked)?, scale as f32, offset as f32);
                Arc::new(floats.as_primitive::<Float32Type>().unary::<_, Float32Type>(|x| x * scale + offset))
            }
        })
    }

    /// A value is held if it comes back to within the rounding of the unpacking itself.
    fn pack(&self, real: &ArrayRef, packed_type: &DataType) -> Result<ArrayRef> {
        let wide = cast_exact(real, &DataType::Float64)?;
        let wanted = wide.as_primitive::<Float64Type>();
        let step = |x: f64| {
            if packed_type.is_integer() {
                ((x - self.offset) / self.scale).round()
            } else {
                (x - self.offset) / self.scale
            }
        };
        let packed = cast_lossy(&(Arc::new(wanted.unary::<_, Float64Type>(step)) as ArrayRef), packed_type)?;
        let back = cast_lossy(&self.unpack(&packed)?, &DataType::Float64)?;
        let single = [real.data_type(), &self.unpacked].contains(&&DataType::Float32);
        let rounding = 2.0 * if single { f64::from(f32::EPSILON) } else { f64::EPSILON };
        let held = |(wanted, back): (Option<f64>, Option<f64>)| {
            let wanted = wanted.filter(|x| !x.is_nan());
            wanted
                .is_none_or(|x| back.is_some_and(|back| (back - x).abs() <= rounding * x.abs().max(self.offset.abs())))
        };
        match wanted.iter().zip(back.as_primitive::<Float64Type>()).position(|pair| !held(pair)) {
            None => Ok(packed),
            Some(row) => Err(Error::refused(format!(
                "{} cannot be packed exactly as {} with scale_factor {} and add_offset {}",
                to_text(real, row),
                type_name(packed_type),
                self.scale,
                self.offset
            ))),
        }
    }
}
