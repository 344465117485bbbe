//! The groups and arrays of a store, as their documents give them.
//!
//! A local store is listed, so consolidated metadata that has gone stale never hides data or invites an edit to
//! overwrite it; there it only gives the order. A remote store is read from its consolidated metadata.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tabgrid_core::{Error, Folder, Result, join_path, limits, split_path};

use super::Version;
use super::json::{self, Object, members};

const DOCUMENT: &str = "zarr.json";
const GROUP_V2: &str = ".zgroup";
const ARRAY_V2: &str = ".zarray";
const ATTRIBUTES_V2: &str = ".zattrs";
const CONSOLIDATED_V2: &str = ".zmetadata";
const CONSOLIDATED_V3: &str = "consolidated_metadata";
/// A folder that has one of these is a store.
pub const MARKERS: [&str; 4] = [DOCUMENT, GROUP_V2, ARRAY_V2, CONSOLIDATED_V2];

/// A group or an array.
#[derive(Clone, Debug)]
pub struct Node {
    pub path: String,
    pub is_array: bool,
    /// Without attributes or consolidated metadata.
    pub document: Object,
    pub attributes: Object,
    /// It keeps a copy of the documents of all nodes below it.
    pub consolidates: bool,
}

/// Every node of a store. The root comes first, and each other node after its group.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    pub version: Version,
    pub nodes: Vec<Node>,
}

/// Refuses a name that would reach outside its group, or that Zarr keeps for itself.
pub fn check_name(name: &str) -> Result<()> {
    let reserved = MARKERS.contains(&name) || name == ATTRIBUTES_V2;
    if reserved || name.chars().all(|character| character == '.') || name.contains(['/', '\\', '\0']) {
        return Err(
            Error::refused(format!("`{name}` cannot be a name in Zarr")).help("give it another with `--rename`")
        );
    }
    Ok(())
}

impl Node {
    pub fn group(path: &str, attributes: Object, version: Version) -> Self {
        let document = match version {
            Version::V2 => json!({"zarr_format": 2}),
            Version::V3 => json!({"zarr_format": 3, "node_type": "group"}),
        };
        Self { path: path.into(), is_array: false, document: members(document), attributes, consolidates: false }
    }

    /// The node at `path` from the documents that `get` gives by key, and its consolidated metadata.
    fn load(path: &str, version: Version, get: &mut Documents<'_>) -> Result<Option<(Self, Option<Object>)>> {
        let mut get = |name| get(&join_path(path, name));
        let (is_array, document, attributes, copies) = match version {
            Version::V3 => {
                let Some(mut document) = get(DOCUMENT)? else { return Ok(None) };
                let is_array = match document.get("node_type").and_then(Value::as_str) {
                    Some(kind @ ("array" | "group")) => kind == "array",
                    _ => return Err(Error::damaged(format!("`{}` has no node type", join_path(path, DOCUMENT)))),
                };
                let attributes = document.shift_remove("attributes").map(members);
                let copies = document.shift_remove(CONSOLIDATED_V3).filter(Value::is_object).map(members);
                (is_array, document, attributes, copies)
            }
            Version::V2 => match get(ARRAY_V2)? {
                Some(document) => (true, document, get(ATTRIBUTES_V2)?, None),
                None => {
                    let Some(document) = get(GROUP_V2)? else { return Ok(None) };
                    (false, document, get(ATTRIBUTES_V2)?, get(CONSOLIDATED_V2)?)
                }
            },
        };
        let (attributes, consolidates) = (attributes.unwrap_or_default(), copies.is_some());
        let node = Self { path: path.into(), is_array, document, attributes, consolidates };
        Ok(Some((node, copies.map(|mut copies| copies.remove("metadata").map(members).unwrap_or_default()))))
    }

    /// Its own documents by name, without consolidated metadata.
    fn documents(&self, version: Version) -> Vec<(&'static str, Object)> {
        let (mut document, attributes) = (self.document.clone(), self.attributes.clone());
        if version == Version::V2 {
            return vec![(ATTRIBUTES_V2, attributes), (if self.is_array { ARRAY_V2 } else { GROUP_V2 }, document)];
        }
        document.insert("attributes".into(), attributes.into());
        vec![(DOCUMENT, document)]
    }

    /// The rest of `path`, if that is this node or one below it.
    fn leads_to<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = path.strip_prefix(&self.path)?;
        if self.path.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }
}

type Documents<'a> = dyn FnMut(&str) -> Result<Option<Object>> + 'a;

impl Hierarchy {
    /// Whether a local folder, which need not be locked, is a group with consolidated metadata.
    pub fn is_consolidated(folder: &Path) -> bool {
        let document = fs::read(folder.join(DOCUMENT)).ok().and_then(|text| json::parse(DOCUMENT, &text).ok());
        folder.join(CONSOLIDATED_V2).exists()
            || document.is_some_and(|it| it.get(CONSOLIDATED_V3).is_some_and(Value::is_object))
    }

    fn root(folder: &dyn Folder) -> Result<Option<(Version, Node, Option<Object>)>> {
        for version in [Version::V3, Version::V2] {
            if let Some((root, copies)) = Node::load("", version, &mut |key| fetch(folder, key))? {
                return Ok(Some((version, root, copies)));
            }
        }
        Ok(None)
    }

