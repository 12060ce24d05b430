//! Rust's definitions, imports and calls, also those inside a macro's brackets.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Point, Range};

use super::record::{Definition, Record};
use super::walk::{self, Grammar, children, line};
use crate::code::facts::{Import, Kind};

/// Each level of macros is parsed again.
const MOST_NESTED_MACROS: usize = 4;
const MOST_NESTED_USES: usize = 16;

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let branches = "if_expression for_expression while_expression loop_expression match_arm";
    let special = "function_item function_signature_item struct_item union_item enum_item trait_item type_item \
        associated_type mod_item macro_definition const_item static_item impl_item use_declaration \
        extern_crate_declaration call_expression struct_expression macro_invocation token_tree";
    Grammar::new(tree_sitter_rust::LANGUAGE.into(), branches, special, visit)
});

fn visit(record: &mut Record<'_>, node: Node<'_>, ancestors: &[Node<'_>]) -> bool {
    let kind = match node.kind() {
        "macro_invocation" => return invoke(record, node, ancestors).is_none(),
        "function_item" | "function_signature_item" => Some(Kind::Function),
        "struct_item" | "union_item" => Some(Kind::Struct),
        "enum_item" => Some(Kind::Enum),
        "trait_item" => Some(Kind::Trait),
        "type_item" | "associated_type" => Some(Kind::Type),
        "mod_item" if node.child_by_field_name("body").is_some() => Some(Kind::Module),
        "macro_definition" => Some(Kind::Macro),
        "const_item" | "static_item" => Some(Kind::Constant),
        _ => refer(record, node).and(None),
    };
    kind.and_then(|kind| define(record, node, kind));
    true
}

fn define(record: &mut Record<'_>, node: Node<'_>, kind: Kind) -> Option<()> {
    static RUN_BY_OTHERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*#\[(?:\w+::)*(?:\w*test\w*|bench|main|unsafe|no_mangle|export_name|proc_macro\w*|get|post|put|delete|wasm_bindgen|py\w+)\b").expect("the pattern is valid")
    });
    let name = node.child_by_field_name("name").filter(|it| it.kind() != "metavariable" && record.of(*it) != "_")?;
    let is_entry =
        record.of(name) == "main" || kind == Kind::Module || RUN_BY_OTHERS.is_match(record.lead_of(node.start_byte()));
    let is_exported =
        record.of(node).starts_with("pub ") || record.enclosing_type().is_some_and(|it| it.kind == Kind::Trait);
    let mut definition = Definition { is_exported, is_entry, ..record.definition(node, name, node, kind) };
    definition.name = definition.name.trim_start_matches("r#");
    record.open(definition).map(drop)
}

fn refer(record: &mut Record<'_>, node: Node<'_>) -> Option<()> {
    match node.kind() {
        "impl_item" => {
            let name = type_name(record.field(node, "type")?);
            record.enter(Kind::Struct, name).serves = node.child_by_field_name("trait").is_some();
        }
        "mod_item" => {
            static PATH: LazyLock<Regex> =
                LazyLock::new(|| Regex::new(r#"(?m)^\s*#\[.*\bpath\s*=\s*"([^"]+)""#).expect("the pattern is valid"));
            let path =
                PATH.captures(record.lead_of(node.start_byte())).and_then(|it| it.get(1)).map_or("", |it| it.as_str());
            import(record, node, path, record.field(node, "name")?).declares = true;
        }
        "extern_crate_declaration" => {
            let name = record.field(node, "name")?;
            import(record, node, name, record.field(node, "alias").unwrap_or(name));
        }
        "use_declaration" => uses(record, node.child_by_field_name("argument")?, "", 0),
        "struct_expression" => record.call_of(node.child_by_field_name("name")?, ["path", "name"]),
        "call_expression" => {
            let callee = node.child_by_field_name("function")?;
            let callee = callee
                .child_by_field_name("function")
                .filter(|_| callee.kind() == "generic_function")
                .unwrap_or(callee);
            match (
                callee.child_by_field_name("field"),
                callee.child_by_field_name("name"),
                record.field(callee, "path"),
            ) {
                (Some(method), ..) => record.call(
                    record.of(method),
                    record.field(callee, "value").filter(|it| *it == "self").or(Some("")),
                    line(method),
                ),
                (_, Some(name), Some(path)) => record.call(record.of(name), path.split("::<").next(), line(name)),
                _ => record.call_of(callee, ["path", "name"]),
            }
        }
        _ => calls_among_tokens(record, node),
    }
    Some(())
}

/// `Vec` for `&mut std::vec::Vec<T>`.
fn type_name(written: &str) -> &str {
    let path = written.split('<').next().unwrap_or(written);
    path.rsplit([':', ' ', '&']).next().unwrap_or(path)
}

fn import<'r>(record: &'r mut Record<'_>, node: Node<'_>, module: &str, alias: &str) -> &'r mut Import {
    let inline: Vec<_> = record.frames.iter().filter(|it| it.kind == Kind::Module).map(|it| it.name).collect();
    let import = record.import(
        line(node),
        &module.replace("r#", ""),
        (alias == "*").then_some("*"),
        alias.trim_start_matches("r#"),
    );
    import.within = inline.join("::").into();
    import
}

