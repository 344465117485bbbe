//! One growing dictionary for each dictionary in a schema, whatever dictionaries the batches come with.
//!
//! A batch is written with only its keys, which have the same layout as the dictionary array.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, UInt64Array, make_array, new_empty_array};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Field, Fields, Schema};
use arrow::row::{RowConverter, SortField};
use parking_lot::Mutex;
use tabgrid_core::values::{cast_exact, compact, nested};
use tabgrid_core::{Error, Result, ResultExt, batch_of};

pub struct Labels {
    fields: Fields,
    dictionaries: Vec<Dictionary>,
}

/// How the keys of some labels become the file's; `None` where they stay.
type Renumbering = Option<ArrayRef>;

struct Dictionary {
    data_type: DataType,
    converter: RowConverter,
    pieces: Vec<ArrayRef>,
    count: u64,
    keys: HashMap<Box<[u8]>, u64>,
    /// The labels that were looked up last. Most batches come with the same ones.
    last: Mutex<Option<(ArrayData, Renumbering)>>,
}

impl Dictionary {
    fn new(data_type: &DataType, labels: &DataType) -> Result<Self> {
        Ok(Self {
            data_type: data_type.clone(),
            converter: RowConverter::new(vec![SortField::new(labels.clone())])?,
            pieces: vec![new_empty_array(labels)],
            count: 0,
            keys: HashMap::new(),
            last: Mutex::default(),
        })
    }

    fn recall(&self, labels: &ArrayData) -> Option<Renumbering> {
        self.last.lock().as_ref().filter(|(last, _)| last.ptr_eq(labels)).map(|(_, renumbering)| renumbering.clone())
    }

    /// The first labels are taken as they are, repeats too, so that the keys already in a file stay right.
    fn add(&mut self, labels: &ArrayRef, key_type: &DataType) -> Result<()> {
        if self.recall(&labels.to_data()).is_some() {
            return Ok(());
        }
        let (is_first, mut new) = (self.count == 0, Vec::new());
        for (row, position) in self.converter.convert_columns(std::slice::from_ref(labels))?.iter().zip(0u64..) {
            let is_new = !self.keys.contains_key(row.as_ref());
            if is_new {
                self.keys.insert(row.as_ref().into(), self.count);
            }
            if is_new || is_first {
                new.push(position);
                self.count += 1;
            }
        }
        self.pieces.push(compact(&take(labels, &UInt64Array::from(new), None)?)?);
        self.renumbering(labels, key_type).map(drop)
    }

    /// `None` if some of the labels are new.
    fn renumbering(&self, labels: &ArrayRef, key_type: &DataType) -> Result<Option<Renumbering>> {
        if let Some(known) = self.recall(&labels.to_data()) {
            return Ok(Some(known));
        }
        let rows = self.converter.convert_columns(std::slice::from_ref(labels))?;
        let Some(keys) = rows.iter().map(|row| self.keys.get(row.as_ref()).copied()).collect::<Option<Vec<u64>>>()
        else {
            return Ok(None);
        };
        let too_many = |_| {
            Error::refused(format!("{} labels are more than keys of {key_type} can count", self.count))
                .help("give the column another type with `--types`")
        };
        let stay = keys.iter().copied().eq(0..keys.len() as u64);
        let renumbering = (!stay)
            .then(|| cast_exact(&(Arc::new(UInt64Array::from(keys)) as ArrayRef), key_type).map_err(too_many))
            .transpose()?;
        *self.last.lock() = Some((labels.to_data(), renumbering.clone()));
        Ok(Some(renumbering))
    }
}

/// The batch with each leaf passed through `change`.
fn map_leaves(
    fields: &Fields,
    batch: &RecordBatch,
    change: &mut dyn FnMut(&ArrayRef) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let convert = |(field, values): (&Arc<Field>, &ArrayRef)| {
        if !field.is_nullable() && values.null_count() > 0 {
            return Err(Error::refused("a value is missing, and the file's schema requires one in every row")
                .in_variable(field.name()));
        }
        nested::convert(values, field.data_type(), &mut |leaf, _| change(leaf)).in_variable(field.name())
    };
    let columns = fields.iter().zip(batch.columns()).map(convert).collect::<Result<Vec<_>>>()?;
    let fields: Fields = columns.iter().map(|values| Field::new("", values.data_type().clone(), true)).collect();
    batch_of(&Arc::new(Schema::new(fields)), columns, batch.num_rows())
}

impl Labels {
    pub fn new(schema: &Schema) -> Result<Self> {
        let dictionary = |leaf: DataType| match &leaf {
            DataType::Dictionary(_, labels) => Some(Dictionary::new(&leaf, labels)),
            _ => None,
        };
        let dictionaries = schema.fields().iter().flat_map(|field| nested::leaves(field)).filter_map(dictionary);
        Ok(Self { fields: schema.fields().clone(), dictionaries: dictionaries.collect::<Result<_>>()? })
    }

    pub fn is_empty(&self) -> bool {
        self.dictionaries.is_empty()
    }

    pub fn add(&mut self, batches: &[RecordBatch]) -> Result<()> {
        for batch in batches {
            let mut dictionaries = self.dictionaries.iter_mut();
            map_leaves(&self.fields, batch, &mut |leaf| {
                if let Some((values, dictionary)) =
                    leaf.as_any_dictionary_opt().and_then(|values| Some((values, dictionaries.next()?)))
                {
                    dictionary.add(values.values(), values.keys().data_type())?;
                }
                Ok(leaf.clone())
            })?;
        }
        Ok(())
    }

    /// The batches with the file's keys in place of their dictionaries, unless they have labels that were not added.
    pub fn keys_of(&self, batches: &[RecordBatch]) -> Result<Option<Vec<RecordBatch>>> {
        let mut all_known = true;
        let mut keyed = |batch| {
            let mut dictionaries = self.dictionaries.iter();
            map_leaves(&self.fields, batch, &mut |leaf| {
                let Some((values, dictionary)) =
                    leaf.as_any_dictionary_opt().and_then(|values| Some((values, dictionaries.next()?)))
                else {
                    return compact(leaf);
                };
                let keys = make_array(values.keys().to_data());
                let renumbering =
                    if all_known { dictionary.renumbering(values.values(), keys.data_type())? } else { None };
                all_known &= renumbering.is_some();
                Ok(renumbering.flatten().map(|new| take(&new, &keys, None)).transpose()?.unwrap_or(keys))
            })
        };
        let batches = batches.iter().map(&mut keyed).collect::<Result<Vec<_>>>()?;
        Ok(all_known.then_some(batches))
    }

    /// Each dictionary, as an array with no rows.
    pub fn finish(&self) -> Result<Vec<ArrayRef>> {
        let finish = |dictionary: &Dictionary| {
            let labels = concat(&dictionary.pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            let empty = ArrayData::new_empty(&dictionary.data_type).into_builder();
            Ok(make_array(empty.child_data(vec![labels.to_data()]).build()?))
        };
        self.dictionaries.iter().map(finish).collect()
    }
}
