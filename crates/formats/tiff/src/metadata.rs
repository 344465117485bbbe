//! Attributes as the items of GDAL's metadata tag: the file's own, and the image's on each of its bands.
//!
//! Items are text. What they cannot say (names, types and the band coordinate) is one more item, the [`Record`].

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, StringArray};
use html_escape::{decode_html_entities, encode_double_quoted_attribute};
use indexmap::IndexMap;
use quick_xml::events::Event;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabgrid_core::values::{from_json, parse_type, to_text, type_name};
use tabgrid_core::{Attribute, Attributes, Error, Result};

const DOMAIN: &str = "tabgrid";
const RECORD: &str = "record_v1";
/// Each role that GDAL knows, and the CF attribute that means the same.
const ROLES: [(&str, &str); 4] =
    [("scale", "scale_factor"), ("offset", "add_offset"), ("unittype", "units"), ("description", "long_name")];

/// The type of each attribute that is not one text.
type Types = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// Those of the image, with `None` for an anonymous one.
    pub dimensions: Vec<Option<String>>,
    /// By name. One that no dimension is named after is a scalar.
    pub coordinates: BTreeMap<String, Coordinate>,
    file_types: Types,
    image_types: Types,
}

impl Record {
    pub fn new(name: &str, dimensions: Vec<Option<String>>) -> Self {
        Self { name: name.into(), dimensions, ..Self::default() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Coordinate {
    pub dtype: String,
    /// Null where the georeferencing gives them.
    values: Value,
    attributes: Vec<(String, String)>,
    types: Types,
}

impl Coordinate {
    pub fn new(dtype: String, values: Value, attributes: &Attributes) -> Self {
        let texts = attributes.iter().map(|(name, value)| (name.clone(), value.to_text())).collect();
        Self { dtype, values, attributes: texts, types: types_of(attributes) }
    }

    /// Its values, if `count` of them are listed. Another tool may have cut the image and kept the record.
    pub fn values(&self, count: u64) -> Option<ArrayRef> {
        let (values, shape) = from_json(&self.values, Some(&parse_type(&self.dtype).ok()?)).ok()?;
        (shape == [count]).then_some(values)
    }

    pub fn attributes(&self) -> Attributes {
        self.attributes.iter().map(|(name, text)| (name.clone(), typed(text, self.types.get(name)))).collect()
    }
}

fn types_of(attributes: &Attributes) -> Types {
    let others = attributes.iter().filter(|(_, value)| value.as_text().is_none());
    others.filter_map(|(name, value)| Some((name.clone(), type_name(value.values()?.data_type())))).collect()
}

/// The value that an item's text stands for. It stays text if another tool has changed it to something else.
fn typed(text: &str, dtype: Option<&String>) -> Attribute {
    let parsed = dtype.and_then(|dtype| {
        let (values, shape) = from_json(&serde_json::from_str(text).ok()?, Some(&parse_type(dtype).ok()?)).ok()?;
        Some(Attribute::Array { values, shape, stored: None })
    });
    parsed.unwrap_or_else(|| Attribute::text(text))
}

#[derive(Default)]
pub struct Metadata {
    pub file: Attributes,
    pub image: Attributes,
    pub record: Option<Record>,
}

struct Item {
    fields: BTreeMap<String, String>,
    text: String,
}

fn items(xml: &str) -> Result<Vec<Item>, quick_xml::Error> {
    let (mut reader, mut items) = (quick_xml::Reader::from_str(xml), Vec::new());
    let plain = |text: &str| decode_html_entities(text).into_owned();
    loop {
        match reader.read_event()? {
            Event::Start(start) if start.name().as_ref() == "Item" => {
                let fields = start.attributes().flatten().map(|field| (plain(field.key.as_ref()), plain(&field.value)));
                let span = reader.read_to_end(start.name())?;
                // GDAL escapes a value twice.
                let text = plain(&plain(xml.get(span.start as usize..span.end as usize).unwrap_or_default()));
                items.push(Item { fields: fields.collect(), text });
            }
            Event::Eof => return Ok(items),
            _ => {}
        }
    }
}

impl Metadata {
    pub fn parse(xml: &str, bands: u64) -> Result<Self> {
        let items = items(xml).map_err(|why| Error::damaged(format!("GDAL's metadata is not XML: {why}")))?;
        let (mut file, mut image, mut record) = (IndexMap::new(), IndexMap::<_, BTreeMap<u64, _>>::new(), None);
        for Item { fields, text } in items {
            let field = |name: &str| fields.get(name).map_or("", String::as_str);
            let role = ROLES.iter().find(|(role, _)| *role == field("role"));
            let name = role.map_or(field("name"), |(_, name)| name).to_owned();
            match (field("domain"), field("sample").parse()) {
                (DOMAIN, _) if name == RECORD => record = serde_json::from_str::<Record>(&text).ok(),
                // Statistics would be wrong for any selection, and colours are in the photometric tags.
                ("", Ok(_)) if name.starts_with("STATISTICS_") || field("role") == "colorinterp" => {}
                ("", Ok(band)) => drop(image.entry(name).or_default().insert(band, text)),
                ("", Err(_)) => drop(file.insert(name, text)),
                _ => {}
            }
        }
        let of_file = |(name, text): (String, String)| {
            let value = typed(&text, record.as_ref().and_then(|record| record.file_types.get(&name)));
            (name, value)
        };
        let of_image = |(name, texts): (String, BTreeMap<u64, String>)| {
            let value =
                of_bands(&name, &texts, bands, record.as_ref().and_then(|record| record.image_types.get(&name)));
            Some((name, value?))
        };
        let (file, image) = (file.into_iter().map(of_file).collect(), image.into_iter().filter_map(of_image).collect());
        Ok(Self { file, image, record })
    }

    pub fn into_xml(self, bands: u64) -> Result<String> {
        let mut xml = String::from("<GDALMetadata>\n");
        let mut item = |name: &str, fields: &str, text: &str| {
            let (name, once) = (encode_double_quoted_attribute(name), encode_double_quoted_attribute(text));
            let _ = writeln!(xml, "  <Item name=\"{name}\"{fields}>{}</Item>", encode_double_quoted_attribute(&once));
        };
        self.file.iter().for_each(|(name, value)| item(name, "", &value.to_text()));
        for (name, value) in &self.image {
            let role = ROLES.iter().find(|(_, other)| other == name).map(|(role, _)| role);
            let each = value.values().filter(|values| role.is_some() && values.len() as u64 == bands);
            let label = role.map_or_else(|| name.clone(), |role| role.to_uppercase());
            let role = role.map(|role| format!(" role=\"{role}\"")).unwrap_or_default();
            for band in 0..bands as usize {
                let text = each.map_or_else(|| value.to_text(), |values| to_text(values, band));
                item(&label, &format!(" sample=\"{band}\"{role}"), &text);
            }
        }
        if let Some(record) = self.record {
            let record = Record { file_types: types_of(&self.file), image_types: types_of(&self.image), ..record };
            item(RECORD, &format!(" domain=\"{DOMAIN}\""), &serde_json::to_string(&record).map_err(Error::refused)?);
        }
        Ok(xml + "</GDALMetadata>\n")
    }
}

/// One value if all bands agree, and otherwise a list. Packing that changes nothing is left out.
fn of_bands(name: &str, texts: &BTreeMap<u64, String>, bands: u64, dtype: Option<&String>) -> Option<Attribute> {
    let neutral = [("scale_factor", 1.0), ("add_offset", 0.0)].into_iter().find(|(other, _)| *other == name);
    let mut all: Vec<&str> = (0..bands).map(|band| texts.get(&band).map_or("", String::as_str)).collect();
    if all.iter().all(|text| *text == all[0]) {
        all.truncate(1);
    }
    let values: ArrayRef = match (neutral, &all[..]) {
        (_, [text]) if dtype.is_some() => return Some(typed(text, dtype)),
        (Some((_, neutral)), _) => {
            let numbers = Float64Array::from_iter_values(all.iter().map(|text| text.trim().parse().unwrap_or(neutral)));
            Arc::new(Some(numbers).filter(|numbers| numbers.values() != &[neutral])?)
        }
        (None, _) => Arc::new(StringArray::from(all)),
    };
    Some(if values.len() == 1 { Attribute::scalar(values) } else { Attribute::list(values) })
}

#[cfg(test)]
mod tests {
    use arrow::array::Float32Array;

    use super::*;

    #[test]
    fn attributes_come_back_with_their_types_and_markup_stays_text() {
        let file = Attributes::from([("a\"<b".into(), Attribute::text("</Item> &amp; \"x\""))]);
        let image = Attributes::from([
            ("scale_factor".into(), Attribute::scalar(Arc::new(Float32Array::from(vec![0.1])))),
            ("long_name".into(), Attribute::list(Arc::new(StringArray::from(vec!["red", "green"])))),
        ]);
        let written = Metadata { file: file.clone(), image: image.clone(), record: Some(Record::default()) };
        let read = Metadata::parse(&written.into_xml(2).unwrap(), 2).unwrap();
        assert_eq!((read.file, read.image), (file, image));
    }
}
