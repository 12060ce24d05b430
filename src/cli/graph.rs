//! The link graph as text, DOT and Mermaid.

use std::collections::HashMap;

use super::arguments::GraphFormat;
use super::terminal::{FAINT, PATH, PLAIN, Text};
use crate::ops::graph::Drawing;

pub fn draw(out: &mut Text, drawing: &Drawing, format: GraphFormat) {
    match format {
        GraphFormat::Dot => dot(out, drawing),
        GraphFormat::Mermaid => mermaid(out, drawing),
        GraphFormat::Text | GraphFormat::Json => text(out, drawing),
    }
}

/// Edges come grouped by source, in the order of the nodes.
fn text(out: &mut Text, drawing: &Drawing) {
    let mut edges = drawing.edges.iter().peekable();
    for node in &drawing.nodes {
        out.line(PATH, &node.path);
        while let Some(edge) = edges.next_if(|edge| edge.source == node.path) {
            out.add(FAINT, "  → ").line(PLAIN, &edge.target);
        }
    }
}

fn dot(out: &mut Text, drawing: &Drawing) {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    out.line(PLAIN, "digraph notes {");
    for node in &drawing.nodes {
        out.line(
            PLAIN,
            format_args!("  {} [label={}];", quoted(&node.path), quoted(&node.title.replace('&', "&amp;"))),
        );
    }
    for edge in &drawing.edges {
        out.line(PLAIN, format_args!("  {} -> {};", quoted(&edge.source), quoted(&edge.target)));
    }
    out.line(PLAIN, "}");
}

fn mermaid(out: &mut Text, drawing: &Drawing) {
    // A label is read as HTML and Markdown, so every other sign goes in as a character code.
    let escape = |it: char| {
        if it.is_ascii_punctuation() && !".,-/()'?!".contains(it) {
            format!("#{};", u32::from(it))
        } else {
            it.to_string()
        }
    };
    let numbers: HashMap<_, _> = drawing.nodes.iter().map(|node| &node.path).zip(0..).collect();
    out.line(PLAIN, "graph LR");
    for node in &drawing.nodes {
        out.line(
            PLAIN,
            format_args!("  n{}[\"{}\"]", numbers[&node.path], node.title.chars().map(escape).collect::<String>()),
        );
    }
    for edge in &drawing.edges {
        out.line(PLAIN, format_args!("  n{} --> n{}", numbers[&edge.source], numbers[&edge.target]));
    }
}
