//! Picks the records out of a document, and holds a block of them as flat trees for any thread to parse.
//!
//! Invariant: unless the user names the records, nothing outside them holds text, or the file is refused.

use std::ops::{ControlFlow, Range};

use tabgrid_core::{Error, Result, limits};
use tabgrid_infer::lines::TextFile;

use crate::tokens::{Visitor, walk};

/// Which elements are rows.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub name: String,
    /// How many elements enclose them. `None` is any number, and lets other content pass unread.
    pub depth: Option<usize>,
}

/// An element, followed by its attributes and descendants, or an attribute, whose name starts with `@`.
struct Node {
    name: Range<usize>,
    /// An element's text with that of its descendants, in `Block::text`; an attribute's value, in `Block::names`.
    text: Range<usize>,
    /// The position after its last descendant.
    end: usize,
    /// It has text of its own other than white space.
    has_words: bool,
    /// It is written as `<name/>`, or marked `xsi:nil`.
    is_null: bool,
}

#[derive(Default)]
pub(crate) struct Block {
    nodes: Vec<Node>,
    names: String,
    text: String,
    pub records: usize,
}

/// One node of a block.
#[derive(Clone, Copy)]
pub(crate) struct Element<'a> {
    block: &'a Block,
    at: usize,
}

impl Block {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + self.names.len() + self.text.len()
    }

    pub fn records(&self) -> impl Iterator<Item = Element<'_>> {
        self.siblings(0..self.nodes.len())
    }

    fn siblings(&self, range: Range<usize>) -> impl Iterator<Item = Element<'_>> {
        let positions = std::iter::successors(Some(range.start), |at| Some(self.nodes.get(*at)?.end));
        positions.take_while(move |at| *at < range.end).map(|at| Element { block: self, at })
    }

    fn name(&mut self, pieces: [&str; 2]) -> Range<usize> {
        let start = self.names.len();
        self.names.extend(pieces);
        start..self.names.len()
    }
}

impl<'a> Element<'a> {
    fn node(self) -> &'a Node {
        &self.block.nodes[self.at]
    }

    pub fn name(self) -> &'a str {
        &self.block.names[self.node().name.clone()]
    }

    pub fn is_attribute(self) -> bool {
        self.name().starts_with('@')
    }

    pub fn members(self) -> impl Iterator<Item = Element<'a>> {
        self.block.siblings(self.at + 1..self.node().end)
    }

    pub fn has_members(self) -> bool {
        self.node().end > self.at + 1
    }

    pub fn has_words(self) -> bool {
        self.node().has_words
    }

    pub fn text(self) -> Option<&'a str> {
        let holder = if self.is_attribute() { &self.block.names } else { &self.block.text };
        (!self.node().is_null).then(|| &holder[self.node().text.clone()])
    }
}

type Emit<'a> = &'a mut dyn FnMut(Block) -> Result<ControlFlow<()>>;

struct Gatherer<'a> {
    choice: Option<&'a Choice>,
    block: Block,
    block_bytes: usize,
    /// The open nodes of the record being read.
    open: Vec<usize>,
    /// The open elements around it.
    depth: usize,
    outside: Vec<(String, String)>,
    emit: Emit<'a>,
}

/// Gives `emit` the chosen records in blocks of about `block_bytes`. Returns the attributes of the elements around
/// them, and whether the end was reached.
pub(crate) fn gather(
    file: &TextFile,
    choice: &Choice,
    block_bytes: usize,
    emit: Emit<'_>,
) -> Result<(Vec<(String, String)>, bool)> {
    let mut gatherer = Gatherer::new(Some(choice), block_bytes, emit);
    let is_whole = walk(file, &mut gatherer)?;
    if is_whole && gatherer.block.records > 0 {
        let _: ControlFlow<()> = (gatherer.emit)(gatherer.block)?;
    }
    Ok((gatherer.outside, is_whole))
}

