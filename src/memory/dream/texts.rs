//! What only the notes' texts show: corrections that stand apart, replaced settings and duplicates.

use foldhash::HashMap;
use rayon::prelude::*;

use super::sketch::Sketch;
use crate::error::Result;
use crate::index::{FileRef, Filing, entity_key};
use crate::memory::{Knowledge, Proposal, Remedy, duplicates};
use crate::note::likeness::{self, Trigrams};
use crate::note::{Note, names};

pub fn offer(knowledge: &Knowledge<'_>, notes: &[FileRef<'_>], is_dry_run: bool) -> Result<Vec<Proposal>> {
    let (vault, app) = (knowledge.snapshot.vault, knowledge.snapshot.catalog.app);
    let sketch =
        |file: &FileRef<'_>| vault.read(file.path).map(|text| Sketch::of(&Note::parse_for(app, file.path, &text)));
    let sketches: Vec<Sketch> = notes.par_iter().map(|it| sketch(it).unwrap_or_default()).collect();

    let corrections = notes
        .iter()
        .zip(&sketches)
        .filter_map(|(&file, sketch)| correction(knowledge, file, sketch.corrects.as_ref()?).transpose());

    let stated =
        sketches.iter().enumerate().flat_map(|(at, it)| it.settings.iter().map(move |it| (it.0, (at, it.1.as_str()))));
    let mut replaced = Vec::new();
    for group in groups(stated) {
        let files: Vec<_> = group.iter().map(|it| notes[it.0]).collect();
        let mut by_age: Vec<_> = knowledge.biographies(&files)?.into_iter().zip(files).zip(group).collect();
        by_age.sort_by_key(|((biography, _), _)| (biography.birth.is_none(), biography.birth.clone()));
        let Some(((_, new), (_, value))) = by_age.pop() else { continue };
        replaced.extend(
            by_age.into_iter().filter(|it| it.1.1 != value).map(|((_, old), (_, was))| ([old, new], [was, value])),
        );
    }
    let settings = replaced.into_iter().filter_map(|(files, values)| setting(knowledge, files, values).transpose());

    let banded =
        sketches.iter().enumerate().flat_map(|(at, it)| it.bands.iter().map(move |&band| (band, (it.bytes, at))));
    let mut pairs = Vec::new();
    for mut group in groups(banded) {
        // Each is compared with the next in length only, so a large group costs no more than its size.
        group.sort_unstable();
        pairs.extend(group.array_windows().filter(|[a, b]| b.0 <= 3 * a.0).map(|[a, b]| [notes[a.1], notes[b.1]]));
    }
    pairs.sort_unstable();
    pairs.dedup();
    let repeats = pairs.into_iter().filter_map(|pair| duplicate(knowledge, pair).transpose());
    Ok([
        knowledge.offer(corrections, is_dry_run)?,
        knowledge.offer(settings, is_dry_run)?,
        knowledge.offer(repeats, is_dry_run)?,
    ]
    .concat())
}

pub fn fold(
    knowledge: &Knowledge<'_>,
    correction: FileRef<'_>,
    original: FileRef<'_>,
    evidence: String,
) -> Result<Proposal> {
    let remedy = Remedy::Correction { note: correction.path.into(), of: original.path.into() };
    knowledge.proposal(remedy, evidence, &[correction, original], 2)
}

/// The items that share a key, in the order of their first.
fn groups<T: Ord>(items: impl Iterator<Item = (u64, T)>) -> Vec<Vec<T>> {
    let mut by_key: HashMap<u64, Vec<T>> = HashMap::default();
    items.for_each(|(key, item)| by_key.entry(key).or_default().push(item));
    let mut groups: Vec<_> = by_key.into_values().filter(|it| it.len() > 1).collect();
    groups.sort_unstable();
    groups
}

