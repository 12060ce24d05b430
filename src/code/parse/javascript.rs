//! The definitions, imports and calls of JavaScript and TypeScript, as modules and in CommonJS.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::record::{Definition, Record};
use super::walk::{Grammar, children, line};
use crate::code::facts::Kind;

pub static JAVASCRIPT: LazyLock<Grammar> = LazyLock::new(|| grammar(tree_sitter_javascript::LANGUAGE.into()));
pub static TYPESCRIPT: LazyLock<Grammar> =
    LazyLock::new(|| grammar(tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()));
pub static TSX: LazyLock<Grammar> = LazyLock::new(|| grammar(tree_sitter_typescript::LANGUAGE_TSX.into()));

fn grammar(language: tree_sitter::Language) -> Grammar {
    let branches = "if_statement for_statement for_in_statement while_statement do_statement switch_case catch_clause ternary_expression";
    let special = "function_declaration generator_function_declaration function_signature function_expression \
        generator_function method_definition method_signature abstract_method_signature class class_declaration \
        abstract_class_declaration interface_declaration enum_declaration type_alias_declaration internal_module \
        variable_declarator assignment_expression pair field_definition public_field_definition property_signature \
        import_statement export_statement call_expression new_expression jsx_opening_element jsx_self_closing_element comment";
    Grammar::new(language, branches, special, visit)
}

fn visit(record: &mut Record<'_>, node: Node<'_>, ancestors: &[Node<'_>]) -> bool {
    match node.kind() {
        "import_statement" => import(record, node),
        "export_statement" => export(record, node),
        "comment" => return comment(record, node),
        "call_expression" | "new_expression" | "jsx_opening_element" | "jsx_self_closing_element" => {
            call(record, node, ancestors)
        }
        _ => define(record, node, ancestors),
    };
    true
}

/// JSDoc imports types. Gives `false`, since a comment is no token.
fn comment(record: &mut Record<'_>, node: Node<'_>) -> bool {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:@\w+ +\{[^\n]*\bimport\(|@import [^"']* from )["']([^"'\n]+)"#).expect("the pattern is valid")
    });
    record.lead(node.byte_range());
    let text = record.of(node);
    for found in
        IMPORT.captures_iter(if text.starts_with("/**") && record.path.ends_with("js") { text } else { "" }).take(100)
    {
        let lines_before = text[..found.get_match().end()].matches('\n').count() as u32;
        record.import(line(node) + lines_before, &found[1], None, "");
    }
    false
}

/// What a value makes of the name that it is given to.
fn kind_of_value(mut value: Node<'_>) -> Option<Kind> {
    while matches!(
        value.kind(),
        "parenthesized_expression" | "type_annotation" | "as_expression" | "satisfies_expression"
    ) {
        value = value.named_child(0).filter(|it| it.kind() != value.kind())?;
    }
    match value.kind() {
        "arrow_function" | "function_expression" | "generator_function" | "function_type" => Some(Kind::Function),
        "class" => Some(Kind::Class),
        "object" => Some(Kind::Object),
        _ => None,
    }
}

