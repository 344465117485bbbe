//! A source seen as one group of a larger tree.

use std::sync::Arc;

use arrow::array::ArrayRef;
use tabgrid_core::{Group, Parts, Region, Result, Scan, Source, Variable, split_path};

struct Below {
    tree: Group,
    inner: Arc<dyn Source>,
    group: String,
}

/// `source` with its root moved to `group`.
pub(super) fn below(source: &Arc<dyn Source>, group: &str) -> Result<Arc<dyn Source>> {
    let group = group.trim_matches('/');
    if group.is_empty() {
        return Ok(source.clone());
    }
    tabgrid_core::limits::check_nesting("groups", group.split('/').count())?;
    let mut tree = Group::default();
    *tree.make_group(group) = Group { name: split_path(group).1.into(), ..source.tree().clone() };
    Ok(Arc::new(Below { tree, inner: source.clone(), group: group.into() }))
}

impl Below {
    fn own<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.group).unwrap_or(path).trim_start_matches('/')
    }
}

impl Source for Below {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        self.inner.scan(self.own(group), scan)
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        self.inner.read(self.own(path), region)
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<tabgrid_core::Bytes>> {
        self.inner.stored_chunk(self.own(path), region, like)
    }
}
