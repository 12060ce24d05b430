//! `model`: lists, qualifies and chooses the machine's models. It needs no vault.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::Serialize;

use super::print;
use super::progress::Meter;
use super::terminal::{FAINT, HEADING, PLAIN, Text};
use crate::embed::{self, Endpoint, ModelFiles, Pack, Qualified, Role, shelf};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::vault::{Places, settings};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ModelCommand {
    /// List the presets and the models that were qualified here
    List,
    /// Fetch and qualify an embedding model or a reranker, and make it this machine's
    Use(Choice),
    /// Check a model's hashes, reference vectors and sense of meaning, and change nothing
    Qualify {
        /// A name from the list, or the path of a pack or its folder [default: the model in use]
        name: Option<String>,
    },
}

#[derive(Debug, Args)]
pub struct Choice {
    /// A name from the list, or the path of a pack or its folder; with --endpoint, the server's name for the model
    name: String,
    /// Keep only this many values of each vector, if the model was trained for that
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// Embed at this OpenAI-compatible server, such as http://localhost:11434/v1
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Allow an endpoint that is not on this machine to be sent every note and query
    #[arg(long, requires = "endpoint")]
    allow_remote: bool,
    /// A file that holds the endpoint's key
    #[arg(long, requires = "endpoint", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// What the endpoint's model wants before a query
    #[arg(long, requires = "endpoint", value_name = "TEXT")]
    query_prefix: Option<String>,
    /// What it wants before a passage
    #[arg(long, requires = "endpoint", value_name = "TEXT")]
    passage_prefix: Option<String>,
    /// It reads more than English
    #[arg(long, requires = "endpoint")]
    multilingual: bool,
}

#[derive(Serialize)]
struct Listing {
    models: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    role: Role,
    chosen: bool,
    /// Whether it can run without a download.
    present: bool,
    width: usize,
    multilingual: bool,
    /// A repository, a folder or an endpoint.
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
}

pub fn run(command: ModelCommand, json: bool) -> Result<()> {
    let places = Places::from_environment()?;
    match command {
        ModelCommand::List => print(&list(&places)?, json, render_list),
        ModelCommand::Qualify { name } => {
            let pack =
                name.map_or_else(|| shelf::chosen(&places, Role::Embedder), |it| shelf::resolve(&places, &it))?;
            print(&qualify(&places, pack)?, json, |out, qualified| render_checks(out, qualified, "is qualified"))
        }
        ModelCommand::Use(choice) => {
            let qualified = choice.qualify(&places)?;
            shelf::choose(&places, &qualified.pack)?;
            let next = match qualified.role {
                Role::Embedder => "A vault with another model's vectors keeps those until `rootnote embed --reembed`.",
                Role::Reranker => "Search with --rerank to use it.",
            };
            print(&qualified, json, |out, qualified| {
                render_checks(out, qualified, "is qualified and chosen");
                out.line(PLAIN, next);
            })
        }
    }
}

impl Choice {
    fn qualify(self, places: &Places) -> Result<Qualified> {
        let Some(url) = self.endpoint else {
            let mut pack = shelf::resolve(places, &self.name)?;
            // Without --endpoint, a name never starts sending the notes to a server if it can mean anything else.
            if let Some(endpoint) = pack.endpoint.clone() {
                let again =
                    format!("Run `rootnote model use {} --endpoint {} --allow-remote`", pack.name, endpoint.url);
                let remote = Error::refused(format!("{} is served by another machine", pack.name), again);
                pack = shelf::preset(&self.name).or((!endpoint.allow_remote).then_some(pack)).ok_or(remote)?;
            }
            self.width.map_or(Ok(()), |width| pack.narrow(width))?;
            return qualify(places, pack);
        };
        let known = shelf::named(places, &self.name).unwrap_or_default();
        let key_file = self.key_file.map(|it| dunce::canonicalize(&it).cannot("read", &it)).transpose()?;
        let fresh = Pack {
            format: settings::FORMAT,
            name: self.name,
            endpoint: Some(Endpoint { url, allow_remote: self.allow_remote, key_file }),
            query_prefix: self.query_prefix.unwrap_or(known.query_prefix),
            passage_prefix: self.passage_prefix.unwrap_or(known.passage_prefix),
            multilingual: self.multilingual || known.multilingual,
            width: self.width.unwrap_or(0),
            trained_widths: Vec::from_iter(self.width),
            ..Pack::default()
        };
        if known.endpoint.is_some() {
            // The same model at a new address keeps its references, and so its digest and its vectors.
            match qualify(places, Pack { references: known.references, ..fresh.clone() }) {
                Err(error) if error.kind == ErrorKind::Conflict => {}
                same => return same,
            }
        }
        qualify(places, fresh)
    }
}

fn qualify(places: &Places, pack: Pack) -> Result<Qualified> {
    let mut meter = Meter::default();
    let files = embed::fetch(places, pack, &mut |it| meter.download(it))?;
    drop(meter);
    embed::qualify(&files)
}

fn list(places: &Places) -> Result<Listing> {
    let chosen = [Role::Embedder, Role::Reranker].map(|role| shelf::chosen(places, role).ok());
    let listed = |pack: Pack| Listed {
        name: pack.name.clone(),
        role: pack.role(),
        chosen: chosen.iter().flatten().any(|it| *it == pack),
        width: pack.width,
        multilingual: pack.multilingual,
        source: (pack.endpoint.as_ref().map(|it| it.url.clone()))
            .or(pack.folder.as_ref().map(|it| it.display().to_string()))
            .or(pack.repository.clone())
            .unwrap_or_default(),
        digest: pack.is_pinned().then(|| pack.digest()),
        present: ModelFiles::locate(places, pack).has_model(),
    };
    Ok(Listing { models: shelf::all(places)?.into_iter().map(listed).collect() })
}

fn render_list(out: &mut Text, listing: &Listing) {
    let width = listing.models.iter().map(|it| it.name.chars().count()).max().unwrap_or(0);
    for model in &listing.models {
        let languages = if model.multilingual { "multilingual" } else { "English" };
        let kind = if model.role == Role::Reranker { "reranker".into() } else { format!("{} values", model.width) };
        let (style, mark) = if model.chosen { (HEADING, '*') } else { (PLAIN, ' ') };
        out.add(style, format_args!("{mark} {:width$}", model.name))
            .add(PLAIN, format_args!("  {kind:11}  {languages:12}  "))
            .line(FAINT, format_args!("{}{}", model.source, if model.present { "" } else { ", not on this machine" }));
    }
}

fn render_checks(out: &mut Text, qualified: &Qualified, state: &str) {
    out.add(HEADING, &qualified.name).line(PLAIN, format_args!(" {state}, with digest {}.", qualified.digest));
    for check in &qualified.checks {
        out.line(FAINT, format_args!("  {check}"));
    }
}
