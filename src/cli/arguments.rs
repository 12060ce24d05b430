//! The command line's grammar. The doc comments are the help text.
//!
//! Each enum of commands is deferred, so that a start builds only the arguments of the command that it runs.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::agents::AgentCommand;
use super::chat::ChatArguments;
use super::code::CodeCommand;
use super::eval::Eval;
use super::memory::MemoryCommand;
use super::model::ModelCommand;
use super::queries::{ExtensionCommand, SqlArguments, ViewCommand};
use super::records::{ExportArguments, RecordCommand};
use super::schemas::SchemaCommand;
use super::user::UserCommand;
use super::write_arguments::WriteCommand;
use crate::memory::Tier;
use crate::note::merge::Favour;
use crate::ops::recall::FilterArguments;
use crate::search::{Mode, Unit};
use crate::vault::layout::LayoutName;

/// A folder of Markdown as the memory that you and your AI agents share
#[derive(Debug, Parser)]
#[command(name = "rootnote", version, max_term_width = 110)]
pub struct Arguments {
    /// The folder of notes [default: ROOTNOTE_VAULT, else the nearest vault upward, else the one `init` recorded]
    #[arg(long, global = true, value_name = "DIR")]
    pub vault: Option<PathBuf>,
    /// Print the JSON that the matching tool returns
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer from the index as it is, without waiting for the latest saves, and say how old that is
    #[arg(long, global = true)]
    pub cached: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a folder a vault: a Git repository with rootnote's settings
    Init {
        /// Created if it is missing [default: --vault, else the working directory]
        dir: Option<PathBuf>,
        /// With agents: folders for rules, tasks and logs, and a repository for this machine's mind
        #[arg(long, value_enum)]
        layout: Option<LayoutChoice>,
    },
    #[command(flatten)]
    Agents(AgentCommand),
    /// Answer a client's hook, whose event is on stdin; it always exits 0
    Hook {
        /// The client, for the record of its sessions
        #[arg(long, value_name = "NAME")]
        client: Option<String>,
    },
    /// Search by keyword and meaning
    #[command(visible_alias = "recall")]
    Search(Search),
    /// Print a note, some of its sections, or the lines of a citation
    Read {
        /// A path, name, title or alias, with an optional #heading or #^block; or a citation
        note: String,
        /// Only this section, with its subsections; may be repeated
        #[arg(long = "section", short, alias = "sections", value_name = "ID")]
        sections: Vec<String>,
        /// The note as it was just after this change
        #[arg(long, value_name = "CHANGE")]
        at: Option<String>,
        /// Print the version and the section ids instead of the text
        #[arg(long)]
        outline: bool,
        /// Continue a --json result
        #[arg(long)]
        cursor: Option<String>,
    },
    /// List notes by type, tags, folder or fields
    List {
        #[command(flatten)]
        filter: Filter,
        /// List the archived notes instead
        #[arg(long)]
        archived: bool,
        #[command(flatten)]
        page: Page,
    },
    /// Show a note's links out and in, and those that lead nowhere or to several notes
    Links {
        /// A path, name, title or alias
        note: String,
        /// How many links to follow each way [default: 1]
        #[arg(long)]
        depth: Option<usize>,
        /// Also show the shortest route to this note
        #[arg(long, value_name = "NOTE")]
        to: Option<String>,
        #[command(flatten)]
        page: Page,
    },
    /// Print the link graph, whole or around one note
    Graph {
        /// Only this note and those around it
        note: Option<String>,
        /// The same as NOTE
        #[arg(long, value_name = "NOTE", conflicts_with = "note")]
        focus: Option<String>,
        /// How many links away from that note [default: 1]
        #[arg(long)]
        depth: Option<usize>,
        /// How to write the graph
        #[arg(long, value_enum, default_value_t)]
        format: GraphFormat,
    },
    /// Show the shortest chain of links between two notes
    GraphPath {
        /// Where the chain starts
        from: String,
        /// Where it ends
        to: String,
    },
    #[command(flatten)]
    Write(WriteCommand),
    #[command(flatten)]
    Memory(MemoryCommand),
    /// Talk to the built-in assistant, which asks before it writes
    Chat(ChatArguments),
    /// Give a type of note its fields and rules
    #[command(subcommand)]
    Schema(SchemaCommand),
    /// Create, list and change typed notes
    #[command(subcommand)]
    Record(RecordCommand),
    /// Query the notes, their fields, links and changes in read-only SQL
    Sql(SqlArguments),
    /// Approve and run the saved queries
    #[command(subcommand)]
    View(ViewCommand),
    /// Approve the scripts that guard writes and react to them
    #[command(subcommand)]
    Extension(ExtensionCommand),
    /// Write the vault out as JSON Lines, CSV or Markdown
    Export(ExportArguments),
    /// Find your way in the code of the checkouts that you name
    #[command(subcommand)]
    Code(CodeCommand),
    /// Show each Git repository in the vault, and how it stands against its remote
    Repos,
    /// Fetch, merge and push each repository
    Sync {
        /// Only these repositories; . is the vault's own
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
        /// Commit your own edits first
        #[arg(long)]
        commit: bool,
        /// Settle the conflicting passages by keeping this side
        #[arg(long, value_enum)]
        resolve: Option<Side>,
        /// Fetch, and show what would be taken in and sent where
        #[arg(long)]
        dry_run: bool,
    },
    /// Write a verified Git bundle of each repository, and keep the newest 30
    Backup {
        /// A folder, or host:folder over SSH
        dir: String,
    },
    /// Show counts, search health, skipped files and the most wanted notes
    #[command(visible_alias = "stats")]
    Status,
    /// Bring the index up to date, and return when that is done
    Index {
        /// Keywords and links only; fetch no model
        #[arg(long, conflicts_with = "require_embeddings")]
        no_embed: bool,
        /// Read every note again; vectors are kept
        #[arg(long)]
        rebuild: bool,
        /// Fail if the model cannot be used
        #[arg(long)]
        require_embeddings: bool,
    },
    /// Embed every passage that has no vector, and return when that is done
    Embed {
        /// Also the passages that the model failed on
        #[arg(long)]
        retry_failed: bool,
        /// Move to the model that `model use` chose; the old one answers until the new one has every vector
        #[arg(long)]
        reembed: bool,
    },
    /// List, qualify and choose embedding models and rerankers
    #[command(subcommand)]
    Model(ModelCommand),
    /// Score search on questions with known answers: nDCG@10, recall, MRR and latency by mode
    Eval(Eval),
    /// Check settings, Git, model, runtime, watcher and index, and say how to mend each
    Doctor {
        /// List every problem in the notes, not only the first 20 of each kind
        #[arg(long)]
        all: bool,
    },
    /// Manage the vault's background process, which normally starts and exits by itself
    #[command(subcommand)]
    Daemon(DaemonCommand),
    /// Serve the tools to an agent over stdin and stdout
    Mcp {
        /// Offer only the tools that read
        #[arg(long)]
        read_only: bool,
        /// Offer these groups of tools as well
        #[arg(long, value_enum, value_delimiter = ',', value_name = "GROUP")]
        tools: Vec<ToolGroup>,
    },
    /// Serve the web app, and the tools to agents over HTTP
    Serve {
        /// The address and port; any but loopback needs `public_url` in the settings
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7668")]
        listen: String,
    },
    /// Manage the accounts of `serve`
    #[command(subcommand)]
    User(UserCommand),
    /// Run one tool as an agent would, and print its JSON
    Call {
        /// Such as recall or read_note
        tool: String,
        /// A JSON object, or - to read it from stdin
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum DaemonCommand {
    /// Run it in the foreground
    Run,
    /// Stop it, and return once it has exited
    Stop,
    /// Say whether it is running
    Status,
}

#[derive(Debug, Args)]
pub struct Search {
    /// A question or keywords; "quoted phrases" must occur
    #[arg(allow_hyphen_values = true)]
    pub query: String,
    /// More words of the query
    #[arg(value_name = "WORD")]
    pub more: Vec<String>,
    /// Which scores to use [default: hybrid]
    #[arg(long, value_enum)]
    pub mode: Option<ModeName>,
    /// What one hit stands for [default: passage]
    #[arg(long, value_enum)]
    pub by: Option<UnitName>,
    #[command(flatten)]
    pub filter: Filter,
    /// Leave out the linked notes below the hits
    #[arg(long)]
    pub no_expand: bool,
    /// Wait for every vector, and fail rather than answer by keyword only
    #[arg(long)]
    pub require_embeddings: bool,
    /// Let a cross-encoder reorder the best hits, which is slower
    #[arg(long)]
    pub rerank: bool,
    /// Rerank this many [default: 20]
    #[arg(long, value_name = "N")]
    pub candidates: Option<usize>,
    /// Rerank, and fail rather than answer without
    #[arg(long)]
    pub require_rerank: bool,
    #[command(flatten)]
    pub page: Page,
}

#[derive(Debug, Args)]
pub struct Filter {
    /// Only notes with this `type` field
    #[arg(long = "type", value_name = "TYPE")]
    note_type: Option<String>,
    /// Only notes with this tag, or one below it; may be repeated
    #[arg(long = "tag", alias = "tags", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Only notes in or below this folder
    #[arg(long)]
    folder: Option<String>,
    /// Only notes whose fields meet this, such as status=open or 'due<2027-03-01'; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// Only what was valid on this date
    #[arg(long, value_name = "DATE")]
    as_of: Option<String>,
    /// Only notes of this tier
    #[arg(long, value_enum)]
    tier: Option<TierName>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum LayoutChoice {
    Plain,
    Agents,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum TierName {
    Raw,
    Draft,
    Reference,
    Atomic,
}

#[derive(Debug, Args)]
pub struct Page {
    /// The most results to give
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
    /// Continue an earlier result
    #[arg(long)]
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum ModeName {
    Hybrid,
    Keyword,
    Semantic,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum UnitName {
    Passage,
    Note,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum GraphFormat {
    #[default]
    Text,
    Json,
    Dot,
    Mermaid,
}

impl From<Filter> for FilterArguments {
    fn from(Filter { note_type, tags, folder, conditions, as_of, tier }: Filter) -> Self {
        Self { note_type, tags, folder, conditions, as_of, tier: tier.map(Into::into) }
    }
}

impl From<LayoutChoice> for LayoutName {
    fn from(choice: LayoutChoice) -> Self {
        match choice {
            LayoutChoice::Plain => Self::Plain,
            LayoutChoice::Agents => Self::Agents,
        }
    }
}

impl From<TierName> for Tier {
    fn from(name: TierName) -> Self {
        match name {
            TierName::Raw => Self::Raw,
            TierName::Draft => Self::Draft,
            TierName::Reference => Self::Reference,
            TierName::Atomic => Self::Atomic,
        }
    }
}

impl From<ModeName> for Mode {
    fn from(name: ModeName) -> Self {
        match name {
            ModeName::Hybrid => Self::Hybrid,
            ModeName::Keyword => Self::Keyword,
            ModeName::Semantic => Self::Semantic,
        }
    }
}

impl From<UnitName> for Unit {
    fn from(name: UnitName) -> Self {
        match name {
            UnitName::Passage => Self::Passage,
            UnitName::Note => Self::Note,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ToolGroup {
    Records,
    Sync,
    Research,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Side {
    Ours,
    Theirs,
    Both,
}

impl From<Side> for Favour {
    fn from(side: Side) -> Self {
        match side {
            Side::Ours => Self::Ours,
            Side::Theirs => Self::Theirs,
            Side::Both => Self::Both,
        }
    }
}
