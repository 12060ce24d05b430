//! Python's definitions, imports and calls.

use std::sync::LazyLock;

use tree_sitter::Node;

use super::record::{Definition, Record};
use super::walk::{Grammar, children, line};
use crate::code::facts::Kind;

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let branches = "if_statement elif_clause for_statement while_statement except_clause case_clause \
        conditional_expression for_in_clause if_clause";
    let special = "function_definition class_definition assignment import_statement import_from_statement call expression_statement";
    Grammar::new(tree_sitter_python::LANGUAGE.into(), branches, special, visit)
});

fn visit(record: &mut Record<'_>, node: Node<'_>, ancestors: &[Node<'_>]) -> bool {
    match node.kind() {
        "call" => {
            node.child_by_field_name("function").into_iter().for_each(|it| record.call_of(it, ["object", "attribute"]))
        }
        // A docstring is a comment.
        "expression_statement" => return node.child(0).is_none_or(|it| it.kind() != "string"),
        "function_definition" => drop(define(record, node, ancestors, "name", Kind::Function)),
        "class_definition" => drop(define(record, node, ancestors, "name", Kind::Class)),
        "assignment" if node.child_by_field_name("right").is_some_and(|it| it.kind() == "lambda") => {
            define(record, node, ancestors, "left", Kind::Function);
        }
        "assignment" if record.frames.is_empty() => drop(define(record, node, ancestors, "left", Kind::Variable)),
        "assignment" => {}
        _ => import(record, node),
    }
    true
}

fn define(record: &mut Record<'_>, node: Node<'_>, ancestors: &[Node<'_>], field: &str, kind: Kind) -> Option<()> {
    let name = node.child_by_field_name(field).filter(|it| it.kind() == "identifier")?;
    let (definition, text) = (record.definition(node, name, node, kind), record.of(name));
    let decorators =
        ancestors.last().filter(|it| it.kind() == "decorated_definition").map(|it| children(*it)).unwrap_or_default();
    let is_plain = |it: &str| {
        ["@staticmethod", "@classmethod", "@property", "@dataclass"].iter().any(|plain| it.starts_with(plain))
    };
    let is_entry = decorators.iter().any(|it| it.kind() == "decorator" && !is_plain(record.of(*it)))
        || ["test", "Test", "__", "setUp", "tearDown"].iter().any(|it| text.starts_with(it));
    record
        .open(Definition { is_exported: !text.starts_with('_') && !record.is_in_function(), is_entry, ..definition })
        .map(drop)
}

fn import(record: &mut Record<'_>, node: Node<'_>) {
    let (module, at) = (record.field(node, "module_name"), line(node));
    for item in node.children_by_field_name("name", &mut node.walk()) {
        let name = record.field(item, "name").unwrap_or(record.of(item));
        let alias = record.field(item, "alias").unwrap_or(name);
        record.import(at, module.unwrap_or(name), module.map(|_| name), alias);
    }
    if let Some(module) = module.filter(|_| record.of(node).ends_with('*')) {
        record.import(at, module, Some("*"), "");
    }
}