/// Its original is the note that it `corrects`, else the one that its title names, else the first that it links to.
fn correction(knowledge: &Knowledge<'_>, file: FileRef<'_>, named: &str) -> Result<Option<Proposal>> {
    let catalog = &knowledge.snapshot.catalog;
    let links = catalog.outgoing(file.id)?.collect::<Result<Vec<_>>>()?;
    if links.iter().any(|it| it.link.supersedes()) {
        return Ok(None);
    }
    let linked = |field: Option<&str>| {
        links.iter().find(|it| it.link.field.as_deref() == field)?.resolved.as_ref().map(|it| it.file)
    };
    let titled = match catalog.filed(Filing::Entity, &entity_key(named))?[..] {
        [only] if !named.is_empty() => Some(catalog.file_ref(only)?),
        _ => None,
    };
    let Some(original) = linked(Some("corrects")).or(titled).or(linked(None)) else { return Ok(None) };
    let is_fit = original != file
        && knowledge.standing(original.path)?.is_some()
        && knowledge.share_a_repository(file.path, original.path);
    let evidence = format!("It corrects {}, whose readers do not see it.", original.path);
    is_fit.then(|| fold(knowledge, file, original, evidence)).transpose()
}

/// Hands both notes to `compare`, unless they cannot be read or are in two repositories.
fn compare<T>(
    knowledge: &Knowledge<'_>,
    files: [FileRef<'_>; 2],
    compare: impl FnOnce(&Note<'_>, &Note<'_>) -> Option<T>,
) -> Option<T> {
    let (snapshot, [a, b]) = (knowledge.snapshot, files.map(|it| it.path));
    let texts = [snapshot.vault.read(a).ok()?, snapshot.vault.read(b).ok()?];
    let notes =
        [Note::parse_for(snapshot.catalog.app, a, &texts[0]), Note::parse_for(snapshot.catalog.app, b, &texts[1])];
    compare(&notes[0], &notes[1]).filter(|_| knowledge.share_a_repository(a, b))
}

fn setting(knowledge: &Knowledge<'_>, [old, new]: [FileRef<'_>; 2], [was, is]: [&str; 2]) -> Result<Option<Proposal>> {
    let is_one_subject = |old: &Note<'_>, new: &Note<'_>| {
        let validity = [old, new].map(|it| it.fields.provenance().validity);
        (!likeness::titles_differ(old, new) && validity[0].overlaps(validity[1], knowledge.today)).then_some(())
    };
    let [was, is] = [was, is].map(|it| names::shorten(it, 80));
    let evidence = format!("It is newer than {} and says the same, with {is} in place of {was}.", old.path);
    let remedy = Remedy::Setting { note: new.path.into(), replaces: old.path.into() };
    compare(knowledge, [old, new], is_one_subject)
        .map(|()| knowledge.proposal(remedy, evidence, &[new, old], 2))
        .transpose()
}

fn duplicate(knowledge: &Knowledge<'_>, mut files: [FileRef<'_>; 2]) -> Result<Option<Proposal>> {
    let overlap = |a: &Note<'_>, b: &Note<'_>| {
        let trigrams = [a, b].map(|it| Trigrams::of(likeness::body(it)));
        let overlap = trigrams[0].overlap(&trigrams[1]);
        let is_enough = overlap >= knowledge.settings.merge_from.0 && !trigrams[0].is_too_short();
        (is_enough && duplicates::difference(a, b).or_else(|| duplicates::difference(b, a)).is_none())
            .then_some(overlap)
    };
    let Some(overlap) = compare(knowledge, files, overlap) else { return Ok(None) };
    // The person's note stays, or else the older one.
    let ranks: Vec<_> =
        knowledge.biographies(&files)?.into_iter().map(|it| (it.is_agents, it.birth.is_none(), it.birth)).collect();
    if ranks[0] > ranks[1] {
        files.reverse();
    }
    let [kept, repeat] = files;
    let evidence =
        format!("Its text overlaps that of {} by {overlap:.2}, with no word, number or negation changed.", kept.path);
    knowledge
        .proposal(Remedy::Duplicate { note: repeat.path.into(), of: kept.path.into() }, evidence, &[repeat, kept], 2)
        .map(Some)
}
