//! Looks through the whole memory for what is no longer true or tidy. No note is picked for its age.

mod sketch;
mod texts;

use foldhash::HashSet;
use jiff::civil::Date;

use super::{Knowledge, Proposal, Remedy, Shape, suggestions};
use crate::error::Result;
use crate::index::{FileId, FileRef, Relation};
use crate::note::names;
use crate::note::provenance::relation_key;
use crate::vault::layout::Ring;

/// A note counts as never recalled after this many searches, or as many as there are notes if that is more.
const FEWEST_SEARCHES: u64 = 50;
/// A note with sections, and this many times the length of its correction, is only corrected in part.
const TIMES_ITS_CORRECTION: usize = 3;

/// A note, and a standing one that supersedes it.
struct Superseded<'a> {
    old: FileRef<'a>,
    new: FileRef<'a>,
    is_in_part: bool,
}

/// The agents' notes that are superseded, which need nobody's word to be archived.
pub fn to_archive<'a>(knowledge: &Knowledge<'a>) -> Result<Vec<FileRef<'a>>> {
    let notes: Vec<_> = superseded(knowledge)?
        .into_iter()
        .filter(|it| !it.is_in_part && !knowledge.snapshot.scope.layout.ring(it.old.path).instructs())
        .map(|it| it.old)
        .collect();
    // One that was archived before has been brought back on purpose.
    let judged = knowledge.biographies(&notes)?.into_iter().zip(notes);
    Ok(judged.filter(|(it, _)| it.is_agents && !it.was_archived).map(|it| it.1).collect())
}

/// Queues all else that it finds, leaving out the notes that are `archived` by now, and gives what is waiting of that.
pub fn propose(knowledge: &Knowledge<'_>, archived: &[String], is_dry_run: bool) -> Result<Vec<Proposal>> {
    let mut superseded = superseded(knowledge)?;
    let outdated: HashSet<FileId> = superseded.iter().map(|it| it.old.id).collect();
    let archived: HashSet<&str> = archived.iter().map(String::as_str).collect();
    superseded.retain(|it| !archived.contains(it.old.path));
    let mut notes = knowledge.notes()?;
    notes.retain(|it| !outdated.contains(&it.id));

    let (in_part, whole): (Vec<_>, Vec<_>) = superseded.into_iter().partition(|it| it.is_in_part);
    let archive = |Superseded { old, new, .. }| {
        let evidence = format!("{} supersedes it.", new.path);
        knowledge.proposal(Remedy::Superseded { note: old.path.into() }, evidence, &[old, new], 1)
    };
    let fold = |Superseded { old, new, .. }| {
        texts::fold(
            knowledge,
            new,
            old,
            format!("It supersedes all of {}, which says much more than it corrects.", old.path),
        )
    };
    let offered = [
        knowledge.offer(whole.into_iter().map(archive), is_dry_run)?,
        knowledge.offer(in_part.into_iter().map(fold), is_dry_run)?,
        texts::offer(knowledge, &notes, is_dry_run)?,
        knowledge
            .offer(conflicts(knowledge, knowledge.snapshot.catalog.all_relations(knowledge.today)?)?, is_dry_run)?,
        offer_unused(knowledge, &notes, is_dry_run)?,
        suggestions::offer(knowledge, is_dry_run)?,
    ];
    Ok(offered.concat())
}

/// By path.
fn superseded<'a>(knowledge: &Knowledge<'a>) -> Result<Vec<Superseded<'a>>> {
    let (catalog, text, corrections) =
        (&knowledge.snapshot.catalog, knowledge.snapshot.text(), knowledge.snapshot.corrections()?);
    let is_listed = |&id: &FileId| corrections.run(text, id).is_some_and(|it| !it.archived);
    let mut found = Vec::new();
    for old in corrections.pairs().map(|it| it.0).filter(is_listed).collect::<HashSet<_>>() {
        let Some(&new) = corrections.standing(text, old, knowledge.today).first() else { continue };
        // A correction with a last day leaves the note to hold again.
        let last_day = |id: FileId| corrections.run(text, id).and_then(|it| it.validity.to).unwrap_or(Date::MAX);
        if last_day(new) < last_day(old) {
            continue;
        }
        let (old, new) = (catalog.file_ref(old)?, catalog.file_ref(new)?);
        let (was, is) = (knowledge.shape(old.id)?, knowledge.shape(new.id)?);
        let is_in_part = was.headings >= Shape::FEWEST_REFERENCE_HEADINGS
            && was.bytes > Shape::LONGEST_ATOM.max(TIMES_ITS_CORRECTION * is.bytes)
            && is.headings <= 1
            && knowledge.share_a_repository(old.path, new.path);
        found.extend(names::is_note(old.path).then_some(Superseded { old, new, is_in_part }));
    }
    found.sort_by_key(|it| it.old);
    Ok(found)
}

