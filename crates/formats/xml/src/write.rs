//! Writes one element to a row, with one child to a column. A null is `<name/>`.

use std::sync::atomic::{AtomicBool, Ordering};

use tabgrid_core::{Batches, Commit, Error, Group, Output, Result, ResultExt, Sink, WriteOptions};
use tabgrid_infer::Printer;
use tabgrid_infer::lines::TextOutput;

use crate::names::escape;

/// The root's attribute that names the columns of a table with no rows.
pub(crate) const COLUMNS_ATTRIBUTE: &str = "tabgrid-columns";

struct Writer {
    output: TextOutput,
    root: String,
    record: Tags,
    columns: Vec<Tags>,
    has_rows: AtomicBool,
}

struct Tags {
    name: String,
    open: String,
    close: String,
}

impl Tags {
    fn new(name: &str) -> Result<Self> {
        if name.is_empty() {
            return Err(Error::refused("an XML element needs a name").help("give it one with `--rename`"));
        }
        let escaped = escape(name);
        Ok(Self { name: name.into(), open: format!("<{escaped}>"), close: format!("</{escaped}>") })
    }
}

pub(crate) fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let name = |key, usual| options.options.get(key).filter(|name| !name.is_empty()).unwrap_or(usual);
    Ok(Box::new(Writer {
        columns: tree.variables.iter().map(|variable| Tags::new(&variable.name)).collect::<Result<_>>()?,
        record: Tags::new(name("record", "row"))?,
        root: escape(name("root", "data")),
        output: TextOutput::create(output)?,
        has_rows: AtomicBool::new(false),
    }))
}

fn escape_text(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let (bytes, mut copied) = (text.as_bytes(), 0);
    for (at, byte) in bytes.iter().enumerate().filter(|(_, byte)| matches!(byte, ..b' ' | b'&' | b'<' | b'>' | 0xef)) {
        let reference: &[u8] = match (byte, &bytes[at + 1..]) {
            (b'&', _) => b"&amp;",
            (b'<', _) => b"&lt;",
            (b'>', _) => b"&gt;",
            // A reader turns a bare one into a line feed.
            (b'\r', _) => b"&#13;",
            (b'\n' | b'\t', _) => continue,
            (..b' ', _) | (_, [0xbf, 0xbe | 0xbf, ..]) => {
                let code = text[at..].chars().next().map_or(0, u32::from);
                return Err(Error::refused(format!("XML cannot hold the character U+{code:04X}"))
                    .help("leave the column out with `--drop`, or choose another format"));
            }
            _ => continue,
        };
        out.extend_from_slice(&bytes[copied..at]);
        out.extend_from_slice(reference);
        copied = at + 1;
    }
    out.extend_from_slice(&bytes[copied..]);
    Ok(())
}

impl Writer {
    fn print(&self, printers: &[Printer], row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(self.record.open.as_bytes());
        for (printer, tags) in printers.iter().zip(&self.columns) {
            out.extend_from_slice(tags.open.as_bytes());
            if printer.is_null(row) {
                out.insert(out.len() - 1, b'/');
                continue;
            }
            match printer.text(row) {
                Some(text) => escape_text(text, out).in_variable(&tags.name)?,
                None => printer.print(row, out),
            }
            out.extend_from_slice(tags.close.as_bytes());
        }
        out.extend_from_slice(self.record.close.as_bytes());
        out.push(b'\n');
        Ok(())
    }

    fn write(&self, text: String) -> Result<()> {
        self.output.encode(vec![text.into_bytes()])?()
    }

    fn begin(&self, attributes: &str) -> Result<()> {
        self.write(format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{}{attributes}>\n", self.root))
    }
}

impl Sink for Writer {
    fn encode_rows(&self, _group: &str, batches: Batches) -> Result<Commit<'_>> {
        let mut blocks = Vec::new();
        for batch in batches {
            let (batch, mut block) = (batch?, Vec::new());
            let printers = batch.columns().iter().map(Printer::new).collect::<Result<Vec<_>>>()?;
            (0..batch.num_rows()).try_for_each(|row| self.print(&printers, row, &mut block))?;
            blocks.push(block);
        }
        let has_rows = blocks.iter().any(|block| !block.is_empty());
        let commit = self.output.encode(blocks)?;
        Ok(Box::new(move || {
            if has_rows && !self.has_rows.swap(true, Ordering::Relaxed) {
                self.begin("")?;
            }
            commit()
        }))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        if !self.has_rows.load(Ordering::Relaxed) {
            let names: Vec<String> = self.columns.iter().map(|tags| escape(&tags.name)).collect();
            self.begin(&format!(" {COLUMNS_ATTRIBUTE}=\"{}\"", names.join(" ")))?;
        }
        self.write(format!("</{}>\n", self.root))?;
        self.output.finish()
    }
}
