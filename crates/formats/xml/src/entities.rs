//! Entity references: XML's own five, and those that the document declares as plain text.
//!
//! Invariants: nothing outside the file is ever read, and no entity is longer than [`LONGEST`], so text
//! grows by a bounded factor. Any other entity is refused where it is used.

use std::collections::HashMap;

use quick_xml::escape::{resolve_xml_entity, unescape_with};
use tabgrid_core::Error;

const LONGEST: usize = 256;

#[derive(Default)]
pub(crate) struct Entities(HashMap<String, Option<String>>);

impl Entities {
    /// Reads the `<!ENTITY name "text">` declarations in a document type.
    pub fn declare(&mut self, mut doctype: &str) {
        while let Some(start) = doctype.find(['<', '"', '\'']) {
            let rest = &doctype[start..];
            if let Some((name, value)) =
                rest.strip_prefix("<!ENTITY").and_then(|it| it.trim_start().split_once(char::is_whitespace))
            {
                let text = self.replacement(value.trim_start());
                self.0.entry(name.to_owned()).or_insert(text);
            }
            let end = match &rest[..1] {
                "<" if rest.starts_with("<!--") => "-->",
                "<" => "",
                quote => quote,
            };
            doctype = rest[1..].split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn replacement(&self, value: &str) -> Option<String> {
        let quote = value.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        let (literal, _) = value[1..].split_once(quote).filter(|(literal, _)| literal.len() <= LONGEST)?;
        // XML reads a replacement again, so markup in it, even as `&#60;` or `&#38;`, is not text.
        let markup = |text: &str| text.contains(['<', '&']);
        let plain = unescape_with(literal, |_| Some("")).is_ok_and(|first| !markup(&first));
        let text = unescape_with(literal, |name| self.get(name)).ok()?;
        (plain && text.len() <= LONGEST).then(|| text.into_owned())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        resolve_xml_entity(name).or_else(|| self.0.get(name)?.as_deref())
    }
}

pub(crate) fn unexpanded(name: &str) -> Error {
    Error::refused(format!("the entity `&{name};` is not declared in this file as plain text of up to {LONGEST} bytes"))
        .help("if you trust the file, expand its entities first, as with `xmllint --noent`")
}
