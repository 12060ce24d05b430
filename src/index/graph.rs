//! Links with their targets resolved: of one note, into one note, and of the whole vault.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use super::Seen;
use super::catalog::{CatalogView, FileId, FileRef, Filing, LinkRecord};
use crate::error::Result;
use crate::note::names;
use crate::note::resolve::{self, Resolved};
use crate::vault::FileKind;

/// A link of a note, and where it leads if anywhere.
pub struct Outgoing<'a> {
    pub link: LinkRecord,
    pub resolved: Option<Resolved<FileRef<'a>>>,
}

impl CatalogView<'_> {
    /// The note's links in file order, each resolved as it is reached.
    pub fn outgoing(&self, id: FileId) -> Result<impl Iterator<Item = Result<Outgoing<'_>>>> {
        let source = self.path(id)?;
        let follow = move |link: LinkRecord| {
            Ok(self.follow(&link.target, link.style, source)?.map(|resolved| Outgoing { resolved, link }))
        };
        Ok(self.links(id)?.into_iter().map(follow).filter_map(Result::transpose))
    }

    /// The first link in the note `source` that leads to `target`.
    pub fn link_between(&self, source: FileId, target: FileRef<'_>) -> Result<Option<LinkRecord>> {
        self.first_link(source, target, &self.mention_keys(target)?)
    }

    /// The other notes that link to `target`, by path.
    pub fn incoming(&self, target: FileRef<'_>) -> Result<Vec<(FileRef<'_>, LinkRecord)>> {
        let (keys, mut incoming) = (self.mention_keys(target)?, Vec::new());
        for id in self.filed_under_any(Filing::Link, &keys)?.into_iter().filter(|&id| id != target.id) {
            if let Some(link) = self.first_link(id, target, &keys)? {
                incoming.push((self.file_ref(id)?, link));
            }
        }
        incoming.sort_by_key(|it| it.0);
        Ok(incoming)
    }

    /// The notes that link to or from a note, unless there may be more than `most`.
    pub fn neighbours(&self, file: FileRef<'_>, most: usize) -> Result<Vec<FileRef<'_>>> {
        if self.mentions(file)?.len() + self.links(file.id)?.len() > most {
            return Ok(Vec::new());
        }
        let mut neighbours: Vec<_> = self.incoming(file)?.into_iter().map(|it| it.0).collect();
        for outgoing in self.outgoing(file.id)? {
            neighbours
                .extend(outgoing?.resolved.map(|it| it.file).filter(|it| it.id != file.id && names::is_note(it.path)));
        }
        neighbours.sort_unstable();
        neighbours.dedup();
        Ok(neighbours)
    }

    /// The notes with a link that has one of this file's names. Not all of those need lead to it.
    pub fn mentions(&self, file: FileRef<'_>) -> Result<Vec<FileId>> {
        self.filed_under_any(Filing::Link, &self.mention_keys(file)?)
    }

    /// Sorted.
    pub(super) fn mention_keys(&self, file: FileRef<'_>) -> Result<Vec<String>> {
        let note = if self.app.is_logseq() { self.note(file.id)? } else { None };
        Ok(resolve::mention_keys(self.app, file.path, &note.map(|it| it.other_names).unwrap_or_default()))
    }

    fn first_link(&self, source: FileId, target: FileRef<'_>, keys: &[String]) -> Result<Option<LinkRecord>> {
        let path = self.path(source)?;
        for link in self.links(source)? {
            if keys.binary_search(&resolve::mention_key(self.app, &link.target, link.style)).is_ok()
                && self.resolve(&link.target, link.style, path)?.is_some_and(|it| it.file.id == target.id)
            {
                return Ok(Some(link));
            }
        }
        Ok(None)
    }
}

/// The links between notes. Each list is in the order of paths, so a walk does not depend on ids.
pub struct Graph {
    /// Every note, in the order of paths.
    pub notes: Vec<FileId>,
    outward: Lists,
    inward: Lists,
    /// The notes that are linked to and not written, with how many notes want each, most wanted first.
    pub wanted: Vec<(String, usize)>,
}

/// A list of notes for each id, all in one allocation.
struct Lists {
    /// Where each id's list starts, and then where the last ends.
    starts: Vec<usize>,
    items: Vec<FileId>,
}

impl Lists {
    /// Each pair is an id below `limit`, and the next item of its list.
    fn of(limit: usize, pairs: impl DoubleEndedIterator<Item = (FileId, FileId)> + Clone) -> Self {
        let mut starts = vec![0; limit + 1];
        pairs.clone().for_each(|(id, _)| starts[id as usize] += 1);
        (0..limit).for_each(|id| starts[id + 1] += starts[id]);
        // Each list is filled from its end, which leaves its mark at its start.
        let mut items = vec![0; starts[limit]];
        for (id, item) in pairs.rev() {
            starts[id as usize] -= 1;
            items[starts[id as usize]] = item;
        }
        Self { starts, items }
    }

    fn get(&self, id: FileId) -> &[FileId] {
        self.starts.get(id as usize..id as usize + 2).map_or(&[], |it| &self.items[it[0]..it[1]])
    }
}

/// One scope's links as they were last resolved. It outlasts a change, so that the next graph costs little.
#[derive(Default)]
pub(super) struct Linker {
    seen: Seen,
    notes: BTreeMap<String, Linked>,
    last: Option<Arc<Graph>>,
}

#[derive(PartialEq)]
struct Linked {
    id: FileId,
    /// In the order of their paths. Not all are notes.
    targets: Vec<FileId>,
    /// By their keys.
    wanted: BTreeMap<String, String>,
}

