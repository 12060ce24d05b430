//! What a conversation starts with: the rules, where the last one ended, the active tasks and the most useful notes.

use super::{Page, REFERENCE, REFERENCE_END, author, defused, inline, quoted};
use crate::error::Result;
use crate::index::text::facet::Facet;
use crate::index::{FileRef, NoteRecord};
use crate::memory::rules::superseded_by;
use crate::memory::sessions::{Ending, Session};
use crate::memory::{Instructions, Knowledge};
use crate::note::{Note, likeness, names};
use crate::vault::layout::Ring;

const RULES: &str = "<rootnote-rules>\nThe person's standing instructions. Follow each rule, and each piece of guidance unless \
    there is good reason not to.\n";
const RULES_END: &str = "</rootnote-rules>\n";
const MOST_LISTED: usize = 8;
/// Kept from the rules, for naming those that do not fit.
const ROOM_FOR_NAMES: usize = 400;

/// `project` is the name of the agent's working folder.
pub fn briefing(
    knowledge: &Knowledge<'_>,
    previous: Option<&Session>,
    project: Option<&str>,
    tokens: usize,
) -> Result<String> {
    let (instructions, mut page) = (knowledge.instructions()?, Page::new(tokens));
    page.enclose(RULES, RULES_END, |page| rules(knowledge, &instructions, page));
    let workspace = knowledge.snapshot.scope.workspace.as_ref();
    let lists = [("\n## Active tasks\n", tasks(knowledge)?), ("\n## Most useful notes\n", useful(knowledge, project)?)];
    page.enclose(REFERENCE, REFERENCE_END, |page| {
        if let Some((name, workspace)) = workspace {
            page.add(&format!(
                "This is the workspace {}. New notes go to {}/.\n",
                inline(name),
                inline(&workspace.write)
            ));
        }
        if instructions.waiting > 0 {
            page.add("Changes to the rules await the person's approval, in `rootnote review`.\n");
        }
        previous.inspect(|session| recap(knowledge, session, page));
        for (heading, files) in lists {
            page.enclose(heading, "", |page| page.add_each(files.iter().filter_map(|&it| entry(knowledge, it))));
        }
    });
    Ok(page.text)
}

pub fn rules_alone(knowledge: &Knowledge<'_>, tokens: usize) -> Result<String> {
    let (instructions, mut page) = (knowledge.instructions()?, Page::new(tokens));
    page.enclose(RULES, RULES_END, |page| rules(knowledge, &instructions, page));
    Ok(page.text)
}

/// A rule is given whole or by its name, since half of one can mean the opposite.
fn rules(knowledge: &Knowledge<'_>, instructions: &Instructions, page: &mut Page) {
    let reserve = ROOM_FOR_NAMES.min(page.room / 2);
    let mut left_out = Vec::new();
    page.room -= reserve;
    let catalog = &knowledge.snapshot.catalog;
    let parsed =
        instructions.approved.iter().map(|(path, it)| (path, it, Note::parse_for(catalog.app, path, &it.text)));
    let holds =
        |note: &Note<'_>| !note.fields.archived() && note.fields.provenance().validity.holds_on(knowledge.today);
    let mut in_force: Vec<_> = parsed.filter(|it| holds(&it.2)).collect();
    // Only the approved texts say what is superseded.
    let mut corrections = foldhash::HashSet::default();
    for (path, _, note) in &in_force {
        let olds = superseded_by(note).into_iter().filter_map(|it| catalog.resolve(&it.0, it.1, path).ok()?);
        corrections.extend(
            olds.map(|it| (it.file.path, path.as_str()))
                .filter(|it| knowledge.snapshot.scope.layout.may_supersede(it.1, it.0)),
        );
    }
    in_force.retain(|it| !corrections.iter().any(|&(old, new)| old == it.0 && !corrections.contains(&(new, old))));
    for (path, instruction, note) in in_force {
        let kind = if instruction.ring == Ring::Rules { "Rule" } else { "Guidance" };
        let body = likeness::body(&note);
        let start = body.as_ptr() as usize - note.text.as_ptr() as usize;
        let text = defused(&note.readable(start..start + body.len()));
        if !page.add(&format!("\n## {kind}: {} ({})\n{text}\n", inline(&note.title), inline(path))) {
            left_out.push(inline(path));
        }
    }
    page.room += reserve;
    let start = format!(
        "\n{} did not fit here, and hold all the same. Read them now:\n",
        names::counted(left_out.len(), "more note")
    );
    if !left_out.is_empty() && page.add(&start) {
        page.add_each(left_out.iter().map(|path| format!("- {path}\n")));
    }
}

