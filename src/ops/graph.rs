//! `graph`: the notes and the links between them, for drawing.

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Capability, Context, Operation, links, lookup};
use crate::error::Result;
use crate::index;
use crate::search::Filter;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Graph {
    /// Only this note and those around it.
    pub focus: Option<String>,
    /// How many links away from the focus. Default 1.
    pub depth: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Drawing {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub path: String,
    pub title: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Edge {
    pub source: String,
    pub target: String,
}

impl Operation for Graph {
    const NAME: &'static str = "graph";
    const DESCRIPTION: &'static str =
        "The notes that are not archived and the links between them, whole or around one note.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Drawing;

    fn run(self, context: &Context<'_>) -> Result<Drawing> {
        let snapshot = context.snapshot()?;
        let (graph, catalog) = (snapshot.graph()?, &snapshot.catalog);
        let is_shown = Filter::default().apply(&snapshot)?;
        let focus = self.focus.map(|it| lookup::find_note(context, &snapshot, &it)).transpose()?.map(|it| it.file.id);
        let mut ids = match focus {
            Some(focus) => {
                let around = graph.walk(focus, links::depth(self.depth)?, index::Graph::both_ways);
                [focus].into_iter().chain(around.iter().map(|it| it.id)).collect()
            }
            None => graph.notes.clone(),
        };
        ids.retain(|&id| is_shown.get(id as usize) == Some(&true) || Some(id) == focus);

        let drawn: HashSet<_> = ids.iter().collect();
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for &id in &ids {
            let path = catalog.path(id)?;
            nodes.push(Node { path: path.into(), title: catalog.title(id)?.into() });
            for &target in graph.outward(id).iter().filter(|it| drawn.contains(it)) {
                edges.push(Edge { source: path.into(), target: catalog.path(target)?.into() });
            }
        }
        Ok(Drawing { nodes, edges, degraded: context.degraded() })
    }
}
