//! An embedding model: text in, one vector out.

use std::time::Duration;

use ort::session::Session;

use super::endpoint::EndpointClient;
use super::graph::{Graph, failed};
use super::pack::Pooling;
use super::{ModelFiles, Pack, Vector, qualify, shelf};
use crate::error::{Error, ErrorKind, Result};

/// Each worker has its own copy of the weights, so there are no more than fit in this many bytes.
const MEMORY_FOR_WORKERS: u64 = 1 << 30;
const MOST_WORKERS: usize = 8;
const ENDPOINT_WORKERS: usize = 2;
const ENDPOINT_BATCH: usize = 32;
/// How long an endpoint may take while somebody waits for an answer, and while nobody does.
const PATIENCE: Duration = Duration::from_secs(15);
const BULK_PATIENCE: Duration = Duration::from_secs(120);

pub struct Model {
    pack: Pack,
    backend: Backend,
}

enum Backend {
    Local(Box<Local>),
    Endpoint(Box<EndpointClient>),
}

struct Local {
    graph: Graph,
    markers: [Vec<u32>; 2],
}

/// Embeds passages for one thread.
pub struct Worker<'a> {
    model: &'a Model,
    /// Without one, it takes turns at the session that answers queries.
    session: Option<Session>,
    patience: Duration,
    /// How many the model has read for it.
    pub tokens: usize,
}

/// A query's vector, and how to read its cosines.
pub struct QueryVector {
    pub vector: Vector,
    pub is_multilingual: bool,
    slope: f32,
    offset: f32,
}

impl QueryVector {
    /// A cosine on the default model's scale. Some models give 0.7 to texts that have nothing in common.
    #[inline]
    pub fn similarity(&self, cosine: f32) -> f32 {
        cosine * self.slope + self.offset
    }
}

impl Model {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let backend = match &files.pack.endpoint {
            Some(endpoint) => Backend::Endpoint(Box::new(EndpointClient::new(endpoint, &files.pack.name)?)),
            None => {
                let graph = Graph::load(files)?;
                Backend::Local(Box::new(Local { markers: graph.markers()?, graph }))
            }
        };
        Ok(Self { pack: files.pack.clone(), backend })
    }

    pub fn pack(&self) -> &Pack {
        &self.pack
    }

    pub fn embed_query(&self, text: &str) -> Result<QueryVector> {
        let vector = self.here().embed_one(&self.pack.query_prefix, text)?;
        let usual = shelf::default().similarity.expect("the default model has its similarity");
        let [far, near] = self.pack.similarity.unwrap_or(usual);
        let slope = (usual[1] - usual[0]) / (near - far);
        let (slope, offset) = (slope as f32, (usual[0] - far * slope) as f32);
        Ok(QueryVector { vector, is_multilingual: self.pack.multilingual, slope, offset })
    }

    pub fn embed_passage(&self, text: &str) -> Result<Vector> {
        self.here().embed_one(&self.pack.passage_prefix, text)
    }

    /// How many tokens the model makes of `word`, if that can be known. Common words are one, and misspelt ones several.
    pub fn pieces(&self, word: &str) -> Option<usize> {
        let Backend::Local(local) = &self.backend else { return None };
        local.graph.tokens(word).ok().map(|it| it.len())
    }

    /// A worker for a few passages that somebody waits for.
    pub fn here(&self) -> Worker<'_> {
        Worker { model: self, session: None, patience: PATIENCE, tokens: 0 }
    }

    /// A worker for one thread of bulk embedding.
    pub fn worker(&self) -> Result<Worker<'_>> {
        let session = if let Backend::Local(local) = &self.backend { Some(local.graph.open_session()?) } else { None };
        Ok(Worker { model: self, session, patience: BULK_PATIENCE, tokens: 0 })
    }

    pub fn most_workers(&self) -> usize {
        if let Backend::Endpoint(_) = self.backend {
            return ENDPOINT_WORKERS;
        }
        let fit = MEMORY_FOR_WORKERS / self.pack.files().filter_map(|it| it.size).sum::<u64>().max(1);
        rayon::current_num_threads().min(MOST_WORKERS).min(fit as usize).max(1)
    }

    /// How many passages to give a worker at once.
    pub fn batch_size(&self) -> usize {
        if let Backend::Endpoint(_) = self.backend { ENDPOINT_BATCH } else { 1 }
    }

    fn to_vector(&self, values: &[f32]) -> Result<Vector> {
        let width = self.pack.width;
        let may_cut = values.len() > width && self.pack.trained_widths.contains(&width);
        if values.len() != width && !may_cut {
            return Err(Error::failed(
                format!("cannot use {}: it gives {} values, and its pack says {width}", self.pack.name, values.len()),
                "Correct the pack's `width` or `output`, and run `rootnote model use` again",
            ));
        }
        Vector::quantise(&values[..width])
            .ok_or_else(|| Error { kind: ErrorKind::Refused, ..failed(&"it gave no direction") })
    }
}

