//! Typed links: those in fields, and those that a note of type `relation` states.

use jiff::civil::Date;

use super::catalog::{CatalogView, FileId, FileRef, Filing, LinkRecord};
use crate::error::Result;
use crate::note::provenance::{Provenance, relation_key};
use crate::note::{LinkStyle, resolve};

#[derive(Debug, Clone)]
pub struct Relation<'a> {
    pub from: FileRef<'a>,
    pub name: String,
    pub to: Value<'a>,
    /// The note that it is written in.
    pub holder: FileRef<'a>,
    /// Empty unless it has a note of its own.
    pub provenance: Provenance,
}

/// What a relation leads to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value<'a> {
    File(FileRef<'a>),
    Unwritten(String),
}

impl<'a> Value<'a> {
    pub fn file(&self) -> Option<FileRef<'a>> {
        if let Self::File(file) = self { Some(*file) } else { None }
    }

    /// The path, or the name of a note that is not written yet.
    pub fn name(&self) -> &str {
        match self {
            Self::File(file) => file.path,
            Self::Unwritten(name) => name,
        }
    }

    pub fn key(&self) -> String {
        resolve::path_key(self.name())
    }
}

impl Relation<'_> {
    pub fn has_own_note(&self) -> bool {
        self.holder != self.from
    }

    pub fn key(&self) -> (FileId, String, String) {
        (self.from.id, relation_key(&self.name), self.to.key())
    }
}

impl CatalogView<'_> {
    /// The relations from a note, and then those to it, unless more than `most_inward` notes may have one.
    pub fn relations_of(&self, file: FileRef<'_>, most_inward: usize, today: Date) -> Result<Vec<Relation<'_>>> {
        let keys = self.mention_keys(file)?;
        let inward = (most_inward > 0).then(|| self.filed_under_any(Filing::Object, &keys)).transpose()?;
        let inward = inward.filter(|it| it.len() <= most_inward);
        let holders = [vec![file.id], self.filed_under_any(Filing::Subject, &keys)?, inward.unwrap_or_default()];
        let mut relations = self.relations_in(holders.concat(), today)?;
        relations
            .retain(|it| [Some(it.from), it.to.file(), Some(it.holder)].iter().flatten().any(|it| it.id == file.id));
        relations.sort_by_key(|it| it.from.id != file.id);
        Ok(relations)
    }

    /// What a link in the note at `source` leads to.
    pub fn value(&self, target: &str, style: LinkStyle, source: &str) -> Result<Value<'_>> {
        Ok(self
            .resolve(target, style, source)?
            .map_or_else(|| Value::Unwritten(target.into()), |it| Value::File(it.file)))
    }

    pub fn all_relations(&self, today: Date) -> Result<Vec<Relation<'_>>> {
        self.relations_in(self.filed(Filing::Relation, "")?, today)
    }

    /// In the order of their subjects' paths. A field that says what a standing relation's own note says is left out.
    fn relations_in(&self, mut holders: Vec<FileId>, today: Date) -> Result<Vec<Relation<'_>>> {
        holders.sort_unstable();
        holders.dedup();
        let mut relations = Vec::new();
        for id in holders {
            relations.extend(self.written_in(id)?);
        }
        let is_standing_note = |it: &&Relation<'_>| it.has_own_note() && !it.provenance.validity.has_ended(today);
        let mut stated: foldhash::HashSet<_> = relations.iter().filter(is_standing_note).map(Relation::key).collect();
        relations.retain(|it| it.has_own_note() || stated.insert(it.key()));
        relations.sort_by_key(|it| (it.from, it.provenance.validity.from, it.holder));
        Ok(relations)
    }

    fn written_in(&self, id: FileId) -> Result<Vec<Relation<'_>>> {
        let mut links = self.links(id)?;
        let holder = self.file_ref(id)?;
        let is_shown = |it: &LinkRecord| {
            !self.scope.is_restricted() || !matches!(self.follow(&it.target, it.style, holder.path), Ok(None))
        };
        links.retain(|it| it.relation().is_some() && is_shown(it));
        let note = if links.is_empty() { None } else { self.note(id)? };
        let Some(note) = note.filter(|it| !it.is_archived) else { return Ok(Vec::new()) };
        let value = |link: &LinkRecord| self.value(&link.target, link.style, holder.path);
        let Some(name) = note.relation else {
            let of_field = |link: &LinkRecord| {
                let name = link.field.clone().unwrap_or_default();
                Ok(Relation { from: holder, name, to: value(link)?, holder, provenance: Provenance::default() })
            };
            return links.iter().map(of_field).collect();
        };
        let end = |key: &str| links.iter().find(|it| it.is_in_field(key)).map(value).transpose();
        let ends = end("from")?.and_then(|it| it.file()).zip(end("to")?);
        Ok(ends
            .map(|(from, to)| Relation { from, name, to, holder, provenance: note.provenance })
            .into_iter()
            .collect())
    }
}
