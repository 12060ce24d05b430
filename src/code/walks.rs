//! Bounded walks along imports and calls.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use petgraph::graph::DiGraph;

use super::calls::{CallSite, Match};
use super::program::{FileAt, Program, SymbolAt};

/// A walk stops once it has reached this many.
pub const MOST_REACHED: usize = 1_000;

/// That `from` imports `to`, in its import at this place.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    pub from: FileAt,
    pub import: usize,
    pub to: FileAt,
}

impl Program {
    /// To each other file once.
    pub fn edges(&self, from: FileAt) -> Vec<Edge> {
        let all = self
            .targets(from)
            .iter()
            .enumerate()
            .flat_map(|(import, it)| it.files().iter().map(move |&to| Edge { from, import, to }));
        let mut edges: Vec<_> = all.filter(|it| it.to != from).collect();
        edges.sort_by_key(|it| (it.to, self.declares(it)));
        edges.dedup_by_key(|it| it.to);
        edges
    }

    /// Rust's `mod` only says where a file belongs.
    fn declares(&self, edge: &Edge) -> bool {
        self.facts(edge.from).imports[edge.import].declares
    }

    /// A shortest chain of one import or more from `start` to one of `ends`, by the edges that `takes` accepts.
    pub fn chain(&self, starts: &[FileAt], ends: &[FileAt], takes: impl Fn(&Edge) -> bool) -> Vec<Edge> {
        let (mut pending, mut reached) = (VecDeque::from(starts.to_vec()), HashMap::<FileAt, Edge>::default());
        while let Some(file) = pending.pop_front() {
            for edge in self.edges(file).into_iter().filter(&takes) {
                if ends.binary_search(&edge.to).is_ok() {
                    let mut chain: Vec<_> =
                        std::iter::successors(Some(edge), |it| reached.get(&it.from).copied()).collect();
                    chain.reverse();
                    return chain;
                }
                if starts.binary_search(&edge.to).is_err() && !reached.contains_key(&edge.to) {
                    reached.insert(edge.to, edge);
                    pending.push_back(edge.to);
                }
            }
        }
        Vec::new()
    }

    /// For each group of files that all reach each other, the largest first: its size, and a shortest round from the first
    /// of them that is `within`.
    pub fn cycles(&self, within: &[FileAt]) -> Vec<(usize, Vec<Edge>)> {
        let edges = self.sources().flat_map(|it| self.edges(it)).filter(|it| !self.declares(it));
        let graph = DiGraph::<(), ()>::from_edges(edges.map(|it| (it.from as u32, it.to as u32)));
        let groups = petgraph::algo::kosaraju_scc(&graph).into_iter().filter(|it| it.len() > 1);
        let mut groups: Vec<Vec<FileAt>> =
            groups.map(|group| group.into_iter().map(|it| it.index()).collect()).collect();
        groups.iter_mut().for_each(|it| it.sort_unstable());
        groups.sort_by_key(|it| (std::cmp::Reverse(it.len()), it[0]));
        let round = |group: &Vec<FileAt>| {
            let start = [*group.iter().find(|it| within.binary_search(it).is_ok())?];
            Some((
                group.len(),
                self.chain(&start, &start, |it| !self.declares(it) && group.binary_search(&it.to).is_ok()),
            ))
        };
        groups.iter().filter_map(round).collect()
    }

    /// The imports that lead to these files, and to their importers, each with its depth. Also whether there are more.
    pub fn dependants(&self, files: &[FileAt], deepest: usize) -> (Vec<(Edge, usize)>, bool) {
        let (mut seen, mut found): (HashSet<_>, _) = (files.iter().copied().collect(), Vec::new());
        let mut pending: VecDeque<_> = files.iter().map(|&it| (it, 1)).collect();
        while let Some((to, depth)) = pending.pop_front() {
            for &(from, import) in self.importers(to).iter().filter(|it| seen.insert(it.0)) {
                if depth > deepest || found.len() == MOST_REACHED {
                    return (found, true);
                }
                found.push((Edge { from, import, to }, depth));
                pending.push_back((from, depth + 1));
            }
        }
        (found, false)
    }

    /// The callers of these symbols, and theirs. An ambiguous one is given and not followed. Each has its depth. Also whether there are more.
    pub fn reached_by(&self, symbols: &[SymbolAt], deepest: usize) -> (Vec<(CallSite, usize)>, bool) {
        let (mut seen, mut found): (HashSet<_>, _) =
            (symbols.iter().map(|it| (it.0, Some(it.1), false)).collect(), Vec::new());
        let mut callees = symbols.to_vec();
        for depth in 1.. {
            callees.sort_unstable();
            let mut calls = self.calls_of(&std::mem::take(&mut callees));
            calls.sort_by_key(|it| it.found);
            for call in calls {
                let is_doubtful = call.found == Match::Ambiguous;
                if seen.contains(&(call.file, call.caller, false))
                    || !seen.insert((call.file, call.caller, is_doubtful))
                {
                    continue;
                }
                if depth > deepest || found.len() == MOST_REACHED {
                    return (found, true);
                }
                callees.extend(call.caller.filter(|_| !is_doubtful).map(|at| (call.file, at)));
                found.push((call, depth));
            }
            if callees.is_empty() {
                break;
            }
        }
        (found, false)
    }
}
