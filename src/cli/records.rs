//! `record` and `export`, and their output. The doc comments are the help text.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::arguments::Page;
use super::session::Session;
use super::table::{self, TableFormat};
use super::terminal::{self, FAINT, HEADING, NOTICE, PATH, PLAIN, Text};
use super::write_arguments::Write;
use super::{absolute, text_or_stdin, writes};
use crate::error::Result;
use crate::note::names::counted;
use crate::ops::records::export::{Export, Format};
use crate::ops::records::list::{ListRecords, Listed, Listing};
use crate::ops::records::read::{ReadRecord, RecordHistory, Shown, Trail};
use crate::ops::records::write::{CreateRecord, UpdateRecord};
use crate::ops::writes::fields::ArchiveNote;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum RecordCommand {
    /// Create a record, with its type's defaults
    Create {
        /// Its type
        #[arg(value_name = "TYPE")]
        record_type: String,
        /// Its title
        title: String,
        /// A list is JSON, and a reference is a record's name
        #[arg(value_name = "FIELD=VALUE")]
        fields: Vec<String>,
        /// The text below its title, or - to read that from stdin
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
        /// Its path [default: in the schema's folder, else in one named after the type]
        #[arg(long)]
        path: Option<String>,
        /// Where it comes from
        #[arg(long)]
        source: Option<String>,
        #[command(flatten)]
        write: Write,
    },
    /// List the records of a type as a table
    List {
        /// The type
        #[arg(value_name = "TYPE")]
        record_type: String,
        /// Such as status=open or volume<5; may be repeated
        #[arg(long = "where", value_name = "CONDITION")]
        conditions: Vec<String>,
        /// A field; -FIELD for descending
        #[arg(long, value_name = "FIELD", allow_hyphen_values = true)]
        sort: Option<String>,
        /// List the archived ones instead
        #[arg(long)]
        archived: bool,
        /// How to write the rows
        #[arg(long, value_enum, default_value_t)]
        format: TableFormat,
        #[command(flatten)]
        page: Page,
    },
    /// Show a record's fields, and the rules that it breaks
    Show {
        /// A path, name, title or alias
        note: String,
    },
    /// Set a record's fields
    Update {
        /// A path, name, title or alias
        note: String,
        /// An empty value removes the field
        #[arg(value_name = "FIELD=VALUE", required = true)]
        fields: Vec<String>,
        #[command(flatten)]
        write: Write,
    },
    /// Hide a record from lists, tables and search
    Archive(One),
    /// Bring an archived record back
    Unarchive(One),
    /// Show who changed which field from what to what
    History {
        /// A path, name, title or alias
        note: String,
        /// Only this field
        #[arg(long)]
        field: Option<String>,
        #[command(flatten)]
        page: Page,
    },
}

#[derive(Debug, Args)]
pub struct One {
    /// A path, name, title or alias
    note: String,
    #[command(flatten)]
    write: Write,
}

#[derive(Debug, Args)]
pub struct ExportArguments {
    /// A new or empty folder outside the vault
    dir: String,
    /// Only this: tables as JSON Lines, records as CSV, or a copy of the notes [default: the first two]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Copy the notes as they were just after this change
    #[arg(long, value_name = "CHANGE")]
    at: Option<String>,
}

pub fn run(session: &Session, command: RecordCommand) -> Result<()> {
    let archive = |One { note, write }, restore| {
        session.show(&ArchiveNote { note, restore: Some(restore), write: write.into() }, writes::written)
    };
    match command {
        RecordCommand::Create { record_type, title, fields, text, path, source, write } => {
            let (fields, text) = (writes::assignments(&fields)?, text.map(text_or_stdin).transpose()?);
            session.show(
                &CreateRecord { record_type, title, fields, text, path, source, write: write.into() },
                writes::written,
            )
        }
        RecordCommand::List { record_type, conditions, sort, archived, format, page } => {
            let list = ListRecords {
                record_type,
                conditions,
                sort,
                archived: Some(archived),
                limit: page.limit,
                cursor: page.cursor,
            };
            let session = if format == TableFormat::Json { &session.clone().in_json() } else { session };
            session.show(&list, |out, it| listing(out, it, format))
        }
        RecordCommand::Show { note } => session.show(&ReadRecord { note }, shown),
        RecordCommand::Update { note, fields, write } => session
            .show(&UpdateRecord { note, fields: writes::assignments(&fields)?, write: write.into() }, writes::written),
        RecordCommand::Archive(one) => archive(one, false),
        RecordCommand::Unarchive(one) => archive(one, true),
        RecordCommand::History { note, field, page } => {
            session.show(&RecordHistory { note, field, limit: page.limit, cursor: page.cursor }, trail)
        }
    }
}

pub fn export(session: &Session, ExportArguments { dir, format, at }: ExportArguments) -> Result<()> {
    session.print(&session.run(&Export { dir: PathBuf::from(absolute(&dir)?), format, at })?, |out, exported| {
        out.add(PLAIN, format_args!("Wrote {} to ", counted(exported.files, "file")))
            .line(PATH, exported.dir.display());
        exported.skipped.iter().for_each(|why| terminal::remark(NOTICE, "left out", why));
    })
}

fn listing(out: &mut Text, listing: &Listing, format: TableFormat) {
    let is_used =
        |name: &&String| format == TableFormat::Csv || listing.records.iter().any(|it| it.fields.contains_key(*name));
    let fields: Vec<_> = listing.columns.iter().filter(is_used).filter(|it| *it != "type").cloned().collect();
    let cells = |it: &Listed| {
        let own = fields.iter().map(|name| it.fields.get(name).cloned().unwrap_or_default());
        [it.path.as_str().into(), it.title.as_str().into()].into_iter().chain(own).collect()
    };
    let columns = [vec!["path".into(), "title".into()], fields.clone()].concat();
    table::render(
        out,
        &columns,
        &listing.records.iter().map(cells).collect::<Vec<_>>(),
        format,
        listing.cursor.as_deref(),
    );
    for record in &listing.records {
        record.problems.iter().for_each(|it| terminal::remark(NOTICE, "note", &format!("In {}, {it}.", record.path)));
    }
}

fn shown(out: &mut Text, record: &Shown) {
    out.add(PATH, &record.path).add(PLAIN, format_args!("  {}  ", record.title));
    out.line(FAINT, format_args!("version {}{}", record.version, if record.archived { ", archived" } else { "" }));
    let width = record.fields.keys().map(|it| it.chars().count()).max().unwrap_or(0);
    for (name, value) in &record.fields {
        out.add(HEADING, format_args!("{name:<width$}  ")).line(PLAIN, table::cell(value));
    }
    for problem in &record.problems {
        out.line(NOTICE, &problem.message);
    }
}

fn trail(out: &mut Text, trail: &Trail) {
    for step in &trail.changes {
        out.add(HEADING, writes::short_id(&step.id))
            .add(FAINT, format_args!("  {}  ", terminal::minute(step.time)))
            .add(PLAIN, &step.actor);
        out.line(FAINT, step.reason.as_ref().map(|it| format!("  {it}")).unwrap_or_default());
        for it in &step.fields {
            let [old, new] = [&it.old, &it.new].map(|it| if it.is_null() { "(none)".into() } else { table::cell(it) });
            out.line(PLAIN, format_args!("    {}: {old} → {new}", it.field));
        }
    }
    if trail.changes.is_empty() {
        out.line(PLAIN, "No committed change has touched its fields.");
    }
    terminal::remark_on_more(trail.cursor.as_deref());
}
