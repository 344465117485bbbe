//! A file that is one JSON object: finds the table in it, and restates that as one row to a line.
//!
//! Values are copied as they were typed. What stands beside the table becomes attributes.

use std::borrow::Cow;

use indexmap::IndexMap;
use tabgrid_core::{Attribute, Attributes, Error, Result, unique_names};

use crate::canonical::{close, repeated_key};
use crate::cursor::Cursor;
use crate::string::key_text;

const ORIENTS: [&str; 7] = ["row", "records", "table", "split", "columns", "index", "list"];

/// The rows as JSON Lines, and the members that are no part of them.
pub(crate) struct Restated {
    pub lines: Vec<u8>,
    /// The columns that the object names, whether or not any row has them.
    pub columns: Vec<String>,
    pub attributes: Attributes,
    /// The object holds no table, and is a row itself.
    pub is_one_row: bool,
}

/// The members of an object, with their values as typed.
type Object<'a> = IndexMap<Cow<'a, str>, &'a str>;

/// `text` is one well-formed object. `orient` and `path` are the options of those names.
pub(crate) fn restate(text: &str, orient: Option<&str>, path: Option<&str>) -> Result<Restated> {
    let (mut top, mut attributes) = (object(text)?, Attributes::new());
    let orient = match (orient, path) {
        (Some(orient), _) => orient,
        (None, Some(_)) => "records",
        (None, None) => recognise(&top)?,
    };
    let (mut lines, mut columns) = (Lines::default(), Vec::new());
    match orient {
        "row" => {
            lines.object(top.iter().map(|(key, value)| (key.as_ref(), *value)));
        }
        "records" | "table" => {
            let path = path.map(str::to_owned).or_else(|| only_table(&top)).ok_or_else(|| no_one_table(&top))?;
            let rows = descend(&mut top, "", &path, &mut attributes)?;
            items(rows)?.into_iter().for_each(|row| lines.raw(row));
        }
        "split" => {
            columns = split(&mut top, &mut lines)?;
            keep(&top, "", &mut attributes);
        }
        "columns" => columns = by_columns(&top, &mut lines)?,
        "index" => by_index(&top, &mut lines)?,
        "list" => columns = by_lists(&top, &mut lines)?,
        other => return Err(Error::unknown("orient", other, ORIENTS)),
    }
    Ok(Restated { lines: lines.0, columns, attributes, is_one_row: orient == "row" })
}

fn recognise(top: &Object<'_>) -> Result<&'static str> {
    let all = |bracket| !top.is_empty() && top.values().all(|value| value.starts_with(bracket));
    let has = |key| top.get(key).is_some_and(|value| value.starts_with('['));
    if has("columns") && has("data") && !holds_objects(top["data"]) && !holds_objects(top["columns"]) {
        return Ok("split");
    }
    if top.values().any(|value| holds_objects(value)) {
        return Ok("records");
    }
    if all('[') {
        let lengths = top.values().map(|list| Ok(items(list)?.len())).collect::<Result<Vec<_>>>()?;
        return Ok(if lengths.iter().all(|length| *length == lengths[0]) { "list" } else { "row" });
    }
    if !all('{') {
        return Ok("row");
    }
    let numbered = |object: &Object<'_>| object.keys().all(|key| key.parse::<i64>().is_ok());
    match (numbered(top), numbered(&object(top[0])?)) {
        (false, true) => Ok("columns"),
        (true, false) => Ok("index"),
        _ => Err(Error::refused("the file is an object of objects, whose outer keys may name columns or rows").help(
            "pass `--in-opt orient=columns` (pandas' default), `orient=index` for rows, `orient=row` for one row, \
             or `path=a.b` for an array inside",
        )),
    }
}

fn holds_objects(value: &str) -> bool {
    value.strip_prefix('[').is_some_and(|items| items.trim_ascii_start().starts_with('{'))
}

fn only_table(top: &Object<'_>) -> Option<String> {
    let mut tables = top.iter().filter(|(_, value)| holds_objects(value));
    tables.next().filter(|_| tables.next().is_none()).map(|(key, _)| key.to_string())
}

fn no_one_table(top: &Object<'_>) -> Error {
    let arrays: Vec<&str> =
        top.iter().filter(|(_, value)| holds_objects(value)).map(|(key, _)| &**key).take(9).collect();
    Error::refused(format!("the file's object does not hold exactly one array of objects ({})", arrays.join(", ")))
        .help("choose an array with `--in-opt path=KEY`, or read it all as one row with `--in-opt orient=row`")
}

/// The value at a path of keys joined by dots. The other values on the way become attributes.
/// `above` is the path to `top`, with a dot after each key.
fn descend<'a>(top: &mut Object<'a>, above: &str, path: &str, attributes: &mut Attributes) -> Result<&'a str> {
    let (key, rest) = path.split_once('.').filter(|_| !top.contains_key(path)).unwrap_or((path, ""));
    let value = top.shift_remove(key).ok_or_else(|| Error::unknown("key", key, top.keys().map(|key| &**key)))?;
    top.retain(|_, other| !holds_objects(other));
    keep(top, above, attributes);
    if rest.is_empty() { Ok(value) } else { descend(&mut object(value)?, &format!("{above}{key}."), rest, attributes) }
}