    pub fn read(folder: &dyn Folder) -> Result<Self> {
        let Some((version, root, copies)) = Self::root(folder)? else {
            let copies = fetch(folder, CONSOLIDATED_V2)?.and_then(|mut all| all.remove("metadata"));
            let copies =
                copies.ok_or_else(|| Error::damaged("there is no `zarr.json`, `.zgroup` or `.zarray` in it"))?;
            return Self::from_copies(Version::V2, None, members(copies));
        };
        match copies {
            Some(copies) if folder.is_remote() => Self::from_copies(version, Some(root), copies),
            copies => Self::from_listing(folder, version, root, &copies.unwrap_or_default()),
        }
    }

    fn from_listing(folder: &dyn Folder, version: Version, root: Node, copies: &Object) -> Result<Self> {
        let ranks: HashMap<&str, usize> = copied_paths(version, copies).zip(0..).collect();
        let unlisted = |error: Error| match folder.is_remote() {
            true => error.help("a store that cannot be listed needs consolidated metadata; or name one array's URL"),
            false => error,
        };
        Self::grow(version, root, &mut |key| fetch(folder, key), |group| {
            let entries = folder.list(group).map_err(unlisted)?.into_iter().filter(|entry| entry.is_folder);
            let mut paths: Vec<String> = entries.map(|entry| join_path(group, &entry.name)).collect();
            let rank = |path: &str| ranks.get(path).copied().unwrap_or(usize::MAX);
            paths.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| natord::compare(a, b)));
            Ok(paths)
        })
    }

    fn from_copies(version: Version, root: Option<Node>, mut copies: Object) -> Result<Self> {
        let mut children: HashMap<String, Vec<String>> = HashMap::new();
        for path in copied_paths(version, &copies).filter(|path| !path.is_empty()) {
            check_name(split_path(path).1)?;
            children.entry(split_path(path).0.into()).or_default().push(path.into());
        }
        let mut get = |key: &str| {
            let key = if version == Version::V3 { split_path(key).0 } else { key };
            Ok(copies.remove(key).map(members))
        };
        let root = match root {
            Some(root) => root,
            None => Node::load("", version, &mut get)?.ok_or_else(|| Error::damaged("the store has no root"))?.0,
        };
        Self::grow(version, root, &mut get, |group| Ok(children.remove(group).unwrap_or_default()))
    }

    fn grow(
        version: Version,
        root: Node,
        get: &mut Documents<'_>,
        mut children: impl FnMut(&str) -> Result<Vec<String>>,
    ) -> Result<Self> {
        let (mut nodes, mut waiting) = (Vec::new(), vec![root]);
        while let Some(node) = waiting.pop() {
            limits::check_nesting("groups", node.path.matches('/').count())?;
            if !node.is_array {
                for path in children(&node.path)?.iter().rev() {
                    waiting.extend(Node::load(path, version, get)?.map(|(child, _)| child));
                }
            }
            nodes.push(node);
        }
        Ok(Self { version, nodes })
    }

    /// The documents to write, by key, once the nodes at these positions are new or changed.
    /// Deeper nodes come first, so that consolidated metadata never tells of what is not yet there.
    pub fn documents(&self, changed: &[usize]) -> Vec<(String, Vec<u8>)> {
        let mut is_changed = vec![false; self.nodes.len()];
        changed.iter().for_each(|&position| is_changed[position] = true);
        let mut written = Vec::new();
        for (node, is_changed) in self.nodes.iter().zip(is_changed).rev() {
            let is_stale = node.consolidates && changed.iter().any(|&at| node.leads_to(&self.nodes[at].path).is_some());
            let mut documents = match is_changed || (is_stale && self.version == Version::V3) {
                true => node.documents(self.version),
                false => Vec::new(),
            };
            match self.version {
                Version::V2 if is_stale => {
                    let all = json!({"metadata": self.copies_below(node), "zarr_consolidated_format": 1});
                    documents.push((CONSOLIDATED_V2, members(all)));
                }
                Version::V3 if is_stale => {
                    let all = json!({"kind": "inline", "must_understand": false, "metadata": self.copies_below(node)});
                    documents[0].1.insert(CONSOLIDATED_V3.into(), all);
                }
                _ => {}
            }
            let print = |(name, document): (_, Object)| (join_path(&node.path, name), json::print(&document.into()));
            written.extend(documents.into_iter().map(print));
        }
        written
    }

    fn copies_below(&self, group: &Node) -> Object {
        let mut below: Vec<_> =
            self.nodes.iter().filter_map(|node| Some((group.leads_to(&node.path)?, node))).collect();
        // zarr-python loses members of a group that are not listed together.
        below.sort_by_key(|(path, _)| split_path(path).0);
        let mut copies = Object::new();
        for (path, node) in below {
            for (name, mut document) in node.documents(self.version) {
                match self.version {
                    Version::V2 => copies.insert(join_path(path, name), document.into()),
                    Version::V3 if path.is_empty() => None,
                    Version::V3 => {
                        if !node.is_array {
                            let none = json!({"kind": "inline", "must_understand": false, "metadata": {}});
                            document.insert(CONSOLIDATED_V3.into(), none);
                        }
                        copies.insert(path.into(), document.into())
                    }
                };
            }
        }
        copies
    }
}

fn fetch(folder: &dyn Folder, key: &str) -> Result<Option<Object>> {
    folder.get(key)?.map(|text| json::parse(key, &text)).transpose()
}

/// The paths of the nodes in consolidated metadata, in its order.
fn copied_paths(version: Version, copies: &Object) -> impl Iterator<Item = &str> {
    copies.keys().filter_map(move |key| match (version, split_path(key)) {
        (Version::V3, _) => Some(key.as_str()),
        (Version::V2, (path, name)) => [GROUP_V2, ARRAY_V2].contains(&name).then_some(path),
    })
}
