//! A source seen with other variables: fewer, renamed, moved, or with their values converted one by one.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use tabgrid_core::{
    Bytes, Column, Error, Group, Parts, Region, Result, ResultExt, Scan, Source, Statistics, Variable, batch_of,
    join_path,
};

/// Converts values. Each result depends on one input value, or on one run along a joined last dimension.
pub type Convert = Arc<dyn Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync>;

/// What becomes of one variable's values.
#[derive(Clone)]
pub enum Step {
    Drop,
    Keep,
    Convert(Convert),
    /// The variable lost its last dimension, of this size: that many values make one.
    Join(u64, Convert),
    /// The variable gained a last dimension, of this size: one value makes that many.
    Split(u64, Convert),
}

impl Step {
    pub fn convert(convert: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static) -> Self {
        Self::Convert(Arc::new(convert))
    }

    pub fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        match self {
            Self::Drop | Self::Keep => Ok(values.clone()),
            Self::Convert(convert) | Self::Join(_, convert) | Self::Split(_, convert) => convert(values),
        }
    }

    /// This step, then `next`. At most one of them may change the dimensions.
    #[must_use]
    pub fn then(self, next: Self) -> Self {
        let (first, second) = (self.clone(), next.clone());
        let both: Convert = Arc::new(move |values| second.apply(&first.apply(values)?));
        match (self, next) {
            (Self::Drop, _) | (_, Self::Drop) => Self::Drop,
            (Self::Keep, only) | (only, Self::Keep) => only,
            (Self::Join(size, _), _) | (_, Self::Join(size, _)) => Self::Join(size, both),
            (Self::Split(size, _), _) | (_, Self::Split(size, _)) => Self::Split(size, both),
            _ => Self::Convert(both),
        }
    }

    /// Applies the step to the values of `region`, and on failure names the first cell that fails.
    pub(crate) fn apply_in(&self, values: &ArrayRef, region: &Region) -> Result<ArrayRef> {
        self.apply_at(values, |at| match region.index_at(at)[..] {
            [] => None,
            [row] => Some(format!("row {row}")),
            ref index => Some(format!("cell {index:?}")),
        })
    }

    /// Applies the step, and on failure names the `place` of the first value that fails.
    fn apply_at(&self, values: &ArrayRef, place: impl Fn(u64) -> Option<String>) -> Result<ArrayRef> {
        self.apply(values).map_err(|error| {
            let mut suspects = 0..values.len();
            while matches!(self, Self::Convert(_)) && suspects.len() > 1 {
                let half = suspects.len() / 2;
                let fails = self.apply(&values.slice(suspects.start, half)).is_err();
                suspects =
                    if fails { suspects.start..suspects.start + half } else { suspects.start + half..suspects.end };
            }
            place(suspects.start as u64).filter(|_| suspects.len() == 1).into_iter().fold(error, Error::at)
        })
    }
}

/// Each of its variables is one of the inner source's, after a [`Step`].
pub struct View {
    inner: Arc<dyn Source>,
    tree: Group,
    /// The inner group that is this view's root.
    base: String,
    /// By path here: the path in `inner`, and the step.
    origins: HashMap<String, (String, Step)>,
}

impl View {
    /// `origins` has an entry for each variable of `tree`. A table's columns all come from its own group,
    /// which lies at the same path below `base`.
    pub fn over(
        inner: &Arc<dyn Source>,
        base: &str,
        tree: Group,
        origins: HashMap<String, (String, Step)>,
    ) -> Arc<dyn Source> {
        Arc::new(Self { inner: inner.clone(), tree, base: base.into(), origins })
    }

    /// `inner` with each variable, given with its path, changed by `change`.
    pub fn map(
        inner: &Arc<dyn Source>,
        change: &mut dyn FnMut(&str, &mut Variable) -> Result<Step>,
    ) -> Result<Arc<dyn Source>> {
        Self::map_tree(inner, "", inner.tree().clone(), change)
    }

    /// As [`map`](Self::map), over an edited copy of the group at `base`: its variables keep their names and groups.
    pub fn map_tree(
        inner: &Arc<dyn Source>,
        base: &str,
        mut tree: Group,
        change: &mut dyn FnMut(&str, &mut Variable) -> Result<Step>,
    ) -> Result<Arc<dyn Source>> {
        let mut origins = HashMap::new();
        tree.name.clear();
        tree.visit_mut(&mut |path, group| {
            for mut variable in std::mem::take(&mut group.variables) {
                let origin = join_path(&join_path(base, path), &variable.name);
                let step = change(&origin, &mut variable).in_variable(&origin)?;
                match step {
                    Step::Drop => continue,
                    Step::Keep => {}
                    _ => (variable.as_typed, variable.layout.stored_bytes) = (None, None),
                }
                if origins.insert(join_path(path, &variable.name), (origin, step)).is_some() {
                    return Err(Error::usage(format!("two variables would be named `{}`", variable.name)));
                }
                group.variables.push(variable);
            }
            Ok(())
        })?;
        tree.declare_dimensions();
        Ok(Self::over(inner, base, tree, origins))
    }

