//! The Dataset Descriptor Structure: names, types and shapes.

use tabgrid_core::{ByteOrder, Error, Result, StoredType, limits};

use crate::tokens::Tokens;

#[derive(Clone, Debug)]
pub struct Declaration {
    /// As the server spells it, with its escapes.
    pub name: String,
    /// Sizes, with their names where they have any.
    pub dimensions: Vec<(Option<String>, u64)>,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Atomic(StoredType),
    Structure(Vec<Declaration>),
    Sequence(Vec<Declaration>),
    /// The array, then its maps.
    Grid(Vec<Declaration>),
}

impl Declaration {
    pub fn shape(&self) -> Vec<u64> {
        self.dimensions.iter().map(|(_, size)| *size).collect()
    }

    pub fn members(&self) -> &[Self] {
        match &self.kind {
            Kind::Atomic(_) => &[],
            Kind::Structure(members) | Kind::Sequence(members) | Kind::Grid(members) => members,
        }
    }
}

pub const fn integer(bytes: usize, signed: bool) -> StoredType {
    StoredType::Int { bytes, signed, order: ByteOrder::Big }
}

pub fn atomic_type(name: &str) -> Option<StoredType> {
    Some(match name.to_lowercase().as_str() {
        "byte" => integer(1, false),
        "int16" => integer(2, true),
        "uint16" => integer(2, false),
        "int32" => integer(4, true),
        "uint32" => integer(4, false),
        "float32" => StoredType::Float { bytes: 4, order: ByteOrder::Big },
        "float64" => StoredType::Float { bytes: 8, order: ByteOrder::Big },
        "string" | "url" => StoredType::Text { utf8: true },
        _ => return None,
    })
}

pub fn parse(text: &str) -> Result<Vec<Declaration>> {
    let mut tokens = Tokens::new(text);
    tokens.keyword("Dataset")?;
    block(&mut tokens, 0)
}

fn block(tokens: &mut Tokens<'_>, depth: usize) -> Result<Vec<Declaration>> {
    limits::check_nesting("structures", depth)?;
    tokens.expect('{')?;
    let mut members = Vec::new();
    while !tokens.take('}') {
        let mut word = tokens.word()?;
        // `Array:` and `Maps:` label the parts of a grid.
        if tokens.take(':') {
            if tokens.take('}') {
                break;
            }
            word = tokens.word()?;
        }
        members.push(declaration(&word, tokens, depth)?);
    }
    Ok(members)
}

fn declaration(type_name: &str, tokens: &mut Tokens<'_>, depth: usize) -> Result<Declaration> {
    let unknown = || Error::damaged(format!("the server declares a type `{type_name}`, which DAP2 does not have"));
    let kind = match type_name.to_lowercase().as_str() {
        "structure" => Kind::Structure(block(tokens, depth + 1)?),
        "sequence" => Kind::Sequence(block(tokens, depth + 1)?),
        "grid" => Kind::Grid(block(tokens, depth + 1)?),
        _ => Kind::Atomic(atomic_type(type_name).ok_or_else(unknown)?),
    };
    let mut declared = Declaration { name: tokens.word()?.into_owned(), dimensions: Vec::new(), kind };
    while tokens.take('[') {
        let first = tokens.word()?;
        let (name, size) = if tokens.take('=') { (Some(first.into_owned()), tokens.word()?) } else { (None, first) };
        declared.dimensions.push((name, size.parse().map_err(|_| Error::damaged(format!("`{size}` is not a size")))?));
        tokens.expect(']')?;
    }
    tokens.expect(';')?;
    limits::check_shape(&declared.shape())?;
    Ok(declared)
}
