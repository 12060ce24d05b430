//! Compares two trees. Unlike libgit2's diff, it never enters a folder that both have alike.

use std::collections::BTreeMap;

use git2::{Oid, Repository};

use super::repo::Blob;
use crate::error::Result;
use crate::note::names;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub path: String,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

pub fn differences(git: &Repository, old: Option<Oid>, new: Option<Oid>) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    let mut pending = vec![(String::new(), old, new)];
    while let Some((folder, old, new)) = pending.pop() {
        let [old, new] = [old, new].map(|id| id.map(|id| git.find_tree(id)).transpose());
        let (old, new) = (old?, new?);
        let [mut old, mut new] = [&old, &new].map(|tree| tree.iter().flat_map(git2::Tree::iter).peekable());
        let mut unlike: BTreeMap<String, [Option<Blob>; 2]> = BTreeMap::new();
        loop {
            // Entries are sorted, so the lesser of the two is missing from the other tree.
            let order = match (old.peek(), new.peek()) {
                (Some(a), Some(b))
                    if a.id() == b.id() && a.name_bytes() == b.name_bytes() && a.filemode_raw() == b.filemode_raw() =>
                {
                    (_, _) = (old.next(), new.next());
                    continue;
                }
                (Some(a), Some(b)) => a.cmp(b),
                (None, None) => break,
                (a, b) => a.is_none().cmp(&b.is_none()),
            };
            for (side, entry) in
                [order.is_le().then(|| old.next()), order.is_ge().then(|| new.next())].into_iter().enumerate()
            {
                let Some(entry) = entry.flatten() else { continue };
                let path = names::join(&folder, &String::from_utf8_lossy(entry.name_bytes()));
                unlike.entry(path).or_default()[side] = Some(Blob { id: entry.id(), mode: entry.filemode() as u32 });
            }
        }
        for (path, sides) in unlike {
            let [old, new] = sides.map(|side| side.filter(|it| it.is_folder()).map(|it| it.id));
            pending.extend((old != new).then(|| (path.clone(), old, new)));
            let [old, new] = sides.map(|side| side.filter(|it| !it.is_folder()));
            found.extend((old != new).then_some(Difference { path, old, new }));
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}
