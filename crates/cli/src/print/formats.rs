//! `formats` for a person.

use tabgrid::Result;
use tabgrid::core::{OptionDoc, format_named};

use super::{Table, lines};

/// The table of all formats, or one format with its options.
pub(crate) fn formats(name: Option<&str>) -> Result<()> {
    let chosen = name.map(format_named).transpose()?;
    let mut table = Table::new(["format", "extensions", "can", "what it is"]);
    let mut options = Table::default();
    for format in tabgrid::formats().iter().filter(|format| chosen.is_none_or(|chosen| chosen.name == format.name)) {
        let edits = format.writer.iter().flat_map(|(_, it)| {
            [(true, "write"), (it.appends, "append"), (it.writes_regions, "put"), (it.edits_attributes, "attr")]
        });
        let can: Vec<&str> =
            std::iter::once("read").chain(edits.filter(|(can, _)| *can).map(|(_, verb)| verb)).collect();
        table.push([format.name, &format.extensions.join(" "), &can.join(" "), format.summary]);
        let mut list = |flag: &str, docs: &[OptionDoc]| match chosen {
            Some(_) => docs.iter().for_each(|(key, help)| options.push([flag, key, help])),
            None if docs.is_empty() => {}
            None => options.push([format.name, flag, &docs.iter().map(|(key, _)| *key).collect::<Vec<_>>().join(" ")]),
        };
        list("--in-opt", format.read_options);
        list("--out-opt", format.write_options);
        if let Some((_, holds)) = format.writer.filter(|(_, holds)| chosen.is_some() && !holds.codecs.is_empty()) {
            options.push(["--compression", "", &holds.codecs.join(", ")]);
        }
    }
    let hint = chosen.is_none().then(|| "\n`tabgrid formats NAME` explains a format's options.".to_owned());
    lines(table.lines("").into_iter().chain([String::new()]).chain(options.lines("")).chain(hint))
}
