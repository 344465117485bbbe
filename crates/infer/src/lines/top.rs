//! The options that say where a table starts and what its columns are called.

use tabgrid_core::{Error, OptionDoc, Options, Result};

use super::{Fault, TextFile, as_utf8};

/// What the user says of the top of a file.
#[derive(Clone, Debug)]
pub struct Top {
    /// Lines to pass over.
    pub skip: Option<u64>,
    header: Option<bool>,
    names: Option<Vec<String>>,
}

impl Top {
    pub const SKIP: OptionDoc = ("skip", "the number of lines above the table");
    pub const HEADER: OptionDoc = ("header", "`false` if the first row is data, `true` if it is names");
    pub const NAMES: OptionDoc =
        ("names", "the columns' names, as `a,b,c`; add `header=true` to replace a row of names");

    pub fn from_options(options: &Options) -> Result<Self> {
        let header = options.get("header").map(|text| match text.to_lowercase().as_str() {
            "true" | "yes" => Ok(true),
            "false" | "no" | "none" => Ok(false),
            _ => Err(Error::usage(format!("option `header={text}`: it must be `true` or `false`"))),
        });
        let names = options.get("names").map(|list| list.split(',').map(|name| name.trim().to_owned()).collect());
        Ok(Self { skip: options.parse("skip")?, header: header.transpose()?, names })
    }

    /// Whether the first row is names, if the user has said.
    pub fn has_header(&self) -> Option<bool> {
        self.header.or(self.names.as_ref().map(|_| false))
    }

    /// The user's names, or else those of the `header` at `offset`, or else `width` blanks.
    pub fn names(&self, file: &TextFile, offset: u64, header: Option<Vec<&[u8]>>, width: usize) -> Result<Vec<String>> {
        let name =
            |cell| as_utf8(cell).map(str::to_owned).map_err(|fault| file.locate(offset, Fault { at: 0, ..fault }));
        match (&self.names, header) {
            (Some(names), _) => Ok(names.clone()),
            (None, Some(cells)) => cells.into_iter().map(name).collect(),
            (None, None) => Ok(vec![String::new(); width]),
        }
    }
}
