//! SQL's definitions, and the tables and routines that each one uses.
//!
//! Every database has its own dialect and its own shell commands, and a grammar stops at those. So only tokens are read.

use std::sync::LazyLock;

use regex::Regex;

use super::record::{Definition, Record};
use crate::code::facts::Kind;
use crate::note::Lines;

/// How many words, as in `OR REPLACE TEMPORARY`, may lie between `CREATE` and the kind of thing.
const MOST_MODIFIERS: usize = 12;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"--.*|(?s:/\*.*?\*/)|'[^']*'|\\ir? +\S+|\$\w*\$|(?:(?:[\w@]+|"[^"\n]+"|`[^`\n]+`|\[[\w ]+\])\.?)+|\S"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn read(record: &mut Record<'_>) {
    let (text, lines) = (record.text, Lines::of(record.text));
    let tokens: Vec<_> = TOKEN.find_iter(text).collect();
    let word = |at: usize| tokens.get(at).map_or(String::new(), |it| it.as_str().to_ascii_lowercase());
    // The quote that a routine's body is in, and how many of its blocks are open.
    let (mut quote, mut blocks, mut named) = (None, 0_u32, 0);
    for (at, token) in tokens.iter().enumerate() {
        let (current, line) = (word(at), lines.number(token.start()));
        let before = at.checked_sub(1).map(word).unwrap_or_default();
        if current.starts_with("--") || current.starts_with("/*") {
            record.lead(token.range());
            continue;
        }
        if current == "create" && quote.is_none() && !["grant", "revoke", ","].contains(&before.as_str()) {
            record.close();
            (blocks, named) = (0, define(record, &tokens, at, &lines).unwrap_or(0));
        }
        if let Some(symbol) = record.current().map(|it| &mut record.facts.symbols[it as usize]) {
            (symbol.range.1, symbol.last_line) = (token.end() as u32, line);
        }
        match current.as_str() {
            _ if current.starts_with("\\i") => {
                record.import(line, token.as_str().rsplit(' ').next().unwrap_or_default(), None, "");
            }
            _ if current.len() > 1 && current.starts_with('$') && current.ends_with('$') => {
                quote = if quote == Some(token.as_str()) { None } else { quote.or(Some(token.as_str())) };
            }
            ";" if quote.is_none() && blocks == 0 => record.close(),
            ";" | "," => {}
            _ if current.starts_with('\'') => record.token(&token.as_str().replace("\r\n", "\n")),
            _ if !current.contains(char::is_alphabetic) => record.token(&current),
            _ => {
                let name = last_part(token.as_str());
                let is_counted = quote.is_none() && before != "end";
                match current.as_str() {
                    "begin" | "case" if is_counted && record.current().is_some() => blocks += 1,
                    "end" if quote.is_none() && !["if", "loop", "while", "repeat"].contains(&word(at + 1).as_str()) => {
                        blocks = blocks.saturating_sub(1)
                    }
                    "when" | "if" | "elsif" | "elseif" | "loop" | "while" if before != "end" && at > named => {
                        record.branch()
                    }
                    _ => {}
                }
                let is_target = before == "on"
                    && record.frames.last().is_some_and(|it| matches!(it.kind, Kind::Index | Kind::Trigger));
                let follows_keyword = ["from", "join", "into", "update", "references", "table", "call", "exec"]
                    .contains(&before.as_str());
                if at != named && (is_target || follows_keyword || word(at + 1) == "(") {
                    record.call(name, None, line);
                }
                record.identifier(&name.to_lowercase());
            }
        }
    }
    record.close();
}

/// Gives the place of the name.
fn define(record: &mut Record<'_>, tokens: &[regex::Match<'_>], start: usize, lines: &Lines) -> Option<usize> {
    let word = |at: usize| tokens.get(at).map_or(String::new(), |it| it.as_str().to_ascii_lowercase());
    let kind_at = |at: usize| {
        let kind = match word(at).as_str() {
            "table" => Kind::Table,
            "view" => Kind::View,
            "index" => Kind::Index,
            "trigger" => Kind::Trigger,
            "function" | "procedure" | "proc" | "aggregate" | "macro" => Kind::Function,
            "type" | "domain" => Kind::Type,
            "sequence" => Kind::Variable,
            "schema" | "package" => Kind::Module,
            _ => return None,
        };
        Some((kind, at))
    };
    let (kind, keyword) = (start..start + MOST_MODIFIERS)
        .take_while(|&at| !["(", ";", "on", "as"].contains(&word(at).as_str()))
        .find_map(kind_at)?;
    let at = (keyword + 1..tokens.len())
        .find(|&at| !["if", "not", "exists", "concurrently", "body"].contains(&word(at).as_str()))?;
    let (name, line) = (last_part(&record.text[tokens[at].range()]), lines.number(tokens[at].start()));
    let is_entry = matches!(kind, Kind::Index | Kind::Trigger | Kind::Module);
    let definition = Definition {
        name,
        kind,
        owner: None,
        lines: [line; 2],
        range: tokens[start].range(),
        signature: "",
        is_exported: true,
        is_entry,
    };
    (word(at) != "on" && name.contains(char::is_alphabetic)).then(|| record.open(definition).map(|_| at))?
}

/// Without its schema and its quotes.
fn last_part(name: &str) -> &str {
    name.trim_end_matches('.').rsplit('.').next().unwrap_or(name).trim_matches(['"', '`', '[', ']', '\''])
}
