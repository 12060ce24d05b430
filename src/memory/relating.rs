//! Records, ends and retracts relations, and finds those that contradict each other.

use jiff::civil::Date;

use super::{Draft, Knowledge, rules};
use crate::error::Result;
use crate::git::message::one_line;
use crate::index::{FileRef, Relation, Value};
use crate::note::provenance::{Provenance, RELATION, Validity, relation_key};

const FOLDER: &str = "relations";

impl<'a> Knowledge<'a> {
    /// Every value that `from` has or had for the relation `name`.
    pub fn values(&self, from: FileRef<'_>, name: &str) -> Result<Vec<Relation<'a>>> {
        let mut relations = self.snapshot.catalog.relations_of(from, 0, self.today)?;
        relations.retain(|it| it.from.id == from.id && relation_key(&it.name) == relation_key(name));
        Ok(relations)
    }

    /// Whether both cannot be true: they are values of a single-valued relation at one time.
    pub fn contradict(&self, a: &Relation<'_>, b: &Relation<'_>) -> bool {
        let name = relation_key(&a.name);
        a.from.id == b.from.id
            && name == relation_key(&b.name)
            && self.settings.single_valued.iter().any(|it| relation_key(it) == name)
            && a.to.key() != b.to.key()
            && a.provenance.validity.overlaps(b.provenance.validity, self.today)
    }
}

/// States a relation: as a field, or with a source, confidence or dates as a note of its own.
pub fn record(knowledge: &Knowledge<'_>, draft: &mut Draft<'_>, new: &Relation<'_>) -> Result<()> {
    let (given, today) = (new.provenance.validity, knowledge.today);
    let is_same = |known: &Relation<'_>| {
        let stored = known.provenance.validity;
        let is_ended_now = given.from.is_none() && given.to.is_some() && !stored.has_ended(today);
        let shares_a_bound =
            (given.from.is_some() && given.from == stored.from) || (given.to.is_some() && given.to == stored.to);
        known.key() == new.key() && (stored.overlaps(given, today) || is_ended_now || shares_a_bound)
    };
    let known = knowledge.values(new.from, &new.name)?.into_iter().rfind(is_same);
    if known.is_none() {
        rules::require_source(knowledge.settings, new.provenance.sources.first().map(String::as_str))?;
    }
    match known {
        Some(known) if known.has_own_note() => describe(draft, known.holder.path, new),
        Some(_) if new.provenance == Provenance::default() => draft.include(new.from.path),
        None if new.provenance == Provenance::default() => draft.add_link(new.from.path, &new.name, &new.to),
        _ => create_note(knowledge, draft, new),
    }
}

/// Makes `last` the last day of a relation. One that would then never have held is retracted.
pub fn end(knowledge: &Knowledge<'_>, draft: &mut Draft<'_>, relation: &Relation<'_>, last: Date) -> Result<()> {
    if relation.provenance.validity.is_upcoming(last) {
        return retract(draft, relation);
    }
    let mut ended = relation.clone();
    ended.provenance = Provenance { validity: Validity { from: None, to: Some(last) }, ..Provenance::default() };
    if relation.has_own_note() {
        return describe(draft, relation.holder.path, &ended);
    }
    // The field had no source of its own, and what the policy asks for is where it stood.
    let source = draft.link("", &Value::File(relation.from));
    ended.provenance.sources.extend(knowledge.settings.require_source.then_some(source));
    create_note(knowledge, draft, &ended)
}

/// Ends `old` where `new` begins.
pub fn replace(knowledge: &Knowledge<'_>, draft: &mut Draft<'_>, old: &Relation<'_>, new: &Relation<'_>) -> Result<()> {
    let first = new.provenance.validity.from.unwrap_or(knowledge.today);
    end(knowledge, draft, old, first.yesterday().unwrap_or(first))
}

/// Takes back a relation as never having been true.
pub fn retract(draft: &mut Draft<'_>, relation: &Relation<'_>) -> Result<()> {
    if relation.has_own_note() {
        draft.archive(relation.holder.path)?;
    }
    draft.remove_link(relation.from.path, &relation.name, &relation.to)
}

fn create_note(knowledge: &Knowledge<'_>, draft: &mut Draft<'_>, relation: &Relation<'_>) -> Result<()> {
    let catalog = &knowledge.snapshot.catalog;
    let title_of =
        |file: FileRef<'_>| catalog.note(file.id).map(|note| note.map_or_else(|| file.path.into(), |it| it.title));
    let object = relation.to.file().map_or_else(|| Ok(relation.to.name().into()), title_of)?;
    let title = format!("{} {} {object}", title_of(relation.from)?, relation.name.replace('_', " "));
    let folder = knowledge.folder_beside(relation.from.path, FOLDER)?;
    let path = draft.create(&folder, &one_line(&title), "")?;
    draft.set(&path, "type", RELATION)?;
    draft.add_link(&path, "from", &Value::File(relation.from))?;
    draft.set(&path, RELATION, relation.name.as_str())?;
    draft.add_link(&path, "to", &relation.to)?;
    describe(draft, &path, relation)
}

/// Gives the relation's own note at `path` what provenance there is.
fn describe(draft: &mut Draft<'_>, path: &str, relation: &Relation<'_>) -> Result<()> {
    let Provenance { sources, confidence, validity } = &relation.provenance;
    draft.include(path)?;
    sources.iter().try_for_each(|source| draft.add(path, "sources", source.as_str().into()))?;
    confidence.map(|it| draft.set(path, "confidence", it)).transpose()?;
    for (key, day) in [("valid_from", validity.from), ("valid_to", validity.to)] {
        day.map(|it| draft.set(path, key, it.to_string())).transpose()?;
    }
    // A field that says the same would outlast it.
    validity.to.map_or(Ok(()), |_| draft.remove_link(relation.from.path, &relation.name, &relation.to))
}