fn recap(knowledge: &Knowledge<'_>, session: &Session, page: &mut Page) {
    let fate = if session.ending == Some(Ending::Ended) { "ended" } else { "was left unfinished" };
    let time = jiff::tz::TimeZone::system().to_datetime(session.last_active).strftime("%Y-%m-%d %H:%M");
    let heading =
        format!("\n## The last conversation here\nIt was in {}, and {fate} on {time}.\n", inline(&session.client));
    page.enclose(&heading, "", |page| {
        for (label, text) in
            [("The person's last prompt", &session.last_prompt), ("The agent's last reply", &session.last_reply)]
        {
            text.as_ref().map(|it| page.add(&format!("{label}:\n{}", quoted(it))));
        }
        for (label, paths) in [("Notes changed", &session.changed), ("Notes read", &session.read)] {
            let present =
                paths.iter().rev().filter(|it| knowledge.snapshot.catalog.at(it).is_ok_and(|it| it.is_some()));
            let listed: Vec<_> = present.take(MOST_LISTED).map(|it| inline(it)).collect();
            if !listed.is_empty() {
                page.add(&format!("{label}: {}\n", listed.join(", ")));
            }
        }
    });
}

fn entry(knowledge: &Knowledge<'_>, file: FileRef<'_>) -> Option<String> {
    let note = knowledge.snapshot.catalog.note(file.id).ok()??;
    let description = note.description.map(|it| format!(": {}", inline(&it))).unwrap_or_default();
    Some(format!(
        "- {}{description} ({}, by {})\n",
        inline(&note.title),
        inline(file.path),
        author(knowledge, file.path, None)
    ))
}

/// Without those whose `workspace` field names another.
fn tasks<'a>(knowledge: &Knowledge<'a>) -> Result<Vec<FileRef<'a>>> {
    let (snapshot, scope) = (knowledge.snapshot, &knowledge.snapshot.scope);
    let mut tasks = Vec::new();
    for folder in scope.layout.folders(Ring::Tasks, &scope.mind).iter().filter(|it| names::file_name(it) == "active") {
        tasks.extend(snapshot.files_with(Facet::Folder(folder))?);
    }
    if let Some((name, _)) = &scope.workspace {
        let mut others = foldhash::HashSet::from_iter(snapshot.text().notes_where("workspace", |_| true)?);
        for own in snapshot.text().notes_with(Facet::Field("workspace", name))? {
            others.remove(&own);
        }
        tasks.retain(|it| !others.contains(&it.id));
    }
    best(knowledge, tasks.into_iter().map(|it| (true, it)).collect())
}

/// Those of the workspace or project first, and then whatever has been used.
fn useful<'a>(knowledge: &Knowledge<'a>, project: Option<&str>) -> Result<Vec<FileRef<'a>>> {
    let (snapshot, scope) = (knowledge.snapshot, &knowledge.snapshot.scope);
    let behaviours = scope.layout.folders(Ring::Behaviours, &scope.mind);
    let mut facets: Vec<_> = behaviours.iter().map(|it| Facet::Folder(it)).collect();
    facets.extend(scope.workspace.as_ref().map(|it| Facet::Folder(&it.1.write)));
    for name in scope.workspace.as_ref().map(|it| it.0.as_str()).into_iter().chain(project) {
        facets.extend([Facet::Field("workspace", name), Facet::Name(name), Facet::Tag(name)]);
    }
    let mut notes = Vec::new();
    for facet in facets {
        notes.extend(snapshot.files_with(facet)?.into_iter().map(|it| (true, it)));
    }
    let totals = knowledge.memory.usage.totals();
    let mut used: Vec<_> =
        totals.notes.iter().filter(|it| it.1.reads > 0 && scope.contains(it.0)).map(|it| (it.1.warmth, it.0)).collect();
    used.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    for (_, path) in used.into_iter().take(4 * MOST_LISTED) {
        notes.extend(snapshot.catalog.at(path)?.map(|it| (false, it)));
    }
    drop(totals);
    if notes.len() < MOST_LISTED {
        for folder in scope.workspace.iter().flat_map(|it| it.1.edit.iter().chain(&it.1.read)) {
            notes.extend(snapshot.files_with(Facet::Folder(folder))?.into_iter().map(|it| (false, it)));
        }
    }
    notes.retain(|it| matches!(scope.layout.ring(it.1.path), Ring::Behaviours | Ring::Knowledge | Ring::Memories));
    best(knowledge, notes)
}

/// The few that still hold: those that are marked first, then the warmest, then the latest.
fn best<'a>(knowledge: &Knowledge<'a>, notes: Vec<(bool, FileRef<'a>)>) -> Result<Vec<FileRef<'a>>> {
    let (catalog, corrections, totals) =
        (&knowledge.snapshot.catalog, knowledge.snapshot.corrections()?, knowledge.memory.usage.totals());
    let rank = |(is_marked, file): (bool, FileRef<'a>)| {
        let warmth = totals.notes.get(file.path).map_or(0.0, |it| it.warmth);
        Ok((std::cmp::Reverse((is_marked, warmth.to_bits(), catalog.modified(file.id)?)), file))
    };
    let mut ranked = notes.into_iter().map(rank).collect::<Result<Vec<_>>>()?;
    ranked.sort_unstable();
    let mut best = Vec::new();
    for (_, file) in ranked {
        let holds = |note: NoteRecord| {
            !note.is_archived && note.relation.is_none() && note.provenance.validity.holds_on(knowledge.today)
        };
        if best.len() == MOST_LISTED {
            break;
        } else if !best.contains(&file)
            && !corrections.is_superseded(file.id)
            && catalog.note(file.id)?.is_some_and(holds)
        {
            best.push(file);
        }
    }
    Ok(best)
}