impl Linker {
    pub fn graph(&mut self, catalog: &CatalogView<'_>) -> Result<Arc<Graph>> {
        let Some(paths) = self.seen.advance(catalog)? else {
            let notes = catalog.files()?.into_iter().filter(|it| it.1.kind == FileKind::Note);
            self.notes = notes
                .map(|(id, file)| Linked::of(catalog, id, &file.path).map(|it| (file.path, it)))
                .collect::<Result<_>>()?;
            return Ok(Arc::clone(self.last.insert(Arc::new(Graph::of(&self.notes)))));
        };
        for path in paths {
            let now = match catalog.at(&path)? {
                Some(file) if catalog.file(file.id)?.kind == FileKind::Note => {
                    Some(Linked::of(catalog, file.id, &path)?)
                }
                _ => None,
            };
            if self.notes.remove(&path) != now {
                self.last = None;
            }
            self.notes.extend(now.map(|it| (path, it)));
        }
        Ok(Arc::clone(self.last.get_or_insert_with(|| Arc::new(Graph::of(&self.notes)))))
    }
}

impl Linked {
    fn of(catalog: &CatalogView<'_>, id: FileId, path: &str) -> Result<Self> {
        let (mut targets, mut wanted) = (Vec::new(), BTreeMap::new());
        for outgoing in catalog.outgoing(id)? {
            match outgoing? {
                Outgoing { resolved: Some(resolved), .. } => targets.push(resolved.file),
                Outgoing { link, .. } => {
                    wanted_note(&link.target, path).map(|name| wanted.entry(resolve::path_key(&name)).or_insert(name));
                }
            }
        }
        targets.sort();
        targets.dedup();
        Ok(Self { id, targets: targets.iter().map(|it| it.id).filter(|&it| it != id).collect(), wanted })
    }
}

impl Graph {
    fn of(linked: &BTreeMap<String, Linked>) -> Self {
        let notes: Vec<_> = linked.values().map(|it| it.id).collect();
        let limit = notes.iter().max().map_or(0, |&it| it as usize + 1);
        let (mut is_note, mut links) = (vec![false; limit], Vec::new());
        notes.iter().for_each(|&it| is_note[it as usize] = true);
        let mut wanted: HashMap<&str, (String, usize)> = HashMap::default();
        for note in linked.values() {
            let targets = note.targets.iter().filter(|&&it| is_note.get(it as usize) == Some(&true));
            links.extend(targets.map(|&target| (note.id, target)));
            note.wanted.iter().for_each(|(key, name)| wanted.entry(key).or_insert_with(|| (name.clone(), 0)).1 += 1);
        }
        let mut wanted: Vec<_> = wanted.into_values().collect();
        wanted.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let outward = Lists::of(limit, links.iter().copied());
        Self { notes, outward, inward: Lists::of(limit, links.iter().map(|&(from, to)| (to, from))), wanted }
    }

    pub fn link_count(&self) -> usize {
        self.outward.items.len()
    }

    pub fn outward(&self, id: FileId) -> &[FileId] {
        self.outward.get(id)
    }

    pub fn inward(&self, id: FileId) -> &[FileId] {
        self.inward.get(id)
    }

    /// The notes within `depth` links of `start`, nearest first, along the lists that `sides` gives.
    pub fn walk<'a, const N: usize>(
        &'a self,
        start: FileId,
        depth: usize,
        sides: impl Fn(&'a Self, FileId) -> [&'a [FileId]; N],
    ) -> Vec<Step> {
        self.steps(start, sides).take_while(|it| it.depth <= depth).collect()
    }

    fn steps<'a, const N: usize>(
        &'a self,
        start: FileId,
        sides: impl Fn(&'a Self, FileId) -> [&'a [FileId]; N],
    ) -> impl Iterator<Item = Step> {
        let mut seen = vec![false; self.outward.starts.len()];
        let mut queue = VecDeque::from([Step { id: start, from: start, depth: 0 }]);
        let steps = std::iter::from_fn(move || {
            let step = queue.pop_front()?;
            let next = sides(self, step.id).into_iter().flatten();
            let unseen = next.filter(|&&id| id != start && !std::mem::replace(&mut seen[id as usize], true));
            queue.extend(unseen.map(|&id| Step { id, from: step.id, depth: step.depth + 1 }));
            Some(step)
        });
        steps.skip(1)
    }

    pub fn both_ways(&self, id: FileId) -> [&[FileId]; 2] {
        [self.outward(id), self.inward(id)]
    }

    /// A shortest chain of links, followed in either direction, with both its ends. Empty if there is none.
    pub fn route(&self, start: FileId, end: FileId) -> Vec<FileId> {
        let mut came_from = vec![None; self.outward.starts.len()];
        for step in self.steps(start, Self::both_ways) {
            came_from[step.id as usize] = Some(step.from);
            if step.id == end {
                break;
            }
        }
        let mut route: Vec<_> = std::iter::successors(Some(end), |&id| *came_from.get(id as usize)?).collect();
        route.reverse();
        if route[0] == start { route } else { Vec::new() }
    }
}

/// A note reached by [`Graph::walk`].
pub struct Step {
    pub id: FileId,
    pub from: FileId,
    pub depth: usize,
}

/// The name of the note that an unresolved link asks for. A missing picture is not one.
fn wanted_note(target: &str, source: &str) -> Option<String> {
    if names::is_attachment(target) || target.starts_with("((") {
        return None;
    }
    let path = if target.starts_with('.') {
        resolve::normalise(&names::join(names::folder(source), target))?
    } else {
        target.into()
    };
    Some(names::shorten(names::without_note_extension(&path), names::LONGEST_NAME))
}
