//! Go's definitions, imports and calls.

use std::sync::LazyLock;

use tree_sitter::Node;

use super::record::{Definition, Record};
use super::walk::{Grammar, line};
use crate::code::facts::Kind;

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let branches = "if_statement for_statement expression_case type_case communication_case";
    let special = "function_declaration method_declaration method_elem type_spec type_alias const_spec var_spec \
        import_spec package_clause call_expression composite_literal";
    Grammar::new(tree_sitter_go::LANGUAGE.into(), branches, special, visit)
});

fn visit(record: &mut Record<'_>, node: Node<'_>, _: &[Node<'_>]) -> bool {
    let kind = match node.kind() {
        "function_declaration" | "method_declaration" | "method_elem" => Some(Kind::Function),
        "type_spec" | "type_alias" => Some(match node.child_by_field_name("type").map(|it| it.kind()) {
            Some("struct_type") => Kind::Struct,
            Some("interface_type") => Kind::Interface,
            _ => Kind::Type,
        }),
        "const_spec" => record.frames.is_empty().then_some(Kind::Constant),
        "var_spec" => record.frames.is_empty().then_some(Kind::Variable),
        _ => refer(record, node).and(None),
    };
    kind.and_then(|kind| define(record, node, kind));
    true
}

fn define(record: &mut Record<'_>, node: Node<'_>, kind: Kind) -> Option<()> {
    let name = node.child_by_field_name("name").filter(|it| kind.is_callable() || record.of(*it) != "_")?;
    let (mut definition, text) = (record.definition(node, name, node, kind), record.of(name));
    let receiver = node.child_by_field_name("receiver").and_then(|it| it.named_child(0));
    if let Some(owner) = receiver.and_then(|it| record.field(it, "type")) {
        (definition.kind, definition.owner) = (Kind::Method, owner.trim_start_matches('*').split('[').next());
    }
    let is_test = record.path.ends_with("_test.go")
        && ["Test", "Benchmark", "Example", "Fuzz"].iter().any(|it| text.starts_with(it));
    let is_exported = text.starts_with(char::is_uppercase);
    // An exported method may be there for an interface of another module.
    let is_entry = is_test || ["main", "init", "_"].contains(&text) || (is_exported && definition.kind == Kind::Method);
    let own_name = receiver.and_then(|it| record.field(it, "name"));
    record.open(Definition { is_exported, is_entry, ..definition }).map(|frame| frame.receiver = own_name)
}

fn refer(record: &mut Record<'_>, node: Node<'_>) -> Option<()> {
    match node.kind() {
        "package_clause" => record.facts.package = Some(record.of(node.named_child(0)?).into()),
        "call_expression" => record.call_of(node.child_by_field_name("function")?, ["operand", "field"]),
        "composite_literal" => record.call_of(node.child_by_field_name("type")?, ["package", "name"]),
        _ => {
            let (path, alias) = (record.field(node, "path")?.trim_matches(['"', '`']), record.field(node, "name"));
            record.import(line(node), path, (alias == Some(".")).then_some("*"), alias.unwrap_or_default());
        }
    }
    Some(())
}
