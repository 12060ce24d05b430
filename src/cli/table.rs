//! Rows, as a table for people or as CSV.

use clap::ValueEnum;
use console::{measure_text_width, truncate_str};
use serde_json::Value;

use super::terminal::{self, FAINT, HEADING, PLAIN, Text};
use crate::note::names::counted;
use crate::records::csv;

const WIDEST_CELL: usize = 60;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum TableFormat {
    #[default]
    Table,
    Json,
    Csv,
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

pub fn render(out: &mut Text, columns: &[String], rows: &[Vec<Value>], format: TableFormat, cursor: Option<&str>) {
    terminal::remark_on_more(cursor);
    if format == TableFormat::Csv {
        out.data(&csv::header(columns.iter().map(String::as_str)));
        return rows.iter().for_each(|row| out.data(&csv::line(row)));
    }
    // A lone column may well be a text that was asked for to be read.
    let widest = if columns.len() == 1 { usize::MAX } else { WIDEST_CELL };
    let shown = |value: &Value| truncate_str(&cell(value), widest, "…").into_owned();
    let lines: Vec<Vec<_>> =
        [columns.to_vec()].into_iter().chain(rows.iter().map(|row| row.iter().map(shown).collect())).collect();
    let width = |at: usize| lines.iter().map(|it| measure_text_width(&it[at])).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    for (number, cells) in lines.iter().enumerate() {
        let padded =
            cells.iter().zip(&widths).map(|(text, width)| text.clone() + &" ".repeat(width - measure_text_width(text)));
        out.line(if number == 0 { HEADING } else { PLAIN }, padded.collect::<Vec<_>>().join("  ").trim_end());
    }
    out.line(FAINT, counted(rows.len(), "row"));
}
