//! Values between Arrow and NumPy. Those of a fixed size cross as bytes in a stored type, and the rest as objects.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, LargeStringArray};
use arrow::buffer::Buffer;
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyDict, PyList};
use pyo3::{Borrowed, IntoPyObjectExt};
use serde_json::Value;
use tabgrid::Attribute;
use tabgrid::core::values::{plain_type, to_json, to_text};
use tabgrid::core::{Attributes, ByteOrder, Member, Padding, StoredType};

use crate::running::raised;

type Object<'py> = Bound<'py, PyAny>;

fn failed(error: impl Into<tabgrid::Error>) -> PyErr {
    raised(error.into())
}

pub fn json_object<'py>(py: Python<'py>, value: &Value) -> PyResult<Object<'py>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    LOADS.import(py, "json", "loads")?.call1((value.to_string(),))
}

/// How NumPy lays out such values; `None` if it holds them as objects.
pub fn layout_of(data_type: &DataType, stored: Option<&StoredType>) -> Option<StoredType> {
    let own = stored.filter(|it| it.data_type() == *data_type).cloned();
    let mut layout = own.or_else(|| StoredType::of(plain_type(data_type)).ok())?;
    make_native(&mut layout);
    (layout.size()? > 0).then_some(layout)
}

fn make_native(stored: &mut StoredType) {
    match stored {
        StoredType::Int { order, .. }
        | StoredType::Float { order, .. }
        | StoredType::Complex { order, .. }
        | StoredType::Time { order, .. }
        | StoredType::Utf32 { order, .. } => *order = ByteOrder::NATIVE,
        StoredType::FixedText { padding, .. } => *padding = Padding::Zeros,
        StoredType::Enum { base: inner, .. } | StoredType::Array { element: inner, .. } => make_native(inner),
        StoredType::Compound { members, .. } => members.iter_mut().for_each(|it| make_native(&mut it.stored)),
        _ => {}
    }
}

pub fn dtype_of<'py>(py: Python<'py>, layout: Option<&StoredType>) -> PyResult<Object<'py>> {
    let description = match layout {
        Some(StoredType::Array { shape, element }) => (dtype_of(py, Some(element))?, shape).into_bound_py_any(py)?,
        Some(StoredType::Compound { size, members, .. }) => {
            let (fields, formats) = (PyDict::new(py), members.iter().map(|it| dtype_of(py, Some(&it.stored))));
            fields.set_item("names", members.iter().map(|it| &it.name).collect::<Vec<_>>())?;
            fields.set_item("formats", formats.collect::<PyResult<Vec<_>>>()?)?;
            fields.set_item("offsets", members.iter().map(|it| it.offset).collect::<Vec<_>>())?;
            fields.set_item("itemsize", size)?;
            fields.into_any()
        }
        other => other.and_then(StoredType::to_numpy).unwrap_or("O".into()).into_bound_py_any(py)?,
    };
    static DTYPE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    DTYPE.import(py, "numpy", "dtype")?.call1((description,))
}

fn stored_type_of(dtype: &Object<'_>) -> PyResult<StoredType> {
    if let Some((element, shape)) = dtype.getattr("subdtype")?.extract::<Option<(Object<'_>, Vec<u64>)>>()? {
        return Ok(StoredType::Array { shape, element: Box::new(stored_type_of(&element)?) });
    }
    let Some(names) = dtype.getattr("names")?.extract::<Option<Vec<String>>>()? else {
        let spelled: String = dtype.getattr("str")?.extract()?;
        return if spelled == "|S1" { Ok(StoredType::Char) } else { StoredType::from_numpy(&spelled).map_err(raised) };
    };
    let member = |name: String| {
        let field = dtype.getattr("fields")?.get_item(&name)?;
        Ok(Member { name, offset: field.get_item(1)?.extract()?, stored: stored_type_of(&field.get_item(0)?)? })
    };
    let members = names.into_iter().map(member).collect::<PyResult<_>>()?;
    Ok(StoredType::Compound { name: String::new(), size: dtype.getattr("itemsize")?.extract()?, members })
}

/// An array over the bytes of `buffer`.
pub fn ndarray<'py>(shape: &[u64], dtype: &Object<'py>, buffer: &Object<'py>) -> PyResult<Object<'py>> {
    static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    NDARRAY.import(dtype.py(), "numpy", "ndarray")?.call1((shape, dtype, buffer))
}

/// A NumPy array where one can hold the values, and else a flat list.
fn sequence<'py>(
    py: Python<'py>,
    values: &ArrayRef,
    stored: Option<&StoredType>,
    shape: &[u64],
) -> PyResult<Object<'py>> {
    let layout = layout_of(values.data_type(), stored);
    let Some(layout) = layout.filter(|it| it.is_nullable() || values.logical_null_count() == 0) else {
        return Ok(PyList::new(py, objects(py, values)?)?.into_any());
    };
    ndarray(shape, &dtype_of(py, Some(&layout))?, &PyByteArray::new(py, &layout.encode(values).map_err(raised)?))
}

