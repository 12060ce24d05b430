//! `schema`, and its output. The doc comments are the help text.

use clap::Subcommand;
use serde_json::json;
use toml_edit::{DocumentMut, Item, Table};

use super::session::{Session, ensure_person_if_confined};
use super::terminal::{self, FAINT, HEADING, MATCH, NOTICE, PATH, PLAIN, Text};
use super::text_or_stdin;
use crate::error::{Error, IoContext, Result};
use crate::git::init::add_own_file;
use crate::note::names::counted;
use crate::ops::records::list::{ListTypes, Type};
use crate::records::{Field, Schema, Schemas, type_key};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum SchemaCommand {
    /// Write and commit a new type's schema; to change one, edit its file
    Add {
        /// The type's name
        #[arg(value_name = "TYPE")]
        name: String,
        /// Such as volume:number,required,min=0 or status:choice,choices=open/done or book:reference,to=book
        #[arg(value_name = "FIELD:TYPE", required_unless_present = "from")]
        fields: Vec<String>,
        /// Take the schema from this TOML file, or from stdin for -
        #[arg(long, alias = "file", value_name = "FILE", conflicts_with = "fields")]
        from: Option<String>,
    },
    /// List the types, with and without a schema
    List,
    /// Show a type's fields and rules
    Show {
        /// The type's name
        #[arg(value_name = "TYPE")]
        name: String,
    },
}

pub fn run(session: &Session, command: SchemaCommand) -> Result<()> {
    let show = |name: String| {
        let found = session.run(&ListTypes { only: Some(name), cursor: None })?.types.remove(0);
        if let Some(flaw) = found.error {
            return Err(flaw.into());
        }
        session.print(&found, one)
    };
    match command {
        SchemaCommand::Add { name, fields, from } => {
            ensure_person_if_confined(session.vault())?;
            let text = match from.as_deref() {
                None => written(&fields)?,
                Some("-") => text_or_stdin("-".into())?,
                Some(file) => std::fs::read_to_string(file).cannot("read", file.as_ref())?,
            };
            add(session, name.trim(), &text).and_then(|()| show(name))
        }
        SchemaCommand::List => {
            let types = session.run_in_full(&ListTypes::default())?.types;
            session.print(&json!({ "types": types }), |out, _| {
                types.iter().for_each(|it| heading(out, it));
                if types.is_empty() {
                    out.line(FAINT, "No note has a type yet. `rootnote schema add` starts one.");
                }
            })
        }
        SchemaCommand::Show { name } => show(name),
    }
}

fn add(session: &Session, name: &str, text: &str) -> Result<()> {
    if type_key(name).is_empty()
        || name.len() > 60
        || !name.chars().all(|it| it.is_alphanumeric() || "-_ ".contains(it))
    {
        return Err(Error::refused(
            "a type's name has up to 60 letters, digits, spaces, - and _",
            "Choose a plainer name",
        ));
    }
    if let Some(known) = Schemas::load(session.vault()).0.remove(&type_key(name)) {
        let path = known.map_or_else(|it| it.path, |it| it.path);
        return Err(Error::refused(format!("the type {name} has a schema already"), format!("Edit {path}")));
    }
    let schema = Schema::parse(name, text).map_err(|it| {
        Error::refused(
            format!("the schema is not valid, at line {}: {}", it.line, it.message),
            "Correct it; nothing was written",
        )
    })?;
    let not_committed = add_own_file(session.vault().root(), &schema.path, text, &format!("Add the schema of {name}"))?;
    not_committed.inspect(|why| terminal::remark(NOTICE, "note", &format!("It is written but not committed: {why}")));
    Ok(())
}

/// The TOML for fields such as `volume:number,required,min=0`.
fn written(specifications: &[String]) -> Result<String> {
    let mut fields = Table::new();
    fields.set_implicit(true);
    for specification in specifications {
        let (name, rules) = specification.split_once(':').unwrap_or((specification, "text"));
        let (mut rules, mut field) = (rules.split(',').map(str::trim), Table::new());
        let kind = rules.next().unwrap_or_default();
        field["type"] = toml_edit::value(kind);
        for (key, value) in rules.map(|it| it.split_once('=').unwrap_or((it, "true"))) {
            let is_text =
                key == "description" || key == "to" || (key == "default" && ["text", "choice"].contains(&kind));
            field[key] = Item::Value(match key {
                "choices" => value.split(['/', '|']).collect(),
                _ => value.parse().ok().filter(|_| !is_text).unwrap_or_else(|| value.into()),
            });
        }
        if fields.insert(name.trim(), Item::Table(field)).is_some() {
            return Err(Error::refused(
                format!("the field {name} is given twice"),
                "Give all its rules at once, with commas",
            ));
        }
    }
    let mut document = DocumentMut::new();
    document["fields"] = Item::Table(fields);
    Ok(document.to_string())
}

fn heading(out: &mut Text, it: &Type) {
    out.add(HEADING, &it.name).add(PLAIN, format_args!("  {}  ", counted(it.records, "record")));
    match (&it.schema, &it.error) {
        (Some(schema), _) => out.line(PATH, &schema.path),
        (_, Some(flaw)) => out.line(MATCH, flaw),
        _ => out.line(FAINT, "no schema"),
    };
}

fn one(out: &mut Text, it: &Type) {
    heading(out, it);
    if let Some(schema) = &it.schema {
        if let Some(description) = &schema.description {
            out.line(PLAIN, description);
        }
        fields(out, &schema.fields);
    }
}

pub fn fields(out: &mut Text, fields: &[Field]) {
    let width = fields.iter().map(|it| it.name.chars().count()).max().unwrap_or(0);
    for field in fields {
        out.add(PLAIN, format_args!("  {:<width$}  {}", field.name, field.rules()));
        out.line(FAINT, field.description.as_ref().map(|it| format!("  {it}")).unwrap_or_default());
    }
}