/// The start of the document, about `bytes` of it, as one record.
pub(crate) fn outline(file: &TextFile, bytes: usize) -> Result<Block> {
    let mut keep = |_| Ok(ControlFlow::Continue(()));
    let mut gatherer = Gatherer::new(None, bytes, &mut keep);
    walk(file, &mut gatherer)?;
    while gatherer.end_node() {}
    Ok(gatherer.block)
}

impl<'a> Gatherer<'a> {
    fn new(choice: Option<&'a Choice>, block_bytes: usize, emit: Emit<'a>) -> Self {
        Self { choice, block: Block::default(), block_bytes, open: Vec::new(), depth: 0, outside: Vec::new(), emit }
    }

    fn end_node(&mut self) -> bool {
        let Some(at) = self.open.pop() else { return false };
        (self.block.nodes[at].end, self.block.nodes[at].text.end) = (self.block.nodes.len(), self.block.text.len());
        true
    }

    fn refuse_stray(&self, what: &str) -> Result<()> {
        match self.choice {
            Some(Choice { name, depth: Some(_) }) => {
                Err(Error::refused(format!("{what} stands beside the `{name}` records"))
                    .help("name the elements that are rows, as in `--in-opt record=NAME`, to leave the rest out"))
            }
            _ => Ok(()),
        }
    }

    fn check_size(&self) -> Result<()> {
        limits::check("a record", self.block.bytes().saturating_sub(self.block_bytes) as u64, limits::FIELD_BYTES)
            .map(drop)
    }
}

impl Visitor for Gatherer<'_> {
    fn open(&mut self, name: &str, is_empty: bool) -> Result<()> {
        if let (Some(choice), []) = (self.choice, &self.open[..]) {
            let is_named = name == choice.name || name.split_once(':').is_some_and(|(_, local)| local == choice.name);
            if !is_named || choice.depth.is_some_and(|depth| depth != self.depth) {
                self.depth += 1;
                let is_stray = choice.depth.is_some_and(|depth| self.depth > depth);
                return if is_stray { self.refuse_stray(&format!("the element `{name}`")) } else { Ok(()) };
            }
        }
        let (name, start) = (self.block.name(["", name]), self.block.text.len());
        self.open.push(self.block.nodes.len());
        self.block.nodes.push(Node { name, text: start..start, end: 0, has_words: false, is_null: is_empty });
        self.check_size()
    }

    fn attribute(&mut self, name: &str, value: &str) -> Result<()> {
        match self.open.last() {
            Some(&at) if name == "xsi:nil" => self.block.nodes[at].is_null |= matches!(value, "true" | "1"),
            _ if name == "xml:space" || name.starts_with("xsi:") => {}
            Some(_) => {
                let (name, text) = (self.block.name(["@", name]), self.block.name(["", value]));
                let end = self.block.nodes.len() + 1;
                self.block.nodes.push(Node { name, text, end, has_words: true, is_null: false });
            }
            None if self.outside.iter().any(|(other, _)| other == name) => {
                self.refuse_stray(&format!("the attribute `{name}`"))?
            }
            None if self.depth == 1 || self.choice.is_some_and(|choice| choice.depth.is_some()) => {
                self.outside.push((name.into(), value.into()));
            }
            None => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<()> {
        let has_words = !text.trim_ascii_start().is_empty();
        let Some(&at) = self.open.last() else { return if has_words { self.refuse_stray("text") } else { Ok(()) } };
        self.block.nodes[at].has_words |= has_words;
        self.block.text.push_str(text);
        self.check_size()
    }

    fn close(&mut self) -> Result<ControlFlow<()>> {
        let was_inside = self.end_node();
        self.depth -= usize::from(!was_inside);
        let ends_record = was_inside && self.open.is_empty();
        self.block.records += usize::from(ends_record);
        match self.choice {
            _ if self.block.bytes() < self.block_bytes => Ok(ControlFlow::Continue(())),
            None => Ok(ControlFlow::Break(())),
            Some(_) if ends_record => (self.emit)(std::mem::take(&mut self.block)),
            Some(_) => Ok(ControlFlow::Continue(())),
        }
    }
}