/// A member whose name is taken gets the path `above` it too.
fn keep(members: &Object<'_>, above: &str, attributes: &mut Attributes) {
    for (key, text) in members {
        // A float would round a long integer, and `NaN` is no JSON value, so those stay text.
        let long = text.split(|letter: char| !letter.is_ascii_digit()).any(|digits| digits.len() > 19);
        let value = serde_json::from_str(text).ok().filter(|_| !long || text.starts_with('"'));
        let name = match attributes.contains_key(&**key) {
            true => {
                free_name(&format!("{above}{key}"), |name| attributes.contains_key(name) || members.contains_key(name))
            }
            false => key.to_string(),
        };
        attributes.insert(name, value.map_or_else(|| Attribute::text(*text), Attribute::from_json));
    }
}

/// pandas' `split`: `{"columns": [...], "index": [...], "data": [[...], ...]}`. Returns the columns.
fn split(top: &mut Object<'_>, lines: &mut Lines) -> Result<Vec<String>> {
    let mut take = |key: &str| top.shift_remove(key).map(items).transpose();
    let (Some(columns), Some(rows), labels) = (take("columns")?, take("data")?, take("index")?) else {
        return Err(Error::refused("the object lacks `columns` or `data`, which `orient=split` needs"));
    };
    if labels.as_ref().is_some_and(|labels| labels.len() != rows.len()) {
        return Err(Error::damaged("`index` and `data` differ in length"));
    }
    let name = |raw: &&str| {
        if raw.starts_with('"') { Ok(Cursor::new(raw).string()?.text()?.into()) } else { Ok((*raw).into()) }
    };
    let names = unique_names(columns.iter().map(name).collect::<Result<Vec<String>>>()?);
    let index = free_name("index", |name| names.iter().any(|other| other == name));
    let labels = labels.filter(|labels| !counts_up(labels.iter().copied()));
    for (row, values) in rows.into_iter().enumerate() {
        let values = items(values)?;
        if values.len() != names.len() {
            return Err(Error::damaged(format!("row {row} has {} values for {} columns", values.len(), names.len())));
        }
        let label = labels.as_ref().map(|labels| (index.as_str(), labels[row]));
        lines.object(label.into_iter().chain(names.iter().map(String::as_str).zip(values)));
    }
    Ok(labels.map(|_| index).into_iter().chain(names).collect())
}

/// pandas' `columns`: `{"name": {"label": value, ...}, ...}`. Returns the columns.
fn by_columns<'a>(top: &'a Object<'_>, lines: &mut Lines) -> Result<Vec<String>> {
    let mut rows: IndexMap<Cow<'a, str>, Vec<(&str, &str)>> = IndexMap::new();
    for (name, column) in top {
        for (label, value) in object(column)? {
            rows.entry(label).or_default().push((name, value));
        }
    }
    let index = free_name("index", |name| top.contains_key(name));
    let labels = labels(&rows.keys().map(|label| &**label).collect::<Vec<_>>());
    for (row, values) in rows.values().enumerate() {
        lines.object(labels.get(row).map(|label| (&*index, &**label)).into_iter().chain(values.iter().copied()));
    }
    Ok(labels.first().map(|_| index).into_iter().chain(top.keys().map(Cow::to_string)).collect())
}

