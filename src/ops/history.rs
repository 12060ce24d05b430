//! `history`: who changed what and why, in one note or in all the vault's repositories.

use std::borrow::Cow;
use std::collections::VecDeque;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Capability, Context, Operation, page, past};
use crate::error::{Error, ErrorKind, Result};
use crate::git::ledger::{Deed, Depth, Entry, Ledger, Touch};
use crate::git::message::WEB_CLIENT;
use crate::git::{Repo, Source, no_repository};
use crate::index::Snapshot;
use crate::note::{dates, diff, names};
use crate::vault::{FileKind, Scanner, Scope};

const DEFAULT_LIMIT: usize = 20;
const MOST_ON_A_PAGE: usize = 200;
const MOST_NOTES_LISTED: usize = 20;
/// In a code repository, most commits touch no note. `stats` does not look past this many.
const MOST_COMMITS_FOR_RECENT: usize = 50;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct History {
    pub note: Option<String>,
    /// One change, with its diff.
    pub change: Option<String>,
    pub actor: Option<String>,
    pub session: Option<String>,
    /// A date, a time, or a span such as 7d.
    pub since: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {
    pub changes: Vec<PastChange>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PastChange {
    pub id: String,
    pub time: Timestamp,
    pub actor: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub op: String,
    pub notes: Vec<String>,
    /// How many more notes it touched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(flatten)]
    pub particulars: Particulars,
}

/// What only comes with the diff.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Particulars {
    /// Also in a list, if it is an agent that wrote under another name.

    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// The ids of the sections whose text it wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<String>,
}

/// Whether the client is an agent that the actor's name does not tell of.
fn adds_to(actor: &str, client: &str) -> bool {
    client != WEB_CLIENT && !client.starts_with(actor)
}

impl PastChange {
    /// The agent that wrote under the actor's name.
    pub fn via(&self) -> Option<&str> {
        self.particulars.client.as_deref().filter(|it| adds_to(&self.actor, it))
    }

    /// How many notes it touched besides the first `shown`.
    pub fn notes_beyond(&self, shown: usize) -> usize {
        self.notes.len().saturating_sub(shown) + self.more.unwrap_or(0)
    }
}

impl Operation for History {
    const NAME: &'static str = "history";
    const DESCRIPTION: &'static str = "Who changed what and why, newest first, for a note or the vault.";
    const CAPABILITY: Capability = Capability::Read;
    type Output = Changes;

    fn run(self, context: &Context<'_>) -> Result<Changes> {
        let offset = page::offset(self.cursor.as_deref())?;
        let snapshot = context.snapshot()?;
        let mut scanner = snapshot.scanner()?;
        if let Some(id) = given(&self.change) {
            return one_in_full(context, &snapshot, &mut scanner, id, offset);
        }
        let limit = page::limit(self.limit, DEFAULT_LIMIT)?.min(if context.caller.is_paged {
            MOST_ON_A_PAGE
        } else {
            usize::MAX
        });
        let since = given(&self.since).map(parse_since).transpose()?.map_or(i64::MIN, Timestamp::as_second);
        let actor = given(&self.actor).map(names::fold);
        let is_wanted = |entry: &Entry| {
            entry.time >= since
                && actor.as_ref().is_none_or(|it| *it == names::fold(&entry.actor))
                && given(&self.session).is_none_or(|it| entry.session.as_deref() == Some(it))
        };
        let path = given(&self.note).map(|note| past::only_path(context, &snapshot, note)).transpose()?;
        let repositories = match &path {
            Some(path) => vec![context.engine.writer.repos.owner(path)?],
            None => past::repositories(context, &snapshot)?,
        };
        if repositories.is_empty() {
            return Err(no_repository());
        }

        let mut lists = Vec::new();
        for (shared, source) in repositories.iter().flat_map(|it| [(it, Source::Branch), (it, Source::Snapshots)]) {
            lists.push(shared.with_ledger(source, |repo, ledger| {
                let inside = path.as_ref().map(|it| repo.place.inside(it));
                let places: Box<dyn Iterator<Item = usize>> = match &inside {
                    Some(inside) => Box::new(ledger.of_note(inside).map(|it| it.0)),
                    None => Box::new((0..ledger.entries.len()).rev()),
                };
                let described = places.filter(|&at| is_wanted(&ledger.entries[at])).filter_map(|at| {
                    describe(repo, &in_scope(repo, ledger, at, &snapshot.scope), &mut scanner, path.as_deref())
                        .transpose()
                });
                described.take(offset + limit + 1).collect::<Result<Vec<_>>>()
            })?);
        }
        let all = newest_first(lists);
        let total = all.len();
        let changes = context.budget().fill(all.into_iter().skip(offset).take(limit));
        Ok(Changes {
            cursor: (offset + changes.len() < total).then(|| (offset + changes.len()).to_string()),
            changes,
            truncated: false,
        })
    }
}

/// The last few changes. It reads the newest commits alone, so that it never waits for a ledger to be built.
pub(super) fn recent(context: &Context<'_>, snapshot: &Snapshot<'_>, count: usize) -> Result<Vec<PastChange>> {
    if !snapshot.scope.has_whole_repositories() {
        return History { limit: Some(count), ..History::default() }
            .run(context)
            .map_or(Ok(Vec::new()), |it| Ok(it.changes));
    }
    let mut scanner = snapshot.scanner()?;
    let mut lists = Vec::new();
    for shared in past::repositories(context, snapshot)? {
        let list = shared.with_ledger(Source::Claims, |repo, _| {
            let commits = std::iter::successors(repo.tip("HEAD")?, |&it| repo.first_parent(it).ok()?)
                .take(MOST_COMMITS_FOR_RECENT);
            let described = commits.filter_map(|it| {
                Entry::of(repo, it, Depth::Touches)
                    .and_then(|it| describe(repo, &(Cow::Owned(it), true), &mut scanner, None))
                    .transpose()
            });
            described.take(count).collect()
        });
        lists.extend(list.ok());
    }
    let mut recent = newest_first(lists);
    recent.truncate(count);
    Ok(recent)
}

/// The cursor counts bytes of the diff.
fn one_in_full(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    scanner: &mut Scanner,
    id: &str,
    offset: usize,
) -> Result<Changes> {
    let room = context.budget().left() * 3 / 4;
    let (mut parts, mut diffs) = (Vec::new(), String::new());
    for found in past::find_change(context, snapshot, id)? {
        found.shared.with_ledger(found.source, |repo, ledger| {
            let at = past::position(ledger, id)?.ok_or_else(|| past::unknown(id))?;
            let shown = in_scope(repo, ledger, at, &snapshot.scope);
            let entry = &shown.0;
            let written = entry.sections.iter().filter(|_| shown.1 && entry.deed == Deed::Write);
            let particulars = Particulars {
                client: repo.message(entry.commit())?.0.client.map(|it| names::shorten(&it, 200)),
                sections: written.take(MOST_NOTES_LISTED).map(|it| names::shorten(it, names::LONGEST_NAME)).collect(),
                reverted_by: ledger.reverter(at).map(|it| ledger.entries[it].id()),
            };
            let described = describe(repo, &shown, scanner, None)?;
            parts.push(described.map(|it| PastChange { particulars, ..it }).into_iter().collect());
            let parent = repo.first_parent(entry.commit())?;
            for touch in &entry.touches {
                let Some(path) = visible(repo, touch, scanner).filter(|_| diffs.len() <= offset.saturating_add(room))
                else {
                    continue;
                };
                // A note that came out of a hidden place shows as new.
                let from = touch
                    .from
                    .as_deref()
                    .map_or(Some(path.clone()), |it| repo.place.in_vault(it).filter(|it| is_shown(scanner, it)));
                let text = |commit, path: &str| match repo.text_at(commit, &repo.place.inside(path)) {
                    Err(error) if error.kind == ErrorKind::Refused => Ok(Some("(not text)\n".into())),
                    read => read,
                };
                let (before, after) =
                    (from.as_deref().map_or(Ok(None), |it| text(parent, it))?, text(Some(entry.commit()), &path)?);
                if before != after || touch.from.is_some() {
                    diffs += &diff::unified(
                        from.as_deref().zip(before.as_deref()),
                        after.as_deref().map(|it| (path.as_str(), it)),
                    );
                }
            }
            Ok(())
        })?;
    }
    let mut change = newest_first(parts).into_iter().next().ok_or_else(|| past::unknown(id))?;
    let shown = page::fitting_lines(diffs.get(offset..).ok_or_else(|| page::bad_cursor(&offset.to_string()))?, room);
    let end = offset + shown.len();
    change.diff = Some(shown.to_owned());
    Ok(Changes {
        changes: vec![change],
        truncated: end < diffs.len(),
        cursor: (end < diffs.len()).then(|| end.to_string()),
    })
}

/// The entry without the notes that were or are now out of scope, and whether it was wholly inside.
pub(super) fn in_scope<'a>(repo: &Repo, ledger: &'a Ledger, at: usize, scope: &Scope) -> (Cow<'a, Entry>, bool) {
    let entry = &ledger.entries[at];
    if !scope.is_restricted() {
        return (Cow::Borrowed(entry), true);
    }
    let is_inside = |path: &str| repo.place.in_vault(path).is_none_or(|it| scope.contains(&it));
    let mut shown = entry.clone();
    shown.touches = entry
        .touches
        .iter()
        .filter(|it| is_inside(&it.path) && is_inside(ledger.path_now(&it.path, at)))
        .cloned()
        .collect();
    let is_whole = shown.touches.len() == entry.touches.len()
        && entry.touches.iter().flat_map(|it| &it.from).all(|it| is_inside(it));
    (Cow::Owned(shown), is_whole)
}

