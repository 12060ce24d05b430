//! The notes around one note, drawn as SVG.

use axum::response::Response;
use maud::{Markup, html};

use super::{degraded, href};
use crate::error::Result;
use crate::note::links::in_url;
use crate::note::names;
use crate::ops::graph::{Drawing, Graph, Node};
use crate::web::visit::Visit;

const MOST_NEIGHBOURS: usize = 40;
const ROW: f64 = 32.0;

struct Neighbour<'a> {
    node: &'a Node,
    links_here: bool,
    is_linked: bool,
    /// How many of the others it shares a link with.
    ties: usize,
}

/// Neighbours stand in columns, so that no label covers another.
struct Layout {
    class: &'static str,
    width: f64,
    focus_x: f64,
    /// With the way that its labels run.
    columns: &'static [(f64, f64)],
    longest_label: usize,
}

const WIDE: Layout = Layout {
    class: "roomy",
    width: 1000.0,
    focus_x: 500.0,
    columns: &[(290.0, -1.0), (710.0, 1.0)],
    longest_label: 32,
};
const NARROW: Layout =
    Layout { class: "cramped", width: 360.0, focus_x: 14.0, columns: &[(130.0, 1.0)], longest_label: 27 };

pub fn page(visit: &Visit) -> Result<Response> {
    let drawing = visit.look(&Graph { focus: Some(format!("/{}", visit.rest)), depth: Some(1) })?;
    let focus = &drawing.nodes[0];
    let edges: foldhash::HashSet<_> = drawing.edges.iter().map(|it| (&it.source, &it.target)).collect();
    let mut ties = foldhash::HashMap::default();
    edges.iter().flat_map(|it| [it.0, it.1]).for_each(|path| *ties.entry(path).or_insert(0) += 1);
    let neighbour = |node| Neighbour {
        node,
        links_here: edges.contains(&(&node.path, &focus.path)),
        is_linked: edges.contains(&(&focus.path, &node.path)),
        ties: ties.get(&node.path).copied().unwrap_or(0),
    };
    let mut around: Vec<_> = drawing.nodes[1..].iter().map(neighbour).collect();
    let all = around.len();
    around.sort_by_key(|it| std::cmp::Reverse(it.ties));
    around.truncate(MOST_NEIGHBOURS);
    around.sort_by_key(|it| (it.is_linked, !it.links_here, &it.node.path));
    let content = html! {
        h1 { "Around " a href=(href(&focus.path)) { (focus.title) } }
        (degraded(drawing.degraded.as_deref()))
        p.legend {
            span.inward { "links here" } span.mutual { "both ways" } span.outward { "linked from here" }
            @if all > around.len() { "The " (around.len()) " best connected of " (all) "." }
        }
        @if all == 0 { p.faint { "No note is linked with this one." } }
        @else { (WIDE.draw(&drawing, &around)) (NARROW.draw(&drawing, &around)) }
    };
    Ok(super::wide(visit, &format!("Around {}", focus.title), content))
}

impl Layout {
    fn draw(&self, drawing: &Drawing, around: &[Neighbour<'_>]) -> Markup {
        let rows = around.len().div_ceil(self.columns.len());
        let height = (rows.max(3) + 1) as f64 * ROW;
        let (focus, middle) = (&drawing.nodes[0], height / 2.0);
        let mut placed = Vec::new();
        for (column, &(x, direction)) in around.chunks(rows).zip(self.columns) {
            let top = middle - (column.len() - 1) as f64 * ROW / 2.0;
            placed.extend(column.iter().zip(0..).map(|(it, row)| (it, x, top + f64::from(row) * ROW, direction)));
        }
        let place = |path: &str| placed.iter().find(|it| it.0.node.path == path);
        let ties = drawing.edges.iter().filter_map(|it| Some((place(&it.source)?, place(&it.target)?)));
        let curve = |(x1, y1): (f64, f64), (x2, y2): (f64, f64), bend: f64| {
            format!("M{x1} {y1}C{bend} {y1} {bend} {y2} {x2} {y2}")
        };
        html! {
            svg class={ "graph " (self.class) } viewBox={ "0 0 " (self.width) " " (height) } role="group" aria-label="Link graph" {
                @for (a, b) in ties {
                    @let bend = if a.1 == b.1 { a.1 - a.3 * (20.0 + (a.2 - b.2).abs() / 6.0).min(90.0) } else { self.focus_x };
                    path.tie d=(curve((a.1, a.2), (b.1, b.2), bend)) {}
                }
                @for &(it, x, y, direction) in &placed {
                    @let class = match (it.links_here, it.is_linked) { (true, true) => "mutual", (true, false) => "inward", _ => "outward" };
                    a class=(class) href={ "/graph/" (in_url(&it.node.path)) } {
                        title { (it.node.path) }
                        path d=(curve((self.focus_x, middle), (x, y), f64::midpoint(self.focus_x, x))) {}
                        circle cx=(x) cy=(y) r="6" {}
                        text x=(x + 12.0 * direction) y=(y + 5.0) text-anchor=(if direction < 0.0 { "end" } else { "start" }) { (self.label(it.node)) }
                    }
                }
                a.focus href=(href(&focus.path)) {
                    title { (focus.title) }
                    circle cx=(self.focus_x) cy=(middle) r="11" {}
                    @if self.columns.len() > 1 { text x=(self.focus_x) y=(middle - 22.0) text-anchor="middle" { (self.label(focus)) } }
                }
            }
        }
    }

    fn label(&self, node: &Node) -> String {
        names::shorten(&node.title, self.longest_label)
    }
}