/// pandas' `index`: `{"label": {"name": value, ...}, ...}`.
fn by_index(top: &Object<'_>, lines: &mut Lines) -> Result<()> {
    let rows = top.values().map(|row| object(row)).collect::<Result<Vec<_>>>()?;
    let index = free_name("index", |name| rows.iter().any(|row| row.contains_key(name)));
    let labels = labels(&top.keys().map(|label| &**label).collect::<Vec<_>>());
    for (row, values) in rows.iter().enumerate() {
        let values = values.iter().map(|(key, value)| (&**key, *value));
        lines.object(labels.get(row).map(|label| (&*index, &**label)).into_iter().chain(values));
    }
    Ok(())
}

/// `{"name": [value, ...], ...}`. Returns the columns.
fn by_lists(top: &Object<'_>, lines: &mut Lines) -> Result<Vec<String>> {
    let columns = top.values().map(|column| items(column)).collect::<Result<Vec<_>>>()?;
    let rows = columns.first().map_or(0, Vec::len);
    if columns.iter().any(|column| column.len() != rows) {
        return Err(Error::refused("the arrays differ in length").help("pass `--in-opt orient=row`"));
    }
    (0..rows).for_each(|row| lines.object(top.keys().zip(&columns).map(|(key, column)| (&**key, column[row]))));
    // One empty array alone is rather an answer with no records.
    Ok(top.keys().filter(|_| rows > 0 || top.len() > 1).map(Cow::to_string).collect())
}

/// Row labels as JSON values, or none if they only count the rows. A key is always a string, so labels that
/// are all plain integers were numbers.
fn labels(keys: &[&str]) -> Vec<String> {
    if counts_up(keys.iter().copied()) {
        return Vec::new();
    }
    let numbers = keys.iter().all(|key| key.parse::<i64>().is_ok_and(|number| number.to_string() == *key));
    keys.iter().map(|&key| if numbers { key.into() } else { serde_json::Value::from(key).to_string() }).collect()
}

fn counts_up<'a>(labels: impl Iterator<Item = &'a str>) -> bool {
    labels.enumerate().all(|(row, label)| label == itoa::Buffer::new().format(row))
}

fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    while is_taken(&name) {
        name.push('_');
    }
    name
}

fn opened<'a>(text: &'a str, bracket: u8, what: &str) -> Result<Cursor<'a>> {
    let mut cursor = Cursor::new(text);
    if cursor.peek() != bracket {
        return Err(cursor.unexpected(what).help("check the `orient` and `path` options"));
    }
    Ok(cursor)
}

fn object(text: &str) -> Result<Object<'_>> {
    let mut members = Object::new();
    opened(text, b'{', "an object")?.members(|cursor, key| match members.insert(key.text()?, cursor.raw(0)?) {
        Some(_) => Err(repeated_key(key.raw)),
        None => Ok(()),
    })?;
    Ok(members)
}

fn items(text: &str) -> Result<Vec<&str>> {
    let mut items = Vec::new();
    opened(text, b'[', "an array")?.items(|cursor| cursor.raw(0).map(|item| items.push(item)))?;
    Ok(items)
}

#[derive(Default)]
struct Lines(Vec<u8>);

impl Lines {
    fn raw(&mut self, row: &str) {
        on_one_line(row.as_bytes(), &mut self.0);
        self.0.push(b'\n');
    }

    fn object<'a>(&mut self, members: impl Iterator<Item = (&'a str, &'a str)>) {
        self.0.push(b'{');
        for (key, value) in members {
            self.0.extend(key_text(key));
            on_one_line(value.as_bytes(), &mut self.0);
            self.0.push(b',');
        }
        close(&mut self.0, b'}');
        self.0.push(b'\n');
    }
}

/// Adds well-formed JSON without its line ends and the indentation after them. No string holds a bare line end.
#[inline]
pub(crate) fn on_one_line(mut json: &[u8], out: &mut Vec<u8>) {
    while let Some(end) = memchr::memchr2(b'\n', b'\r', json) {
        out.extend_from_slice(&json[..end]);
        json = json[end..].trim_ascii_start();
    }
    out.extend_from_slice(json);
}