/// One Python object per value.
pub fn objects<'py>(py: Python<'py>, values: &ArrayRef) -> PyResult<Vec<Object<'py>>> {
    let each = |make: &dyn Fn(usize) -> PyResult<Object<'py>>| {
        (0..values.len()).map(|at| if values.is_null(at) { Ok(py.None().into_bound(py)) } else { make(at) }).collect()
    };
    let list = |items: ArrayRef| sequence(py, &items, None, &[items.len() as u64]);
    match values.data_type() {
        DataType::Dictionary(_, plain) => objects(py, &cast(values, plain).map_err(failed)?),
        DataType::Utf8 => each(&|at| values.as_string::<i32>().value(at).into_bound_py_any(py)),
        DataType::LargeUtf8 => each(&|at| values.as_string::<i64>().value(at).into_bound_py_any(py)),
        DataType::Utf8View => each(&|at| values.as_string_view().value(at).into_bound_py_any(py)),
        DataType::Binary => each(&|at| values.as_binary::<i32>().value(at).into_bound_py_any(py)),
        DataType::LargeBinary => each(&|at| values.as_binary::<i64>().value(at).into_bound_py_any(py)),
        DataType::BinaryView => each(&|at| values.as_binary_view().value(at).into_bound_py_any(py)),
        DataType::List(_) => each(&|at| list(values.as_list::<i32>().value(at))),
        DataType::LargeList(_) => each(&|at| list(values.as_list::<i64>().value(at))),
        DataType::FixedSizeList(..) => each(&|at| list(values.as_fixed_size_list().value(at))),
        DataType::Struct(fields) => {
            let members = values.as_struct().columns().iter().map(|member| objects(py, member));
            let members = members.collect::<PyResult<Vec<_>>>()?;
            each(&|at| {
                let record = PyDict::new(py);
                fields.iter().zip(&members).try_for_each(|(field, all)| record.set_item(field.name(), &all[at]))?;
                Ok(record.into_any())
            })
        }
        decimal if decimal.is_decimal() => {
            let class = py.import("decimal")?.getattr("Decimal")?;
            each(&|at| class.call1((to_text(values, at),)))
        }
        other if layout_of(other, None).is_some() => {
            each(&|at| sequence(py, &values.slice(at, 1), None, &[1])?.get_item(0))
        }
        _ => each(&|at| json_object(py, &to_json(values, at))),
    }
}

pub fn attribute_objects<'py>(py: Python<'py>, attributes: &Attributes) -> PyResult<Bound<'py, PyDict>> {
    let all = PyDict::new(py);
    for (name, attribute) in attributes {
        let object = match attribute {
            Attribute::Array { values, shape, stored } if !values.data_type().is_string() => {
                if shape.is_empty() {
                    sequence(py, values, stored.as_ref(), &[1])?.get_item(0)?
                } else {
                    sequence(py, values, stored.as_ref(), shape)?
                }
            }
            other => json_object(py, &other.to_json())?,
        };
        all.set_item(name, object)?;
    }
    Ok(all)
}

/// An array as `tabgrid._values.flat` hands it over: a dtype, a count, bytes or objects, and a mask.
pub struct Given {
    pub values: ArrayRef,
    pub stored: Option<StoredType>,
}

impl<'py> FromPyObject<'_, 'py> for Given {
    type Error = PyErr;

    fn extract(flat: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (dtype, count, content, mask): (Object<'py>, usize, Object<'py>, Option<Object<'py>>) = flat.extract()?;
        let mut given = if content.is_instance_of::<PyList>() {
            Self { values: of_objects(&content)?, stored: None }
        } else {
            let stored = stored_type_of(&dtype)?;
            Self { values: stored.decode(lent(&content)?, count).map_err(raised)?, stored: Some(stored) }
        };
        if let Some(mask) = mask {
            let mask: BooleanArray = lent(&mask)?.iter().map(|&byte| Some(byte != 0)).collect();
            given.values = nullif(&given.values, &mask).map_err(failed)?;
        }
        Ok(given)
    }
}

fn of_objects(objects: &Object<'_>) -> PyResult<ArrayRef> {
    let (large, usual): (ArrayRef, _) = match objects.extract::<Vec<Option<String>>>() {
        Ok(texts) => (Arc::new(LargeStringArray::from(texts)), DataType::Utf8),
        Err(not_text) => {
            let all = objects.extract::<Vec<Option<pyo3::pybacked::PyBackedBytes>>>().map_err(|_| not_text)?;
            (Arc::new(all.iter().map(Option::as_deref).collect::<LargeBinaryArray>()), DataType::Binary)
        }
    };
    cast(&large, &usual).map_err(failed)
}

/// The bytes of a Python buffer, without a copy.
fn lent(bytes: &Object<'_>) -> PyResult<Buffer> {
    let buffer = PyBuffer::<u8>::get(bytes)?;
    if !buffer.is_c_contiguous() {
        return Err(PyValueError::new_err("the bytes are not contiguous"));
    }
    let length = buffer.len_bytes();
    let Some(start) = NonNull::new(buffer.buf_ptr().cast::<u8>()).filter(|_| length > 0) else {
        return Ok(Buffer::default());
    };
    // SAFETY: the exporter keeps these bytes in place until `buffer` is released, and the result owns `buffer`.
    Ok(unsafe { Buffer::from_custom_allocation(start, length, Arc::new(AssertUnwindSafe(buffer))) })
}

/// An attribute as `tabgrid._values.attribute` hands it over: JSON text, or an array and its shape.
pub struct GivenAttribute(pub Attribute);

impl<'py> FromPyObject<'_, 'py> for GivenAttribute {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(text) = value.extract::<String>() {
            let value = serde_json::from_str(&text).map_err(|error| PyValueError::new_err(error.to_string()))?;
            return Ok(Self(Attribute::from_json(value)));
        }
        let (Given { values, stored }, shape) = value.extract()?;
        let stored = stored.filter(|it| matches!(it, StoredType::Complex { .. } | StoredType::Compound { .. }));
        Ok(Self(Attribute::Array { values, shape, stored }))
    }
}
