//! `scale_factor` and `add_offset`: a real value is `stored * scale + offset`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int16Type};
use tabgrid_core::values::{cast_exact, cast_lossy, to_text, type_name};
use tabgrid_core::{Attribute, Error, Result, UNCLEAR_PACKING, Variable};

use crate::vector::mapped;

#[derive(Clone, Debug)]
pub(super) struct Packing {
    /// See [`UNCLEAR_PACKING`].
    unclear: Option<String>,
    pub scale: f64,
    pub offset: f64,
    pub unpacked: DataType,
}

impl Packing {
    pub fn of(variable: &Variable) -> Option<Self> {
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

    pub fn unpack(&self, packed: &ArrayRef) -> Result<ArrayRef> {
        if let Some(help) = &self.unclear {
            return Err(Error::refused("the file does not say how its `add_offset` applies").help(help));
        }
        let (scale, offset) = (self.scale, self.offset);
        Ok(match (packed.data_type(), &self.unpacked) {
            (DataType::Int16, DataType::Float64) => {
                Arc::new(mapped::<Int16Type, Float64Type, _>(packed.as_primitive(), |x| f64::from(x) * scale + offset))
            }
            (_, DataType::Float64) => {
                let floats = cast_lossy(packed, &self.unpacked)?;
                Arc::new(mapped::<Float64Type, Float64Type, _>(floats.as_primitive(), |x| x * scale + offset))
            }
            _ => {
                let (floats, scale, offset) = (cast_lossy(packed, &self.unpacked)?, scale as f32, offset as f32);
                Arc::new(mapped::<Float32Type, Float32Type, _>(floats.as_primitive(), |x| x * scale + offset))
            }
        })
    }

    /// A value is held if it comes back to within the rounding of the unpacking itself.
    pub fn pack(&self, real: &ArrayRef, packed_type: &DataType) -> Result<ArrayRef> {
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
