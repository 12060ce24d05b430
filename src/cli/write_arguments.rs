//! The grammar of the commands that write, and of `history`. The doc comments are the help text.

use clap::{Args, Subcommand, ValueEnum};

use super::arguments::Page;
use crate::ops::writes::WriteArguments;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum WriteCommand {
    /// Create a note
    New {
        /// Its title
        title: String,
        /// Its text, or - to read that from stdin
        #[arg(allow_hyphen_values = true, default_value = "", hide_default_value = true)]
        text: String,
        /// Its `type` field, and its folder unless --path is given
        #[arg(long = "type", value_name = "TYPE")]
        note_type: Option<String>,
        /// Where it goes [default: <type>/<title as a slug>.md]
        #[arg(long)]
        path: Option<String>,
        /// A tag; may be repeated
        #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
        tags: Vec<String>,
        /// A field; may be repeated
        #[arg(long = "field", value_name = "KEY=VALUE")]
        fields: Vec<String>,
        /// Where its content comes from
        #[arg(long)]
        source: Option<String>,
        /// Never merge it into a note that it repeats
        #[arg(long)]
        separate: bool,
        #[command(flatten)]
        write: Write,
    },
    /// Replace quotes that occur once, or the text under a heading
    Edit {
        /// A path, name, title or alias
        note: String,
        /// The text to replace; may be repeated, each with its --new
        #[arg(long, allow_hyphen_values = true, value_name = "TEXT", required_unless_present = "section")]
        old: Vec<String>,
        /// Replace the text under this heading instead; needs --version
        #[arg(long, short, value_name = "ID", conflicts_with = "old")]
        section: Vec<String>,
        /// The new text, or - to read it from stdin
        #[arg(long, allow_hyphen_values = true, value_name = "TEXT", required = true)]
        new: Vec<String>,
        #[command(flatten)]
        write: Write,
    },
    /// Add text at the end of a section
    Append {
        /// A path, name, title or alias
        note: String,
        /// The text, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Where it goes [default: "Key findings" if there is one, else the end]
        #[arg(long, short, value_name = "ID")]
        section: Option<String>,
        /// Where it comes from
        #[arg(long)]
        source: Option<String>,
        #[command(flatten)]
        write: Write,
    },
    /// Add, remove or move a section
    #[command(subcommand)]
    Section(SectionCommand),
    /// Set or remove fields and tags
    Set {
        /// A path, name, title or alias
        note: String,
        /// A value is a number, a boolean or a list if it is JSON for one, and otherwise text
        #[arg(value_name = "KEY=VALUE")]
        fields: Vec<String>,
        /// Remove this field; may be repeated
        #[arg(long, value_name = "KEY")]
        remove: Vec<String>,
        /// Add this tag; may be repeated
        #[arg(long, value_name = "TAG", value_delimiter = ',')]
        add_tag: Vec<String>,
        /// Remove this tag from the `tags` field; may be repeated
        #[arg(long, value_name = "TAG", value_delimiter = ',')]
        remove_tag: Vec<String>,
        #[command(flatten)]
        write: Write,
    },
    /// Move a note, and rewrite the links to it
    Rename {
        /// A path, name, title or alias
        note: String,
        /// A path, a folder that ends in /, or a bare name for the same folder
        to: String,
        /// Allow the move, and the rewriting of links, in other repositories
        #[arg(long)]
        across_repos: bool,
        #[command(flatten)]
        write: Write,
    },
    /// Hide a note from search and lists
    Archive {
        /// A path, name, title or alias
        note: String,
        /// Bring it back instead
        #[arg(long)]
        restore: bool,
        #[command(flatten)]
        write: Write,
    },
    /// Record that sections were verified as they now read; needs --version
    Confirm {
        /// A path, name, title or alias
        note: String,
        /// Only this section; may be repeated
        #[arg(long = "section", short, value_name = "ID")]
        sections: Vec<String>,
        /// Who verified it [default: human at a terminal, else agent]
        #[arg(long, value_enum)]
        by: Option<CheckerName>,
        #[command(flatten)]
        write: Write,
    },
    /// Show who changed what and why
    History {
        /// Only this note, across its renames
        note: Option<String>,
        /// One change, with its diff
        #[arg(long, value_name = "ID")]
        change: Option<String>,
        /// Only this actor's changes
        #[arg(long)]
        actor: Option<String>,
        /// Only this session's changes
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// Only from this date or time on, or within a span such as 7d
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
        #[command(flatten)]
        page: Page,
    },
    /// Undo a change or a session's changes, or take a note back to an earlier state
    #[command(visible_alias = "undo")]
    Revert {
        /// The change to undo
        #[arg(required_unless_present_any = ["session", "note"], conflicts_with_all = ["session", "note"])]
        change: Option<String>,
        /// Undo all of this session's changes
        #[arg(long, value_name = "ID", conflicts_with = "note")]
        session: Option<String>,
        /// Take this note back; needs --to, and --version unless the note is deleted
        #[arg(long, requires = "to")]
        note: Option<String>,
        /// The change or snapshot after which the note was as it should be
        #[arg(long, value_name = "CHANGE", requires = "note")]
        to: Option<String>,
        #[command(flatten)]
        write: Write,
    },
    /// Commit your own edits to notes and attachments
    Commit {
        /// Why, for the commit message
        #[arg(long, short = 'm', alias = "message", allow_hyphen_values = true)]
        reason: Option<String>,
        /// Commit even a mass deletion
        #[arg(long)]
        allow_deletions: bool,
        /// Commit even text that looks like a credential
        #[arg(long)]
        allow_credentials: bool,
        /// List the files, and commit nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum SectionCommand {
    /// Add a section
    Add {
        /// A path, name, title or alias
        note: String,
        /// Its heading
        heading: String,
        /// Its text, or - to read that from stdin
        #[arg(allow_hyphen_values = true, default_value = "", hide_default_value = true)]
        text: String,
        /// From 1 to 6 [default: that of --after, else 2]
        #[arg(long)]
        level: Option<usize>,
        /// The section that it follows, or _top [default: the end]
        #[arg(long, value_name = "ID")]
        after: Option<String>,
        /// Where its text comes from
        #[arg(long)]
        source: Option<String>,
        #[command(flatten)]
        write: Write,
    },
    /// Remove a section with its subsections; needs --version
    Remove {
        /// A path, name, title or alias
        note: String,
        /// Its id or heading
        section: String,
        #[command(flatten)]
        write: Write,
    },
    /// Move a section with its subsections
    Move {
        /// A path, name, title or alias
        note: String,
        /// Its id or heading
        section: String,
        /// The section that it is to follow, or _top
        #[arg(long, value_name = "ID")]
        after: String,
        #[command(flatten)]
        write: Write,
    },
}

#[derive(Debug, Args)]
pub struct Write {
    /// Why, for the commit message
    #[arg(long, short = 'm', allow_hyphen_values = true)]
    reason: Option<String>,
    /// The version that you read, as `read --outline` shows it
    #[arg(long)]
    version: Option<String>,
    /// Show the diff, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum CheckerName {
    Agent,
    Human,
}

impl From<Write> for WriteArguments {
    fn from(Write { reason, version, dry_run }: Write) -> Self {
        Self { reason, version, dry_run: dry_run.then_some(true) }
    }
}