fn uses(record: &mut Record<'_>, node: Node<'_>, prefix: &str, depth: usize) {
    let joined = |path: &str| match (prefix, path.trim_start_matches("::")) {
        ("", path) => path.to_owned(),
        (prefix, "self" | "") => prefix.to_owned(),
        (prefix, path) => format!("{prefix}::{path}"),
    };
    match node.kind() {
        _ if depth > MOST_NESTED_USES => {}
        "use_list" => children(node).into_iter().for_each(|it| uses(record, it, prefix, depth + 1)),
        "scoped_use_list" => {
            let prefix = joined(record.field(node, "path").unwrap_or_default());
            node.child_by_field_name("list").into_iter().for_each(|it| uses(record, it, &prefix, depth + 1));
        }
        "use_wildcard" => {
            import(record, node, &joined(record.of(node).trim_end_matches(['*', ':'])), "*");
        }
        _ => {
            let is_aliased = node.kind() == "use_as_clause";
            let path = joined(record.field(node, "path").filter(|_| is_aliased).unwrap_or(record.of(node)));
            let alias = record.field(node, "alias").or(path.rsplit("::").next()).unwrap_or_default();
            import(record, node, &path, alias);
        }
    }
}

/// Records the macro's use. Gives `Some` if it holds items, which it has then read as such.
fn invoke(record: &mut Record<'_>, node: Node<'_>, ancestors: &[Node<'_>]) -> Option<()> {
    static ITEM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\b(?:fn|mod|use|struct|enum|trait|static) ").expect("the pattern is valid"));
    thread_local!(static DEPTH: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    record.call_of(node.child_by_field_name("macro")?, ["path", "name"]);
    let tokens = children(node).pop().filter(|it| record.of(*it).starts_with('{') && record.of(*it).ends_with('}'))?;
    if record.is_in_function()
        || ancestors.len() > 8
        || DEPTH.get() >= MOST_NESTED_MACROS
        || !ITEM.is_match(record.of(tokens))
    {
        return None;
    }
    record.identifier(record.field(node, "macro")?.rsplit("::").next()?);
    let Range { start_byte, end_byte, start_point, end_point } = tokens.range();
    let start_point = Point { column: start_point.column + 1, ..start_point };
    DEPTH.set(DEPTH.get() + 1);
    walk::walk(
        &GRAMMAR,
        record,
        Some(Range { start_byte: start_byte + 1, end_byte: end_byte - 1, start_point, end_point }),
    );
    DEPTH.set(DEPTH.get() - 1);
    Some(())
}

/// A macro's arguments are only tokens. A name before a round bracket is taken for a call.
fn calls_among_tokens(record: &mut Record<'_>, node: Node<'_>) {
    let tokens: Vec<_> = node.children(&mut node.walk()).collect();
    let text = record.text.as_bytes();
    for at in (2..tokens.len())
        .filter(|&at| text.get(tokens[at].start_byte()) == Some(&b'(') && tokens[at - 1].kind() == "identifier")
    {
        let before = at.checked_sub(3).map(|it| record.of(tokens[it]));
        let receiver = match record.of(tokens[at - 2]) {
            "::" => before,
            "." => before.filter(|it| *it == "self").or(Some("")),
            "fn" | "#" | "[" => continue,
            _ => None,
        };
        record.call(record.of(tokens[at - 1]), receiver, line(tokens[at - 1]));
    }
}