    /// `inner` under an edited copy of its group at `base`, with values unchanged.
    pub fn with_tree(inner: &Arc<dyn Source>, base: &str, tree: Group) -> Result<Arc<dyn Source>> {
        Self::map_tree(inner, base, tree, &mut |_, _| Ok(Step::Keep))
    }

    fn origin(&self, path: &str) -> Result<&(String, Step)> {
        self.origins.get(path).ok_or_else(|| Error::unknown("variable", path, self.origins.keys().map(String::as_str)))
    }

    /// For each column of the table at `group`, its position in the inner table and its step.
    fn columns(&self, group: &str) -> Result<Vec<(usize, &Step)>> {
        let inner_path = join_path(&self.base, group);
        let inner = self.inner.tree().group(&inner_path)?.variables.iter().enumerate();
        let positions: HashMap<String, usize> =
            inner.map(|(at, column)| (join_path(&inner_path, &column.name), at)).collect();
        let locate = |column: &Variable| {
            let (origin, step) = self.origin(&join_path(group, &column.name))?;
            Ok((*positions.get(origin).ok_or_else(|| Error::usage(format!("`{origin}` is in another table")))?, step))
        };
        self.tree.group(group)?.variables.iter().map(locate).collect()
    }

    /// Whether the table has the inner table's columns, in order and unchanged but for attributes.
    fn is_unchanged(&self, group: &str) -> bool {
        let names = |table: &Group| table.variables.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
        let (ours, theirs) = (self.tree.group(group), self.inner.tree().group(&join_path(&self.base, group)));
        let in_place = |(at, (origin, step)): (usize, &(usize, &Step))| at == *origin && matches!(step, Step::Keep);
        ours.is_ok_and(|ours| theirs.is_ok_and(|theirs| names(ours) == names(theirs)))
            && self.columns(group).is_ok_and(|columns| columns.iter().enumerate().all(in_place))
    }
}

impl Source for View {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let (table, inner_group) = (self.tree.group(group)?, join_path(&self.base, group));
        if self.is_unchanged(group) {
            return self.inner.scan(&inner_group, scan);
        }
        let columns = self.columns(group)?;
        let unconverted = |at: usize| matches!(columns[at].1, Step::Keep).then_some(columns[at].0);
        let inner_scan = Scan {
            columns: scan.columns.iter().map(|column| column.moved(|at| columns[at].0)).collect(),
            predicate: scan.predicate.as_ref().map(|predicate| predicate.moved(&unconverted)),
            ..scan.clone()
        };
        let step = |column: &Column| column.position().map_or(Step::Keep, |at| columns[at].1.clone());
        let (steps, schema) = (scan.columns.iter().map(step).collect::<Arc<[Step]>>(), scan.schema(table));
        let mut next_row = scan.predicate.is_none().then_some(0);
        Ok(Box::new(self.inner.scan(&inner_group, &inner_scan)?.map(move |part| {
            let (part, steps, schema, mut row) = (part?, steps.clone(), schema.clone(), next_row);
            next_row = next_row.zip(part.rows).map(|(start, rows)| start + rows);
            Ok(part.map(move |batch: RecordBatch| {
                let converted =
                    steps.iter().zip(batch.columns()).zip(schema.fields()).map(|((step, values), field)| {
                        step.apply_at(values, |at| Some(format!("row {}", row? + at))).in_variable(field.name())
                    });
                let converted = converted.collect::<Result<_>>()?;
                row = row.map(|row| row + batch.num_rows() as u64);
                batch_of(&schema, converted, batch.num_rows())
            }))
        })))
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let (origin, step) = self.origin(path)?;
        let outer = || region[..region.len() - 1].iter().cloned();
        let values = match step {
            Step::Join(size, _) => step
                .apply(&self.inner.read(origin, &region.iter().cloned().chain(std::iter::once(0..*size)).collect())?),
            Step::Split(size, _) => step.apply(&self.inner.read(origin, &outer().collect())?).and_then(|values| {
                tabgrid_core::assemble(region, &[(outer().chain(std::iter::once(0..*size)).collect(), values)])
            }),
            _ => step.apply_in(&self.inner.read(origin, region)?, region),
        };
        values.in_variable(path)
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        match self.origin(path)? {
            (origin, Step::Keep) => self.inner.stored_chunk(origin, region, like),
            _ => Ok(None),
        }
    }

    fn absent_chunks(&self, path: &str) -> Result<u64> {
        self.inner.absent_chunks(&self.origin(path)?.0)
    }

    fn statistics(&self, group: &str, column: usize) -> Result<Option<Statistics>> {
        let name = &self.tree.group(group)?.variables[column].name;
        match self.origin(&join_path(group, name))? {
            (origin, Step::Keep) => {
                self.inner.tree().locate(origin).map_or(Ok(None), |(group, at)| self.inner.statistics(group, at))
            }
            _ => Ok(None),
        }
    }

    fn has_records(&self, group: &str) -> bool {
        self.is_unchanged(group) && self.inner.has_records(&join_path(&self.base, group))
    }
}
