//! Reads and parses changed notes on all cores. Each thread writes its own text segments.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use foldhash::HashMap;

use super::Index;
use super::catalog::{FileId, FileRecord, LinkRecord, NoteRecord, Outline, Parsed};
use super::text::{NewSegment, SegmentBuilder};
use crate::error::{Error, Result};
use crate::note::{App, Note, Passage, Version, logseq, names};
use crate::vault::{FileKind, Found};

/// Fewer notes than this are not worth a thread.
const NOTES_PER_THREAD: usize = 24;
/// Outcomes cross to the recording thread in batches, so that it is not woken for each.
const BATCH: usize = 32;

/// A file that may have changed.
pub struct Job {
    pub id: FileId,
    pub found: Found,
    pub is_settled: bool,
    pub before: Option<FileRecord>,
}

pub enum Outcome {
    /// The content is as it was, though the stamp may not be.
    Same(FileRecord),
    Changed(FileRecord, Option<Box<Parsed>>),
    /// It was removed after the scan.
    Gone,
}

type Batch<'a> = Vec<(&'a Job, Outcome)>;

/// Runs the jobs, hands each outcome to `record` on this thread, and returns the segments with the new passages.
pub fn run<'a>(
    index: &Index,
    app: App,
    jobs: &'a [Job],
    generation: u32,
    mut record: impl FnMut(&Job, Outcome) -> Result<()>,
) -> Result<Vec<NewSegment>> {
    let next = AtomicUsize::new(0);
    let work = |deliver: &mut dyn FnMut(Batch<'a>) -> Result<()>| {
        let mut builder = index.text.builder(jobs.len());
        while let Some(batch) =
            jobs.chunks(BATCH).nth(next.fetch_add(1, Ordering::Relaxed)).filter(|_| !index.is_closing())
        {
            let outcomes = batch.iter().map(|job| Ok((job, take_in(index, app, job, generation, &mut builder)?)));
            deliver(outcomes.collect::<Result<_>>()?)?;
        }
        builder.finish()
    };
    let threads = rayon::current_num_threads().min(jobs.len() / NOTES_PER_THREAD).min(8);
    if threads <= 1 {
        return work(&mut |batch| batch.into_iter().try_for_each(|(job, outcome)| record(job, outcome)));
    }
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(4 * threads);
        let spawn = |_| {
            let (sender, work) = (sender.clone(), &work);
            let abandoned = |_| Error::failed("indexing was abandoned", "Try again");
            scope.spawn(move || work(&mut |batch| sender.send(batch).map_err(abandoned)))
        };
        let workers: Vec<_> = (0..threads).map(spawn).collect();
        drop(sender);
        receiver.into_iter().flatten().try_for_each(|(job, outcome)| record(job, outcome))?;
        let finished =
            workers.into_iter().map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Ok(finished.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

fn take_in(index: &Index, app: App, job: &Job, generation: u32, builder: &mut SegmentBuilder<'_>) -> Result<Outcome> {
    let Found { path, kind, stamp } = job.found.clone();
    let mut file =
        FileRecord { path, kind, stamp, is_settled: job.is_settled, version: Version::default(), indexed_in: 0 };
    let mut text = None;
    if file.kind == FileKind::Note {
        match index.vault.read(&file.path) {
            Ok(read) => file.version = Version::of(text.insert(read).as_bytes()),
            Err(_) if matches!(index.vault.root().join(&file.path).try_exists(), Ok(false)) => {
                return Ok(Outcome::Gone);
            }
            Err(error) => file.kind = FileKind::Unlisted(error.with_next()),
        }
    }
    if let Some(before) = job.before.as_ref().filter(|it| it.kind == file.kind && it.version == file.version) {
        return Ok(Outcome::Same(FileRecord { indexed_in: before.indexed_in, ..file }));
    }
    let Some(text) = text else { return Ok(Outcome::Changed(file, None)) };

    // A fault in the parser must cost one note, not the vault.
    let parsed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let (content, facts) = index.vault.content(&file.path, file.version, text);
        let note = content.parse(app, &file.path);
        let passages = note.passages();
        let is_prose = index.vault.flavour.is_none();
        (super::text::Entry::of(&file.path, file.version, &note, &passages, is_prose), records(&note, &passages, facts))
    }));
    let Ok((entry, parsed)) = parsed else {
        file.kind = FileKind::Unlisted("rootnote failed to parse it; please report this as a bug".into());
        return Ok(Outcome::Changed(file, None));
    };
    file.indexed_in = generation;
    builder.add(job.id, generation, entry)?;
    Ok(Outcome::Changed(file, Some(Box::new(parsed))))
}

fn records(note: &Note<'_>, passages: &[Passage], facts: Vec<u8>) -> Parsed {
    let (mut links, mut places) = (Vec::<LinkRecord>::new(), HashMap::default());
    for link in note.links.iter().filter(|it| !it.target.is_empty()) {
        let line = note.lines.number(link.range.start);
        let place = *places.entry((&link.target, link.style, &link.field)).or_insert(links.len());
        match links.get_mut(place) {
            Some(known) if *known.later_lines.last().unwrap_or(&known.line) < line => known.later_lines.push(line),
            Some(_) => {}
            None => {
                let (target, field) = (link.target.clone(), link.field.clone());
                links.push(LinkRecord { target, style: link.style, line, field, later_lines: Vec::new() });
            }
        }
    }
    Parsed {
        note: NoteRecord {
            title: note.title.clone(),
            aliases: note.fields.aliases(),
            description: note.fields.description().map(|it| names::shorten(&it, names::LONGEST_NAME)),
            warnings: note.warnings.clone(),
            other_names: if note.app.is_logseq() { logseq::other_names(note) } else { Vec::new() },
            provenance: note.fields.provenance(),
            relation: note.fields.relation(),
            is_archived: note.fields.archived(),
        },
        outline: Outline::of(note, passages),
        links,
        facts,
    }
}