fn define(record: &mut Record<'_>, node: Node<'_>, ancestors: &[Node<'_>]) -> Option<()> {
    let field = |names: &[&str]| names.iter().find_map(|it| node.child_by_field_name(it));
    let (mut name, mut value, mut object) = (field(&["name", "key", "property", "left"])?, node, None);
    let kind = match node.kind() {
        "function_expression" | "generator_function" | "class"
            if record.frames.last().is_some_and(|it| it.name == record.of(name)) =>
        {
            return None;
        }
        "class" | "class_declaration" | "abstract_class_declaration" => Kind::Class,
        "interface_declaration" => Kind::Interface,
        "enum_declaration" => Kind::Enum,
        "type_alias_declaration" => Kind::Type,
        "internal_module" => Kind::Module,
        "method_definition" | "method_signature" | "abstract_method_signature" => Kind::Method,
        "variable_declarator" => {
            value = field(&["value"]).filter(|_| name.kind() == "identifier")?;
            let is_top = ancestors.len() <= 3 && record.frames.is_empty() && !record.of(value).starts_with("require(");
            kind_of_value(value).filter(|it| !is_top || *it != Kind::Object).or(is_top.then_some(Kind::Variable))?
        }
        "assignment_expression" => {
            value = field(&["right"])?;
            if record.of(name) == "module.exports" && value.kind() != "object" {
                let own = value.child_by_field_name("name").or(Some(value).filter(|it| it.kind() == "identifier"))?;
                record.import(line(node), "", Some(record.of(own)), "default");
                return None;
            }
            object = record.field(name, "object");
            name = name.child_by_field_name("property").or(Some(name).filter(|it| it.kind() == "identifier"))?;
            kind_of_value(value)?
        }
        "pair" | "field_definition" | "public_field_definition" | "property_signature" => {
            value = field(&["value", "type"])?;
            kind_of_value(value).map(|it| if it == Kind::Function { Kind::Method } else { it })?
        }
        _ => Kind::Function,
    };
    let mut definition = record.definition(node, name, value, kind);
    let exported_by =
        ancestors.iter().rev().take(2).find(|it| it.kind() == "export_statement" && record.frames.is_empty());
    let is_exports = matches!(object, Some("exports" | "module.exports"));
    if let Some(owner) = object.filter(|it| !is_exports && *it != "this") {
        definition.owner = owner.trim_end_matches(".prototype").rsplit('.').next();
        definition.kind = if kind == Kind::Function { Kind::Method } else { kind };
    }
    if exported_by.is_some_and(|it| record.of(*it).starts_with("export default")) {
        record.import(line(node), "", Some(definition.name), "default");
    }
    // What is handed over in an object or as a callback is called under no name that shows.
    let is_handed_over = matches!(node.kind(), "function_expression" | "generator_function")
        || ancestors.last().is_some_and(|it| it.kind() == "object");
    let is_entry = is_handed_over
        || definition.name == "constructor"
        || name.kind() == "computed_property_name"
        || record.lead_of(node.start_byte()).starts_with('@');
    let is_member_of_exported = record
        .enclosing_type()
        .and_then(|it| it.symbol)
        .is_some_and(|at| record.facts.symbols[at as usize].is_exported);
    let is_exported = exported_by.is_some()
        || is_exports
        || (is_member_of_exported && !record.of(node).starts_with(['#']) && !record.of(node).starts_with("private"));
    record.open(Definition { is_exported, is_entry, ..definition }).map(drop)
}

fn unquoted<'a>(record: &Record<'a>, string: Node<'_>) -> &'a str {
    record.of(string).trim_matches(['"', '\'', '`'])
}

fn import(record: &mut Record<'_>, node: Node<'_>) -> Option<()> {
    let clause = children(node).into_iter().find(|it| it.kind().ends_with("_clause"));
    let source = node.child_by_field_name("source").or(clause.and_then(|it| it.child_by_field_name("source")))?;
    let (module, known) = (unquoted(record, source), record.facts.imports.len());
    for part in clause.map(children).unwrap_or_default() {
        match part.kind() {
            "identifier" => drop(record.import(line(source), module, Some("default"), record.of(part))),
            "namespace_import" => drop(record.import(line(source), module, None, record.of(part.named_child(0)?))),
            "named_imports" => specifiers(record, part, module, line(source)),
            _ => {}
        }
    }
    (record.facts.imports.len() == known).then(|| record.import(line(source), module, None, "")).map(drop)
}

fn specifiers(record: &mut Record<'_>, list: Node<'_>, module: &str, at: u32) {
    for item in children(list) {
        let name = record.field(item, "name").or(record.field(item, "key")).unwrap_or(record.of(item));
        record.import(
            at,
            module,
            Some(name),
            record.field(item, "alias").or(record.field(item, "value")).unwrap_or(name),
        );
    }
}

fn export(record: &mut Record<'_>, node: Node<'_>) -> Option<()> {
    let (source, parts) = (node.child_by_field_name("source"), children(node));
    let (module, at) = (source.map_or("", |it| unquoted(record, it)), line(source.unwrap_or(node)));
    match (parts.first()?, parts.first()?.kind()) {
        (list, "export_clause") if list.named_child_count() > 0 => specifiers(record, *list, module, at),
        (all, "namespace_export") => drop(record.import(at, module, None, record.of(all.named_child(0)?))),
        (own, "identifier") => drop(record.import(at, "", Some(record.of(*own)), "default")),
        _ if source.is_some() => drop(record.import(at, module, Some("*"), "")),
        _ => {}
    }
    Some(())
}

fn call(record: &mut Record<'_>, node: Node<'_>, ancestors: &[Node<'_>]) -> Option<()> {
    let callee = ["function", "constructor", "name"].into_iter().find_map(|it| node.child_by_field_name(it))?;
    if !matches!(record.of(callee), "require" | "import") {
        let is_html = node.kind().starts_with("jsx")
            && callee.kind() == "identifier"
            && record.of(callee).starts_with(char::is_lowercase);
        return (!is_html).then(|| record.call_of(callee, ["object", "property"]));
    }
    let source =
        children(node.child_by_field_name("arguments")?).into_iter().next().filter(|it| it.kind() == "string")?;
    let (module, at) = (unquoted(record, source), line(source));
    let mut outward = ancestors.iter().rev().filter(|it| it.kind() != "await_expression");
    let (member, holder) = match outward.next()? {
        member if member.kind() == "member_expression" => (record.field(*member, "property"), outward.next()?),
        holder => (None, holder),
    };
    match holder.child_by_field_name("name").filter(|_| holder.kind() == "variable_declarator") {
        Some(pattern) if pattern.kind() == "object_pattern" && pattern.named_child_count() > 0 => {
            specifiers(record, pattern, module, at)
        }
        name => drop(record.import(at, module, member, name.map_or("", |it| record.of(it)))),
    }
    Some(())
}
