//! One pass over a syntax tree, which each language steers by the kinds of its nodes.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, Parser, Range, Tree};

use super::record::{Definition, Record};
use crate::code::facts::Kind;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Other,
    /// Punctuation that a formatter adds and removes.
    Layout,
    Comment,
    Attribute,
    Identifier,
    Text,
    Branch,
    /// Its extent matters, whatever its brackets.
    Group,
    Block,
    /// Its language has something to say about it.
    Special,
}

/// Is handed a node with its ancestors. Gives `false` if what lies below it is not to be walked.
pub type Visit = for<'a> fn(&mut Record<'a>, Node<'_>, &[Node<'_>]) -> bool;

pub struct Grammar {
    language: tree_sitter::Language,
    roles: Vec<Role>,
    visit: Visit,
}

impl Grammar {
    /// `branches` and `special` are kinds of nodes, with spaces between.
    pub fn new(language: tree_sitter::Language, branches: &str, special: &str, visit: Visit) -> Self {
        let role = |id: u16| {
            let (kind, is_named) = (language.node_kind_for_id(id).unwrap_or_default(), language.node_kind_is_named(id));
            let is_among = |kinds: &str| kinds.split_whitespace().any(|it| it == kind);
            match kind {
                "&&" | "||" | "??" | "and" | "or" => Role::Branch,
                "(" | ")" | "{" | "}" | "," | ";" | "\"" | "'" | "string_start" | "string_end"
                | "line_continuation" | "\n" | "\0" => Role::Layout,
                _ if !is_named => Role::Other,
                _ if is_among(special) => Role::Special,
                _ if is_among(branches) => Role::Branch,
                _ if kind.ends_with("comment") => Role::Comment,
                "attribute_item" | "decorator" => Role::Attribute,
                "scoped_identifier" | "scoped_type_identifier" | "nested_identifier" | "nested_type_identifier" => {
                    Role::Other
                }
                _ if kind.ends_with("identifier") || kind.ends_with("identifier_pattern") => Role::Identifier,
                "string_content" | "string_fragment" | "jsx_text" => Role::Text,
                "binary_expression" | "binary_operator" | "boolean_operator" | "unary_expression" | "not_operator" => {
                    Role::Group
                }
                "block" | "statement_block" => Role::Block,
                _ => Role::Other,
            }
        };
        Self { roles: (0..language.node_kind_count() as u16).map(role).collect(), language, visit }
    }

    fn parse(&self, text: &str, part: Option<Range>) -> Option<Tree> {
        thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
        PARSER.with_borrow_mut(|parser| {
            parser.reset();
            parser.set_language(&self.language).ok()?;
            parser.set_included_ranges(part.as_slice()).ok()?;
            let (started, mut steps) = (Instant::now(), 0_u32);
            let mut is_late = |_: &tree_sitter::ParseState| {
                steps += 1;
                if steps.is_multiple_of(256) && started.elapsed() > PATIENCE {
                    std::ops::ControlFlow::Break(())
                } else {
                    std::ops::ControlFlow::Continue(())
                }
            };
            let options = ParseOptions::new().progress_callback(&mut is_late);
            parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
        })
    }

    fn role(&self, node: Node<'_>) -> Role {
        self.roles.get(usize::from(node.kind_id())).copied().unwrap_or(Role::Other)
    }
}

/// Reads the whole file, or only `part` of it.
pub fn walk(grammar: &Grammar, record: &mut Record<'_>, part: Option<Range>) {
    let Some(tree) = grammar.parse(record.text, part) else { return record.facts.has_errors = true };
    record.facts.has_errors |= part.is_none() && tree.root_node().has_error();
    let mut cursor = tree.walk();
    // With each ancestor: how many frames there were before it, and whether its end is a token.
    let (mut ancestors, mut exits) = (Vec::new(), Vec::new());
    loop {
        let (node, frames) = (cursor.node(), record.frames.len());
        let (role, mut marks_end) = (grammar.role(node), false);
        let mut descends = !matches!(role, Role::Layout | Role::Comment | Role::Identifier | Role::Text);
        match role {
            Role::Comment | Role::Attribute => record.lead(node.byte_range()),
            Role::Identifier => record.identifier(record.of(node)),
            Role::Text => record.of(node).split_whitespace().for_each(|word| record.token(word)),
            Role::Branch => record.branch(),
            Role::Group => marks_end = true,
            // A formatter may put braces around one statement.
            Role::Block => {
                marks_end = !record.of(node).starts_with('{')
                    || node.named_children(&mut node.walk()).filter(|it| !it.is_extra()).take(2).count() != 1
            }
            Role::Special => descends = (grammar.visit)(record, node, &ancestors),
            Role::Layout | Role::Other => {}
        }
        if descends && cursor.goto_first_child() {
            ancestors.push(node);
            exits.push((frames, marks_end));
            continue;
        }
        if descends {
            record.token(record.of(node));
        }
        (frames..record.frames.len()).for_each(|_| record.close());
        while !cursor.goto_next_sibling() {
            let Some((frames, marks_end)) = ancestors.pop().and(exits.pop()).filter(|_| cursor.goto_parent()) else {
                return;
            };
            if marks_end {
                record.token(")");
            }
            (frames..record.frames.len()).for_each(|_| record.close());
        }
    }
}

pub fn line(node: Node<'_>) -> u32 {
    node.start_position().row as u32 + 1
}

/// The named children, without comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|it| !it.is_extra()).collect()
}

impl<'a> Record<'a> {
    pub fn of(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn field(&self, node: Node<'_>, name: &str) -> Option<&'a str> {
        node.child_by_field_name(name).map(|it| self.of(it))
    }

    /// `node` as the definition of `name`, and a member of the type around it. `value` is where to look for its body.
    pub fn definition(&self, node: Node<'_>, name: Node<'_>, value: Node<'_>, kind: Kind) -> Definition<'a> {
        let owner = self.enclosing_type().map(|it| it.name);
        let body = value.child_by_field_name("body").map(|it| it.start_byte()).filter(|_| kind != Kind::Variable);
        let end = body.unwrap_or(if kind.is_callable() { value.end_byte() } else { name.end_byte() });
        Definition {
            name: self.of(name).trim_matches(['"', '\'']),
            kind: if kind == Kind::Function && owner.is_some() { Kind::Method } else { kind },
            owner,
            lines: [line(name), node.end_position().row as u32 + 1],
            range: node.byte_range(),
            signature: self.text.get(name.end_byte()..end).unwrap_or_default(),
            is_exported: false,
            is_entry: false,
        }
    }

    /// Records a call of `callee`, which is a name, or has one in the field `member` and its receiver in `receiver`.
    pub fn call_of(&mut self, callee: Node<'_>, [receiver, member]: [&str; 2]) {
        match callee.child_by_field_name(member) {
            Some(name) => self.call(self.of(name), Some(self.field(callee, receiver).unwrap_or_default()), line(name)),
            None if callee.kind().ends_with("identifier") => self.call(self.of(callee), None, line(callee)),
            None => {}
        }
    }
}
