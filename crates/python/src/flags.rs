//! Keyword arguments, as `tabgrid._flags` spells them, and the library values that they stand for.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tabgrid::core::parse_size;
use tabgrid::core::values::parse_type;
use tabgrid::{Codec, Context, Destination, Error, Query, Result, Target};

use crate::handle::Handle;
use crate::running::{Running, raised};

type Pairs = Vec<(String, String)>;

/// What a command reads.
#[derive(FromPyObject)]
pub enum Input {
    Open(Py<Handle>),
    Paths(Vec<String>),
}

impl Input {
    fn is_remote(&self) -> bool {
        matches!(self, Self::Paths(paths) if paths.iter().any(|path| tabgrid::storage::is_url(path)))
    }
}

/// The arguments that are not yet taken.
pub struct Flags<'py> {
    left: Bound<'py, PyDict>,
    is_remote: bool,
}

impl<'py> Flags<'py> {
    pub fn new(flags: &Bound<'py, PyDict>) -> PyResult<Self> {
        Ok(Self { left: flags.copy()?, is_remote: false })
    }

    pub fn optional<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(value) = self.left.get_item(name)? else { return Ok(None) };
        self.left.del_item(name)?;
        let wrong = |error: T::Error| PyTypeError::new_err(format!("argument `{name}`: {}", error.into()));
        value.extract::<T>().map(Some).map_err(wrong)
    }

    pub fn or_default<T: FromPyObjectOwned<'py> + Default>(&self, name: &str) -> PyResult<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    pub fn required<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.optional(name)?.ok_or_else(|| PyTypeError::new_err(format!("argument `{name}` is missing")))
    }

    pub fn parsed<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> PyResult<Option<T>> {
        self.optional::<String>(name)?.as_deref().map(parse).transpose().map_err(raised)
    }

    /// The value that the argument names among `choices`; without it, the first.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
        let find = |text: &str| {
            let unknown = || Error::unknown(&format!("choice of `{name}`"), text, choices.iter().map(|it| it.0));
            choices.iter().find(|it| it.0 == text).map(|it| it.1).ok_or_else(unknown)
        };
        Ok(self.parsed(name, find)?.unwrap_or(choices[0].1))
    }

    /// Everything in the input that the argument `name` holds.
    pub fn input(&mut self, name: &str) -> PyResult<Query> {
        let input: Input = self.required(name)?;
        self.is_remote |= input.is_remote();
        Ok(match input {
            Input::Paths(paths) => Query::new(paths),
            Input::Open(handle) => Query::of(handle.get().settled(self.left.py())?.source.clone()),
        })
    }

    /// The argument `input`, with the reading flags.
    pub fn query(&mut self) -> PyResult<Query> {
        let whole = self.input("input")?;
        self.reading(whole)
    }

    pub fn reading(&self, whole: Query) -> PyResult<Query> {
        let types = self.or_default::<Pairs>("types")?.into_iter().map(|(name, text)| Ok((name, parse_type(&text)?)));
        Ok(Query {
            group: self.optional("group")?,
            vars: self.or_default("vars")?,
            drop: self.or_default("drop")?,
            slice: self.optional("slice")?,
            sel: self.optional("sel")?,
            condition: self.optional("where")?,
            row_groups: self.optional("row_groups")?,
            types: types.collect::<Result<_>>().map_err(raised)?,
            rename: self.or_default("rename")?,
            with: self.or_default("with_")?,
            decode: self.or_default("decode")?,
            dim: self.optional("dim")?,
            dims: self.or_default("dims")?,
            from: self.optional("from_")?,
            options: self.or_default::<Pairs>("in_opt")?.into_iter().collect(),
            ..whole
        })
    }

    /// The argument `out`, with the writing flags.
    pub fn target(&mut self) -> PyResult<Target> {
        let path: String = self.or_default("out")?;
        self.is_remote |= tabgrid::storage::is_url(&path);
        Ok(Target {
            path,
            to: self.optional("to")?,
            compression: self.parsed("compression", Codec::parse_choice)?,
            chunks: self.optional("chunks")?,
            row_group_rows: self.optional("row_group_rows")?,
            row_group_by: self.or_default("row_group_by")?,
            options: self.or_default::<Pairs>("out_opt")?.into_iter().collect(),
            overwrite: self.or_default("overwrite")?,
            lossy: self.or_default("lossy")?,
        })
    }

    /// `out` or `in_place`, if either is given.
    pub fn optional_destination(&mut self) -> PyResult<Option<Destination>> {
        let target = self.target()?;
        match (self.or_default("in_place")?, target.path.is_empty()) {
            (true, true) => Ok(Some(Destination::InPlace(target))),
            (false, false) => Ok(Some(Destination::New(target))),
            (false, true) => Ok(None),
            (true, false) => Err(PyTypeError::new_err("pass `out` or `in_place=True`, not both")),
        }
    }

    pub fn destination(&mut self) -> PyResult<Destination> {
        self.optional_destination()?.ok_or_else(|| PyTypeError::new_err("pass `out`, or `in_place=True`"))
    }

    /// Takes the running flags, and refuses any argument that is left.
    pub fn finish(self) -> PyResult<Running> {
        let default = self.parsed("memory", parse_size)?.map_or_else(tabgrid::default_context, Context::with_memory);
        let default = if self.is_remote { default.for_network() } else { default };
        let context = Context {
            threads: self.optional("threads")?.map_or(default.threads, NonZeroUsize::get),
            temp_dir: self.optional::<PathBuf>("temp_dir")?.unwrap_or(default.temp_dir.clone()),
            ..default
        };
        let quiet = self.or_default("quiet")?;
        match self.left.keys().iter().next() {
            Some(name) => Err(PyTypeError::new_err(format!("unexpected keyword argument `{name}`"))),
            None => Ok(Running { context, quiet }),
        }
    }
}