/// `None` if the entry touches nothing that the vault shows. `first` is listed first if the entry touches it.
pub(super) fn describe(
    repo: &Repo,
    (entry, is_whole): &(Cow<'_, Entry>, bool),
    scanner: &mut Scanner,
    first: Option<&str>,
) -> Result<Option<PastChange>> {
    if entry.touches.is_empty() {
        return Ok(None);
    }
    let message = repo.message(entry.commit())?.0;
    let first = first.map(|it| repo.place.inside(it)).or(message.notes.first().map(|it| it.0.clone()));
    let is_first = |touch: &&Touch| Some(&*touch.path) == first.as_deref();
    let mut touches = entry.touches.iter().filter(is_first).chain(entry.touches.iter().filter(|it| !is_first(it)));
    let notes: Vec<_> =
        touches.by_ref().filter_map(|touch| visible(repo, touch, scanner)).take(MOST_NOTES_LISTED).collect();
    // What was said of a change may be about any of its notes.
    let reason = if message.change.is_some() { message.reason } else { Some(message.subject) }.filter(|_| *is_whole);
    let client = message.client.filter(|it| adds_to(&entry.actor, it)).map(|it| names::shorten(&it, 200));
    Ok((!notes.is_empty()).then(|| PastChange {
        id: entry.id(),
        time: Timestamp::from_second(entry.time).unwrap_or_default(),
        actor: names::shorten(&entry.actor, 200),
        session: message.session.map(|it| names::shorten(&it, 200)),
        op: message.op.filter(|_| message.change.is_some()).map_or("commit".into(), |it| names::shorten(&it, 200)),
        notes,
        more: Some(touches.count()).filter(|&it| it > 0),
        reason: reason.map(|it| names::shorten(&it, 2_000)),
        reverts: message.reverts.into_iter().take(MOST_NOTES_LISTED).collect(),
        diff: None,
        particulars: Particulars { client, ..Particulars::default() },
    }))
}

pub(super) fn visible(repo: &Repo, touch: &Touch, scanner: &mut Scanner) -> Option<String> {
    repo.place.in_vault(&touch.path).filter(|path| is_shown(scanner, path))
}

fn is_shown(scanner: &mut Scanner, path: &str) -> bool {
    matches!(scanner.kind_of(path), Some(FileKind::Note | FileKind::Attachment))
}

/// Merges lists that are each newest first, and keeps their order whatever the clocks said.
/// A change that spans repositories becomes one.
fn newest_first(lists: Vec<Vec<PastChange>>) -> Vec<PastChange> {
    let mut lists: Vec<_> = lists.into_iter().map(VecDeque::from).collect();
    let (mut merged, mut places) = (Vec::<PastChange>::new(), foldhash::HashMap::default());
    while let Some(change) =
        lists.iter_mut().rev().max_by_key(|it| it.front().map(|it| it.time)).and_then(|it| it.pop_front())
    {
        let place = *places.entry(change.id.clone()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(same) => {
                same.notes.extend(change.notes);
                same.more = [same.more, change.more].into_iter().flatten().reduce(|a, b| a + b);
                same.reason = same.reason.take().or(change.reason);
            }
            None => merged.push(change),
        }
    }
    merged
}

fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().map(str::trim).filter(|it| !it.is_empty())
}

fn parse_since(text: &str) -> Result<Timestamp> {
    let now = jiff::ZonedDateTime::now();
    let local = text
        .parse::<jiff::civil::DateTime>()
        .ok()
        .or_else(|| dates::parse(text).filter(|_| !text.contains(':')).map(Into::into));
    let back = || now.checked_sub(text.parse::<jiff::Span>().ok()?.abs()).ok();
    let zoned = local.and_then(|it| now.time_zone().to_zoned_datetime(it).ok()).or_else(back);
    text.parse().ok().or(zoned.map(|it| it.timestamp())).ok_or_else(|| {
        Error::refused(
            format!("\"{}\" is not a date, a time or a span", names::shorten(text, 60)),
            "Write `since` as 2031-04-09, 2031-04-09T08:15 or 7d",
        )
    })
}
