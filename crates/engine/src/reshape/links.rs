//! Soft and hard links replaced by what they point at.

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_core::{Error, Group, LinkTarget, Result, Source, Variable, join_path, limits, split_path};

use crate::{Step, View};

/// Links to groups that link to groups can multiply without end.
const MOST_COPIES: usize = 1_000_000;

/// Follows the links if any of `names` goes through one.
pub(crate) fn follow_named<'a>(
    source: &Arc<dyn Source>,
    mut names: impl Iterator<Item = &'a String>,
) -> Result<Arc<dyn Source>> {
    let tree = source.tree();
    let is_missing = |name: &String| tree.find_variable(name.trim_matches('/')).is_none() && tree.group(name).is_err();
    if names.any(is_missing) { follow(source) } else { Ok(source.clone()) }
}

/// The dataset with a copy in place of each link. Links that lead outside, nowhere or in a circle stay links.
pub(crate) fn follow(source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    follow_if(source, |_| true)
}

pub(crate) fn follow_if(source: &Arc<dyn Source>, wanted: fn(&LinkTarget) -> bool) -> Result<Arc<dyn Source>> {
    let root = source.tree();
    if root.walk().iter().all(|(_, group)| !group.links.iter().any(|link| wanted(&link.target))) {
        return Ok(source.clone());
    }
    let mut copier = Copier { root, wanted, origins: HashMap::new(), inside: Vec::new(), copies: 0 };
    let mut tree = copier.copy("", "")?;
    tree.declare_dimensions();
    Ok(View::over(source, "", tree, copier.origins))
}

struct Copier<'a> {
    root: &'a Group,
    wanted: fn(&LinkTarget) -> bool,
    origins: HashMap<String, (String, Step)>,
    inside: Vec<String>,
    copies: usize,
}

impl Copier<'_> {
    /// The group at `from`, to stand at `to`.
    fn copy(&mut self, from: &str, to: &str) -> Result<Group> {
        let original = self.root.group(from)?;
        limits::check_nesting("linked groups", self.inside.len())?;
        self.copies += 1 + original.variables.len();
        if self.copies > MOST_COPIES {
            return Err(Error::refused(format!("its links make more than {MOST_COPIES} objects"))
                .help("choose some with `--group`"));
        }
        self.inside.push(from.into());
        let mut group = Group {
            name: split_path(to).1.into(),
            attributes: original.attributes.clone(),
            dimensions: original.dimensions.clone(),
            details: original.details.clone(),
            ..Group::default()
        };
        let own = original.variables.iter().map(|it| &it.name).chain(original.groups.iter().map(|it| &it.name));
        let mut members: Vec<(&String, String)> = own.map(|name| (name, join_path(from, name))).collect();
        for link in &original.links {
            match self
                .resolve(from, &link.name, 0)
                .filter(|path| (self.wanted)(&link.target) && !self.inside.contains(path))
            {
                Some(path) => members.push((&link.name, path)),
                None => group.links.push(link.clone()),
            }
        }
        for (name, path) in members {
            if let Some(variable) = self.root.find_variable(&path) {
                group.variables.push(Variable { name: name.clone(), ..variable.clone() });
                self.origins.insert(join_path(to, name), (path, Step::Keep));
            } else {
                group.groups.push(self.copy(&path, &join_path(to, name))?);
            }
        }
        self.inside.pop();
        Ok(group)
    }

    /// The real path of the object at `path`, seen from the group at `from`.
    fn resolve(&self, from: &str, path: &str, hops: usize) -> Option<String> {
        const MOST_HOPS: usize = 8;
        let start = if path.starts_with('/') { String::new() } else { from.to_owned() };
        path.split('/').filter(|name| !name.is_empty() && *name != ".").try_fold(start, |at, name| {
            let next = join_path(&at, name);
            match self.root.group(&at).ok()?.links.iter().find(|link| link.name == name).map(|link| &link.target) {
                Some(LinkTarget::Soft(target)) if hops < MOST_HOPS => self.resolve(&at, target, hops + 1),
                Some(LinkTarget::Hard(target)) if hops < MOST_HOPS => self.resolve("", target, hops + 1),
                Some(_) => None,
                None => (self.root.find_variable(&next).is_some() || self.root.group(&next).is_ok()).then_some(next),
            }
        })
    }
}
