//! Factors: codes from 1 into a list of levels.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int32Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type};
use indexmap::IndexSet;
use tabgrid_core::{Error, Result};

use crate::{NA_INTEGER, writable_text};

/// The key, in a variable's layout details, that marks an ordered factor.
pub const ORDERED: &str = "r:ordered";

/// The dictionary array for decoded `codes`.
pub fn factor(codes: &ArrayRef, levels: &ArrayRef) -> Result<ArrayRef> {
    let keys = codes.as_primitive::<Int32Type>().unary(|code| if code == NA_INTEGER { 0 } else { code - 1 });
    let factor = DictionaryArray::<Int32Type>::try_new(keys, levels.clone());
    Ok(Arc::new(factor.map_err(|_| Error::damaged("a factor has a code with no level"))?))
}

/// The levels of a factor being written, gathered from dictionaries that may all differ.
#[derive(Default)]
pub struct Levels {
    names: IndexSet<String>,
    /// The last dictionary, and the code of each of its entries.
    last: Option<(ArrayRef, Vec<i32>)>,
}

impl Levels {
    /// The stored codes for a dictionary array. New entries become levels, in order, whether used or not.
    pub fn codes(&mut self, values: &ArrayRef) -> Result<ArrayRef> {
        let dictionary = values.as_any_dictionary();
        let entries = dictionary.values();
        let codes = match self.last.take() {
            Some((last, codes)) if last.to_data().ptr_eq(&entries.to_data()) => codes,
            _ => writable_text(entries)?.iter().map(|name| name.map_or(NA_INTEGER, |name| self.code(name))).collect(),
        };
        let keys = cast(dictionary.keys(), &DataType::Int32)?;
        let keys = keys.as_primitive::<Int32Type>();
        let code = |key: &i32| codes.get(*key as usize).copied().unwrap_or(NA_INTEGER);
        let mut stored: Vec<i32> = keys.values().iter().map(code).collect();
        if let Some(nulls) = keys.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| stored[row] = NA_INTEGER);
        }
        self.last = Some((entries.clone(), codes));
        Ok(Arc::new(Int32Array::from(stored)))
    }

    /// Whether [`codes`](Self::codes) would add no level, so that its result does not depend on when it is called.
    pub fn knows(&self, values: &ArrayRef) -> bool {
        let entries = values.as_any_dictionary().values();
        self.last.as_ref().is_some_and(|(last, _)| last.to_data().ptr_eq(&entries.to_data()))
            || writable_text(entries).is_ok_and(|names| names.iter().flatten().all(|name| self.names.contains(name)))
    }

    fn code(&mut self, name: &str) -> i32 {
        self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0) as i32 + 1
    }

    pub fn into_names(self) -> StringArray {
        StringArray::from_iter_values(self.names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_dictionaries_share_one_list_of_levels() {
        let mut levels = Levels::default();
        let mut codes = |labels: Vec<Option<&str>>| {
            let values: ArrayRef = Arc::new(labels.into_iter().collect::<DictionaryArray<Int32Type>>());
            levels.codes(&values).unwrap().as_primitive::<Int32Type>().values().to_vec()
        };
        assert_eq!(codes(vec![Some("b"), None, Some("a")]), [1, NA_INTEGER, 2]);
        assert_eq!(codes(vec![Some("c"), Some("b")]), [3, 1]);
        assert_eq!(levels.into_names(), StringArray::from(vec!["b", "a", "c"]));
    }
}