/// A proposal for each value among `relations` that contradicts an earlier one.
fn conflicts<'a>(
    knowledge: &'a Knowledge<'_>,
    mut relations: Vec<Relation<'a>>,
) -> Result<impl Iterator<Item = Result<Proposal>> + 'a> {
    let single_valued: HashSet<_> = knowledge.settings.single_valued.iter().map(|it| relation_key(it)).collect();
    relations.retain(|it| single_valued.contains(&relation_key(&it.name)));
    // One without a first day holds from whenever it was said, which a note of its own tells and a field does not.
    let births = knowledge.biographies(&relations.iter().map(|it| it.holder).collect::<Vec<_>>())?;
    let mut dated: Vec<_> = relations.into_iter().zip(births).collect();
    dated.sort_by_cached_key(|(it, biography)| {
        let born = biography.birth.clone().filter(|_| it.has_own_note());
        (it.from, relation_key(&it.name), it.provenance.validity.from, born)
    });
    let count = dated.len();
    let rival = move |at: usize| {
        let new = &dated[at].0;
        let mut earlier = dated[..at].iter().rev().map(|it| &it.0).take_while(|it| it.from == new.from);
        earlier.find(|old| knowledge.contradict(old, new)).map(|old| conflict(knowledge, old, new))
    };
    Ok((0..count).filter_map(rival))
}

pub fn conflict(knowledge: &Knowledge<'_>, old: &Relation<'_>, new: &Relation<'_>) -> Result<Proposal> {
    let (from, older, newer) = (new.from.path, old.to.name(), new.to.name());
    let evidence = format!(
        "{from} has two values for {} at one time. `replace` ends {older} in favour of {newer}, `both` keeps both, and \
        `reject` takes {newer} back.",
        new.name
    );
    let remedy =
        Remedy::Conflict { note: from.into(), relation: new.name.clone(), older: old.to.key(), newer: new.to.key() };
    knowledge.proposal(remedy, evidence, &[new.from, old.holder, new.holder], 1)
}

fn offer_unused(knowledge: &Knowledge<'_>, notes: &[FileRef<'_>], is_dry_run: bool) -> Result<Vec<Proposal>> {
    let (catalog, usage) = (&knowledge.snapshot.catalog, &knowledge.memory.usage);
    let enough = FEWEST_SEARCHES.max(notes.len() as u64);
    let (mut unwatched, mut unused) = (Vec::new(), Vec::new());
    for (&file, _) in notes.iter().zip(knowledge.biographies(notes)?).filter(|it| it.1.is_agents) {
        let totals = usage.totals();
        match totals.notes.get(file.path).map(|it| (it.recalls + it.reads, it.watched_from)) {
            None | Some((0, None)) => unwatched.push(file.path.to_owned()),
            Some((0, Some(from))) if totals.searches - from >= enough => unused.push((file, totals.searches - from)),
            Some(_) => {}
        }
    }
    if !is_dry_run {
        usage.watch(unwatched);
    }
    let propose = |(file, searches): (FileRef<'_>, u64)| {
        // A task waits its turn, and a relation is used through the notes that it joins.
        let is_needed = knowledge.snapshot.scope.layout.ring(file.path) == Ring::Tasks
            || catalog.note(file.id)?.is_some_and(|it| it.relation.is_some())
            || !catalog.incoming(file)?.is_empty();
        let evidence =
            format!("An agent wrote it, no note links to it, and none of the {searches} searches since has found it.");
        (!is_needed)
            .then(|| knowledge.proposal(Remedy::Unused { note: file.path.into() }, evidence, &[file], 1))
            .transpose()
    };
    knowledge.offer(unused.into_iter().filter_map(|it| propose(it).transpose()), is_dry_run)
}
