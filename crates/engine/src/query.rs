//! What to read: the inputs, the selection and the shaping, and the order in which they apply.

use std::sync::Arc;

use arrow::datatypes::DataType;
use tabgrid_core::{Context, Error, ErrorKind, Group, Options, ReadOptions, Result, ResultExt, Source, Variable};

use crate::many::{Members, Opener, join_grids, join_tables};
use crate::open::{Found, Pipes, find, named_format};
use crate::select::{self, Slice};
use crate::{Dataset, OpenFile, cf, expression, fit, reshape};

/// The inputs of a command with its reading, selection and shaping flags. Names in all of them are the
/// input's own: `rename` applies last.
#[derive(Clone, Default)]
pub struct Query {
    /// Paths, globs, folders or URLs, or `-` for standard input. Several are one dataset.
    pub inputs: Vec<String>,
    /// Values to read in place of `inputs`.
    pub source: Option<Arc<dyn Source>>,
    /// `--from`
    pub from: Option<String>,
    /// `--in-opt`
    pub options: Options,
    /// `--group`
    pub group: Option<String>,
    /// `--vars`
    pub vars: Vec<String>,
    /// `--drop`
    pub drop: Vec<String>,
    /// `--slice`
    pub slice: Option<String>,
    /// `--sel`
    pub sel: Option<String>,
    /// `--where`
    pub condition: Option<String>,
    /// `--row-groups`
    pub row_groups: Option<String>,
    /// `--types`
    pub types: Vec<(String, DataType)>,
    /// `--rename`
    pub rename: Vec<(String, String)>,
    /// `--with`, as names and expressions
    pub with: Vec<(String, String)>,
    /// `--decode`
    pub decode: bool,
    /// `--dim`
    pub dim: Option<String>,
    /// `--dims`
    pub dims: Vec<String>,
    /// Shared by clones, so that standard input is read once.
    #[doc(hidden)]
    pub pipes: Pipes,
}

/// Calls `job(false)`, and if types guessed from a sample prove wrong, `job(true)`. The job passes that on to
/// [`Query::open_as`], and must leave nothing behind when it fails.
pub fn with_settled_types<T>(mut job: impl FnMut(bool) -> Result<T>) -> Result<T> {
    match job(false) {
        Err(error) if error.kind() == ErrorKind::Provisional => job(true),
        outcome => outcome,
    }
}

