//! `links`: what a note links to, what links to it, and the way from it to another.

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Capability, Context, Operation, lookup, page};
use crate::error::{Error, Result};
use crate::index::{FileRef, Outgoing, Snapshot, Step};
use crate::note::resolve::path_key;
use crate::search::ShownRelation;

const MOST_CANDIDATES: usize = 10;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Links {
    pub note: String,
    /// How many links to follow each way. Default 1.
    pub depth: Option<usize>,
    /// Another note: adds the shortest `route` to it.
    pub to: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NoteLinks {
    pub path: String,
    pub out: Vec<Linked>,
    #[serde(rename = "in")]
    pub inward: Vec<Linked>,
    pub unresolved: Vec<Unresolved>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ambiguous: Vec<Ambiguous>,
    /// From it and to it, also those that have ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relations: Vec<ShownRelation>,
    /// The paths from this note to `to`, both included. Empty if no links join them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Linked {
    pub path: String,
    /// Where the link is written: in this note for `out`, and in `path` for `in`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Given from two links away, with the note before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Unresolved {
    pub target: String,
    pub line: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ambiguous {
    pub target: String,
    pub line: u32,
    /// The first is where Obsidian goes.
    pub candidates: Vec<String>,
}

impl Operation for Links {
    const NAME: &'static str = "links";
    const DESCRIPTION: &'static str =
        "A note's links out and in, its relations, and links that lead to no note or to several.";
    const CAPABILITY: Capability = Capability::Read;
    type Output = NoteLinks;

    fn run(self, context: &Context<'_>) -> Result<NoteLinks> {
        let depth = depth(self.depth)?;
        let (offset, limit) = (page::offset(self.cursor.as_deref())?, page::limit(self.limit, usize::MAX)?);
        let snapshot = context.snapshot()?;
        let file = lookup::find(context, &snapshot, &self.note)?.file;
        let mut links = direct_links(&snapshot, file)?;
        let today = crate::system::today();
        let relations = snapshot.catalog.relations_of(file, usize::MAX, today)?;
        links.relations = relations.iter().map(|it| ShownRelation::of(it, today)).collect();
        let path_of = |id| snapshot.catalog.path(id).map(str::to_owned);
        if depth > 1 {
            let graph = snapshot.graph()?;
            let far = |steps: Vec<Step>| {
                let linked = |it: Step| {
                    Ok(Linked {
                        path: path_of(it.id)?,
                        depth: Some(it.depth),
                        via: Some(path_of(it.from)?),
                        ..Linked::default()
                    })
                };
                steps.into_iter().filter(|it| it.depth > 1).map(linked).collect::<Result<Vec<_>>>()
            };
            links.out.extend(far(graph.walk(file.id, depth, |graph, id| [graph.outward(id)]))?);
            links.inward.extend(far(graph.walk(file.id, depth, |graph, id| [graph.inward(id)]))?);
        }
        if let Some(to) = &self.to {
            let end = lookup::find_note(context, &snapshot, to)?.file.id;
            links.route = Some(snapshot.graph()?.route(file.id, end).into_iter().map(path_of).collect::<Result<_>>()?);
        }

        // A page holds the same stretch of each list, so that a long one cannot crowd out the others.
        let longest =
            [links.out.len(), links.inward.len(), links.unresolved.len(), links.ambiguous.len(), links.relations.len()]
                .into_iter()
                .max()
                .unwrap_or(0);
        let row = |at: usize| {
            (
                links.out.get(at),
                links.inward.get(at),
                links.unresolved.get(at),
                links.ambiguous.get(at),
                links.relations.get(at),
            )
        };
        let count = context.budget().fill((offset..longest).take(limit).map(row)).len();
        Ok(NoteLinks {
            out: stretch(links.out, offset, count),
            inward: stretch(links.inward, offset, count),
            unresolved: stretch(links.unresolved, offset, count),
            ambiguous: stretch(links.ambiguous, offset, count),
            relations: stretch(links.relations, offset, count),
            cursor: (offset + count < longest).then(|| (offset + count).to_string()),
            degraded: context.degraded(),
            ..links
        })
    }
}

pub(super) fn depth(given: Option<usize>) -> Result<usize> {
    match given {
        Some(0) => Err(Error::refused("the depth is 0", "Give a depth of 1 or more")),
        _ => Ok(given.unwrap_or(1)),
    }
}

fn stretch<T>(items: Vec<T>, offset: usize, count: usize) -> Vec<T> {
    items.into_iter().skip(offset).take(count).collect()
}

fn direct_links(snapshot: &Snapshot<'_>, file: FileRef<'_>) -> Result<NoteLinks> {
    let mut links = NoteLinks { path: file.path.to_owned(), ..NoteLinks::default() };
    let (mut reached, mut missed) = (HashSet::from_iter([file.id]), HashSet::default());
    for outgoing in snapshot.catalog.outgoing(file.id)? {
        let Outgoing { link, resolved } = outgoing?;
        let is_new_name = missed.insert(path_key(&link.target));
        let Some(resolved) = resolved else {
            links.unresolved.extend(is_new_name.then_some(Unresolved { target: link.target, line: link.line }));
            continue;
        };
        if !resolved.rivals.is_empty() && is_new_name {
            let candidates = [&resolved.file].into_iter().chain(&resolved.rivals).take(MOST_CANDIDATES);
            links.ambiguous.push(Ambiguous {
                target: link.target,
                line: link.line,
                candidates: candidates.map(|it| it.path.into()).collect(),
            });
        }
        if reached.insert(resolved.file.id) {
            links.out.push(Linked {
                path: resolved.file.path.into(),
                line: Some(link.line),
                field: link.field,
                ..Linked::default()
            });
        }
    }
    let incoming = snapshot.catalog.incoming(file)?.into_iter();
    links.inward = incoming
        .map(|(from, link)| Linked {
            path: from.path.into(),
            line: Some(link.line),
            field: link.field,
            ..Linked::default()
        })
        .collect();
    Ok(links)
}
