//! The Dataset Attribute Structure: attributes, in containers that mostly mirror the variables.

use std::str::FromStr;
use std::sync::Arc;

use tabgrid_core::arrow::array::{ArrayRef, Float32Array, Float64Array, Int64Array, StringArray};
use tabgrid_core::arrow::datatypes::DataType;
use tabgrid_core::values::cast_exact;
use tabgrid_core::{Attribute, Attributes, Error, Result, limits};

use crate::dds::atomic_type;
use crate::tokens::{Tokens, unescape};

#[derive(Default)]
pub struct Container {
    pub attributes: Attributes,
    pub containers: Vec<(String, Container)>,
}

impl Container {
    /// Takes out the container `name`, or gives an empty one.
    pub fn take(&mut self, name: &str) -> Self {
        let position = self.containers.iter().position(|(other, _)| other == name);
        position.map(|position| self.containers.remove(position).1).unwrap_or_default()
    }

    /// All attributes, those in inner containers under dotted names.
    pub fn flatten(self) -> Attributes {
        let mut all = self.attributes;
        for (outer, container) in self.containers {
            all.extend(container.flatten().into_iter().map(|(name, value)| (format!("{outer}.{name}"), value)));
        }
        all
    }
}

pub fn parse(text: &str) -> Result<Container> {
    let mut tokens = Tokens::new(text);
    tokens.keyword("Attributes")?;
    tokens.expect('{')?;
    container(&mut tokens, 0)
}

fn container(tokens: &mut Tokens<'_>, depth: usize) -> Result<Container> {
    limits::check_nesting("attribute containers", depth)?;
    let mut found = Container::default();
    while !tokens.take('}') {
        let first = tokens.loose_word()?;
        if tokens.take('{') {
            found.containers.push((unescape(&first), container(tokens, depth + 1)?));
        } else if first.eq_ignore_ascii_case("alias") {
            tokens.skip_past(';')?;
        } else {
            let (name, mut words) = (unescape(&tokens.loose_word()?), Vec::new());
            while !tokens.take(';') {
                words.push(tokens.loose_word()?.into_owned());
                tokens.take(',');
            }
            let values = values(&first, &words).map_err(|error| error.at(format!("attribute `{name}`")))?;
            found
                .attributes
                .insert(name, if words.len() == 1 { Attribute::scalar(values) } else { Attribute::list(values) });
        }
    }
    Ok(found)
}

fn values(type_name: &str, words: &[String]) -> Result<ArrayRef> {
    fn numbers<T: FromStr>(words: &[String]) -> Result<Vec<T>> {
        // Servers write whole floats as `1.`, and some do that to `NaN` too.
        let number = |word: &String| {
            word.trim_end_matches('.').parse().map_err(|_| Error::damaged(format!("`{word}` is not a number")))
        };
        words.iter().map(number).collect()
    }
    Ok(match atomic_type(type_name).map_or(DataType::Utf8, |stored| stored.data_type()) {
        DataType::Float32 => Arc::new(Float32Array::from(numbers::<f32>(words)?)),
        DataType::Float64 => Arc::new(Float64Array::from(numbers::<f64>(words)?)),
        integer if integer.is_integer() => {
            let wide: ArrayRef = Arc::new(Int64Array::from(numbers::<i64>(words)?));
            // The protocol has no signed byte and no 64-bit integer, and servers send them all the same.
            let signed_byte =
                |error| if integer == DataType::UInt8 { cast_exact(&wide, &DataType::Int8) } else { Err(error) };
            cast_exact(&wide, &integer).or_else(signed_byte).unwrap_or(wide)
        }
        _ => Arc::new(StringArray::from_iter_values(words)),
    })
}