impl Worker<'_> {
    /// The vector of each passage, or `None` for one that the model failed on. An error is an outage, and says
    /// nothing about the passages.
    pub fn embed(&mut self, passages: &[String]) -> Result<Vec<Option<Vector>>> {
        let model = self.model;
        if passages.len() > 1 && matches!(model.backend, Backend::Endpoint(_)) {
            match self.embed_all(&model.pack.passage_prefix, passages) {
                Err(error) if error.kind == ErrorKind::Refused => {}
                embedded => return Ok(embedded?.into_iter().map(Some).collect()),
            }
        }
        let one = |passage: &String| match self.embed_one(&model.pack.passage_prefix, passage) {
            Err(error) if error.kind == ErrorKind::Refused || matches!(model.backend, Backend::Local(_)) => {
                // An endpoint's message may quote the passage.
                tracing::warn!("a passage could not be embedded");
                tracing::debug!(cause = %error);
                Ok(None)
            }
            embedded => embedded.map(Some),
        };
        passages.iter().map(one).collect()
    }

    fn embed_one(&mut self, prefix: &str, text: &str) -> Result<Vector> {
        Ok(self.embed_all(prefix, &[text.to_owned()])?.remove(0))
    }

    fn embed_all(&mut self, prefix: &str, texts: &[String]) -> Result<Vec<Vector>> {
        let values = match &self.model.backend {
            Backend::Local(local) => texts.iter().map(|text| self.pool(local, prefix, text)).collect::<Result<_>>()?,
            Backend::Endpoint(client) => self.ask(client, prefix, texts)?,
        };
        values.iter().map(|values| self.model.to_vector(values)).collect()
    }

    /// A server can be given another model at any time, so each request has a reference along with it.
    fn ask(&mut self, client: &EndpointClient, prefix: &str, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let (pack, reference) = (&self.model.pack, self.model.pack.references.first());
        let known = Vec::from_iter(reference.map(|it| format!("{}{}", pack.passage_prefix, it.passage)));
        let texts: Vec<_> = texts.iter().map(|text| format!("{prefix}{text}")).chain(known.clone()).collect();
        let (mut values, tokens) = match client.embed(&texts, self.patience) {
            // A server that rejects even the reference has nothing against the texts.
            Err(error) if error.kind == ErrorKind::Refused && client.embed(&known, self.patience).is_err() => {
                return Err(Error { kind: ErrorKind::Failed, ..error });
            }
            answer => answer?,
        };
        self.tokens += tokens;
        if let Some(reference) = reference {
            let given = values.pop().and_then(|it| self.model.to_vector(&it).ok());
            qualify::check_reference(pack, reference, given.as_ref())?;
        }
        Ok(values)
    }

    /// Text that overflows the window is read in even parts, each behind the prefix, and their results are summed.
    fn pool(&mut self, Local { graph, markers: [start, end] }: &Local, prefix: &str, text: &str) -> Result<Vec<f32>> {
        if crate::system::fault("embedding") && text.contains("unembeddable") {
            return Err(failed(&"a test asked for this failure"));
        }
        let pack = &self.model.pack;
        let tokens = graph.tokens(&format!("{prefix}{text}"))?;
        let prefix_length = if prefix.is_empty() { 0 } else { graph.tokens(prefix.trim_end())?.len() };
        let (lead, words) = tokens.split_at(prefix_length.min(tokens.len()));
        let room = pack.window.saturating_sub(start.len() + lead.len() + end.len()).max(1);
        let parts = words.len().div_ceil(room).max(1);
        let mut resident = self.session.is_none().then(|| graph.resident.lock());
        let session = self.session.as_mut().or(resident.as_deref_mut()).expect("it is one or the other");
        let mut sum = Vec::new();
        for part in (0..parts).map(|part| &words[part * words.len() / parts..(part + 1) * words.len() / parts]) {
            let ids = [start, lead, part, end].concat();
            self.tokens += ids.len();
            graph.run(session, &ids, &[], |states, width| {
                sum.resize(width, 0.0);
                let pooled = match pack.pooling {
                    Some(Pooling::First) => &states[..width.min(states.len())],
                    Some(Pooling::Last) => &states[states.len().saturating_sub(width)..],
                    _ => states,
                };
                for state in pooled.chunks_exact(width) {
                    sum.iter_mut().zip(state).for_each(|(sum, value)| *sum += value);
                }
            })?;
        }
        Ok(sum)
    }
}
