//! What the user may ask of a reader or a writer.

use std::fmt::Display;
use std::str::FromStr;

use arrow::datatypes::DataType;
use indexmap::IndexMap;

use crate::{Codec, Context, Error, Result};

/// A format's own `key=value` settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(IndexMap<String, String>);

/// A key that a format accepts in `--in-opt` or `--out-opt`, and its help text.
pub type OptionDoc = (&'static str, &'static str);

impl Options {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.parse().map_err(|why| Error::usage(format!("option `{key}={text}`: {why}")));
        self.get(key).map(parse).transpose()
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Display) {
        self.0.insert(key.into(), value.to_string());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses a key that `format` does not document.
    pub fn check(&self, format: &str, documented: &[OptionDoc]) -> Result<()> {
        let known = || documented.iter().map(|(key, _)| *key);
        match self.0.keys().find(|key| !known().any(|other| other == *key)) {
            Some(key) => Err(Error::unknown(&format!("{format} option"), key, known())),
            None => Ok(()),
        }
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// What a reader is told.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    pub context: Context,
    /// `--in-opt`, with only documented keys.
    pub options: Options,
    /// Columns that a text source must parse as this type instead of guessing. Names that it lacks are ignored.
    /// Any other source may decode to these types where that saves work; the engine casts what it does not.
    pub types: Vec<(String, DataType)>,
    /// A text source must look at every row before it states its types.
    pub settle_types: bool,
    /// A source may leave out the stored sizes that take work to find.
    pub skip_sizes: bool,
}

impl ReadOptions {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            options: Options::default(),
            types: Vec::new(),
            settle_types: false,
            skip_sizes: false,
        }
    }
}

/// What a writer is told. Chunks and codecs are in each variable's layout.
#[derive(Clone, Debug)]
pub struct WriteOptions {
    pub context: Context,
    /// `--out-opt`, over the source's [`flavour`](crate::Source::flavour) where that is kept.
    pub options: Options,
    /// `--compression`, where the user gave it: `Some(None)` is `none`.
    pub compression: Option<Option<Codec>>,
    /// The user accepts a loss that only the writer can see, which it then names in a note.
    pub lossy: bool,
}

impl WriteOptions {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), options: Options::default(), compression: None, lossy: false }
    }
}