impl Query {
    /// Everything in these inputs.
    pub fn new<T: Into<String>>(inputs: impl IntoIterator<Item = T>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Everything in a source that is already open.
    pub fn of(source: Arc<dyn Source>) -> Self {
        Self { source: Some(source), ..Self::default() }
    }

    /// The same, with CF decoding applied to each file before the files are joined.
    #[must_use]
    pub fn decoding(&self) -> Self {
        Self { decode: true, ..self.clone() }
    }

    /// Opens the dataset with types that hold for all of it, which takes a pass over a large text file.
    pub fn open(&self, context: &Context) -> Result<Dataset> {
        self.open_as(true, context)
    }

    /// Refuses to rewrite a file in place when the query would silently leave a whole part of it out.
    /// Dropping rows or variables by name is what the user asked for; dropping the other groups is not.
    pub fn check_in_place(&self, context: &Context) -> Result<()> {
        let whole = Self {
            inputs: self.inputs.clone(),
            from: self.from.clone(),
            options: self.options.clone(),
            ..Self::default()
        };
        let becomes_table = self.condition.is_some() || !self.with.is_empty();
        let is_grid = |tree: &Group| {
            tree.row_dimension().is_none() || (!tree.by_rows && tree.variables.iter().any(Variable::is_coordinate))
        };
        if self.group.is_some() || (becomes_table && is_grid(whole.open_as(false, context)?.tree())) {
            return Err(Error::refused(
                "in place, this selection would replace the whole file with a part or another shape of it",
            )
            .in_file(self.inputs.join(", "))
            .help("write a new output instead"));
        }
        Ok(())
    }

    /// Runs `job` on the dataset, and once more if types guessed from a sample prove wrong.
    pub fn run<T>(&self, context: &Context, mut job: impl FnMut(&Dataset) -> Result<T>) -> Result<T> {
        with_settled_types(|settled| job(&self.open_as(settled, context)?))
    }

    /// Opens the dataset. Unless `settled`, the types of large text files are provisional.
    pub fn open_as(&self, settled: bool, context: &Context) -> Result<Dataset> {
        let dataset = match &self.source {
            Some(source) => self.prepare(&Dataset::new("the data", source.clone()), context)?,
            None => self.open_files(find(&self.inputs, &self.pipes, context)?, settled, context)?,
        };
        Ok(dataset.with(self.shape(dataset.source.clone(), context).in_file(&dataset.name)?))
    }

    fn open_files(&self, found: Vec<Found>, settle_types: bool, context: &Context) -> Result<Dataset> {
        let format = self.from.as_deref().map(named_format).transpose()?;
        let (files, keys): (Vec<_>, Vec<_>) = found.iter().map(|it| (it.location.clone(), it.keys.clone())).unzip();
        let has_keys = keys.iter().any(|keys| !keys.is_empty());
        let (query, own_context, several) = (self.clone(), context.clone(), found.len() > 1);
        let opener: Opener = Arc::new(move |position, forced| {
            let (Found { location, input, .. }, context) = (&found[position], &own_context);
            let input = input.clone().map_or_else(|| tabgrid_storage::open(location, context), Ok);
            let types = [&query.types, forced].concat();
            let options =
                ReadOptions { options: query.options.clone(), types, settle_types, ..ReadOptions::new(context) };
            let file =
                OpenFile::open(location, &input.in_file(tabgrid_storage::display_name(location))?, format, &options)?;
            let restored = crate::with_range_index(&fit::restore(&file.source).in_file(&file.name)?);
            let file = query.prepare(&file.with(restored), context)?;
            let is_table = file.tree().by_rows && file.tree().groups.is_empty();
            match () {
                () if is_table || !(several || has_keys) => Ok(file),
                () if has_keys || file.tree().walk().iter().any(|(_, group)| group.by_rows) => {
                    query.narrow(&file)?.table(context)
                }
                () => query.narrow(&file),
            }
        });
        let first = opener(0, &[])?;
        if !several && !has_keys {
            return Ok(first);
        }
        let members = Members::survey(keys, opener, context)?;
        if let Some(odd) = members.list.iter().find(|member| member.tree.by_rows != first.tree().by_rows) {
            return Err(Error::refused(format!("one of it and {} is a table, and the other a grid", first.name))
                .in_file(&odd.name));
        }
        let provisional = members.list.iter().any(|member| member.provisional);
        let source =
            if first.tree().by_rows { join_tables(members) } else { join_grids(members, self.dim.as_deref(), context) };
        let name = match &self.inputs[..] {
            [only] => tabgrid_storage::display_name(only),
            _ => format!("{} and {} more", first.name, files.len() - 1),
        };
        Ok(Dataset { source: source?, name, files, provisional, ..first })
    }

    /// What applies to each file on its own: the group, decoding and types.
    fn prepare(&self, file: &Dataset, context: &Context) -> Result<Dataset> {
        let prepare = || {
            let mut source = file.source.clone();
            // A link would dangle once its target has moved or gone.
            if self.group.is_some() || !self.drop.is_empty() || !self.rename.is_empty() {
                source = reshape::links::follow(&source)?;
            } else if !self.vars.is_empty() {
                source = reshape::links::follow_named(&source, self.vars.iter())?;
            }
            if let Some(group) = &self.group {
                source = select::group(&source, group, context)?;
            }
            if self.decode {
                source = cf::decode(&source, cf::Calendars::Kept)?;
            }
            select::retype(&source, &self.types)
        };
        Ok(file.with(prepare().in_file(&file.name)?))
    }

    /// A grid with only the variables that anything later needs, so that the others need not agree across files.
    fn narrow(&self, file: &Dataset) -> Result<Dataset> {
        let exists = |name: &&String| file.tree().find_variable(name).is_some();
        let mut needed: Vec<String> = self.vars.iter().filter(exists).cloned().collect();
        if !needed.is_empty() {
            needed.extend(self.mentioned(file.source.as_ref()));
        }
        let dropped: Vec<String> =
            self.drop.iter().filter(exists).filter(|name| !self.mentions(name)).cloned().collect();
        Ok(file.with(select::variables(&file.source, &needed, &dropped).in_file(&file.name)?))
    }

    /// Whether any flag may refer to `name`.
    fn names(&self, name: &str) -> bool {
        let (renamed, retyped) = (self.rename.iter().map(|(old, _)| old), self.types.iter().map(|(own, _)| own));
        self.vars.iter().chain(&self.drop).chain(renamed).chain(retyped).any(|own| own == name) || self.mentions(name)
    }

    /// Whether a condition, expression or `--sel` may refer to `name`.
    fn mentions(&self, name: &str) -> bool {
        let in_word = |character: Option<char>| character.is_some_and(|it| it.is_alphanumeric() || it == '_');
        let mut texts = self.condition.iter().chain(&self.sel).chain(self.with.iter().map(|(_, text)| text));
        texts.any(|text| {
            text.match_indices(name).any(|(at, _)| {
                !in_word(text[..at].chars().next_back()) && !in_word(text[at + name.len()..].chars().next())
            })
        })
    }

    fn mentioned(&self, source: &dyn Source) -> Vec<String> {
        let all = source.tree().all_variables().into_iter();
        all.filter(|(path, variable)| self.mentions(&variable.name) && !self.vars.contains(path))
            .map(|(path, _)| path)
            .collect()
    }

    fn shape(&self, mut source: Arc<dyn Source>, context: &Context) -> Result<Arc<dyn Source>> {
        let needs_table = self.condition.is_some() || !self.with.is_empty() || !self.dims.is_empty();
        let selects_rows = needs_table || self.row_groups.is_some() || self.slice.is_some() || self.sel.is_some();
        source = select::lone_compound(&source, &|name| self.names(name), context)?;
        if (selects_rows || !self.vars.is_empty()) && self.group.is_none() {
            source = select::lone_table(&source, &self.vars, context)?;
        }
        let (mut vars, mut dropped) = (self.vars.clone(), self.drop.clone());
        let missing_types: Vec<_> =
            self.types.iter().filter(|(name, _)| source.tree().find_variable(name).is_none()).cloned().collect();
        // Hive keys exist only now.
        source = select::retype(&source, &self.types)?;
        if let Some(text) = &self.row_groups {
            source = select::rows::row_groups(&source, &Slice::parse(text)?)?;
        }
        if !source.tree().by_rows {
            (source, dropped) = self.shape_grid(&source, needs_table, context)?;
            vars.clear();
        } else {
            if let Some(text) = &self.slice {
                source = select::rows::slice(&source, &Slice::parse(text)?, context)?;
            }
            if let Some(text) = &self.sel {
                source = select::by_value::in_table(&source, text)?;
            }
        }
        for (name, text) in &self.with {
            source = expression::compute(&source, name, expression::compile(text, source.tree(), context)?);
            if !vars.is_empty() && !vars.contains(name) {
                vars.push(name.clone());
            }
        }
        missing_types.iter().try_for_each(|(name, _)| select::expect_variable(source.tree(), name))?;
        source = select::retype(&source, &missing_types)?;
        if let Some(text) = &self.condition {
            source = expression::filter(&source, expression::compile(text, source.tree(), context)?)?;
        }
        if !vars.is_empty() {
            vars.extend(self.dims.iter().filter(|name| !self.vars.contains(name)).cloned());
        }
        source = select::variables(&source, &vars, &dropped)?;
        if !self.dims.is_empty() {
            source = reshape::grid::from_table(&source, &self.dims, context)?;
        }
        select::rename(&source, &self.rename)
    }

    /// Selects in a grid. Returns it, or its table, with what remains to be dropped.
    fn shape_grid(
        &self,
        source: &Arc<dyn Source>,
        as_table: bool,
        context: &Context,
    ) -> Result<(Arc<dyn Source>, Vec<String>)> {
        let computed = |name: &String| self.with.iter().any(|(other, _)| other == name);
        let exists = |name: &String| source.tree().find_variable(name).is_some();
        let several_files = self.inputs.len() > 1 || self.inputs.iter().any(|it| !std::path::Path::new(it).is_file());
        let early = |name: &&String| !self.mentions(name) && (exists(name) || !(several_files || as_table));
        let (dropped, mut later): (Vec<_>, Vec<_>) = (self.drop.iter().filter(early).cloned().collect(), Vec::new());
        later.extend(self.drop.iter().filter(|name| !dropped.contains(name) && (exists(name) || as_table)).cloned());
        let mut needed: Vec<String> =
            self.vars.iter().filter(|name| exists(name) || !computed(name)).cloned().collect();
        let only_mentioned = if self.vars.is_empty() { Vec::new() } else { self.mentioned(source.as_ref()) };
        let is_data = |path: &String| source.tree().find_variable(path).is_some_and(|it| !it.is_coordinate());
        later.extend(
            only_mentioned.iter().filter(|path| is_data(path) && !computed(path) && !self.dims.contains(path)).cloned(),
        );
        needed.extend(only_mentioned.into_iter().filter(is_data));
        if !needed.is_empty() {
            needed.extend(self.dims.iter().filter(|name| is_data(name)).cloned());
        }
        let mut grid = select::variables(source, &needed, &dropped)?;
        if let Some(text) = &self.slice {
            grid = select::window::slice(&grid, &Slice::parse(text)?)?;
        }
        if let Some(text) = &self.sel {
            grid = select::by_value::in_grid(&grid, text, context)?;
        }
        Ok((if as_table { reshape::as_table(&grid, context)? } else { grid }, later))
    }
}
