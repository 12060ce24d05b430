//! Which added files are removed ones under a new name. Git does not record that.

use foldhash::HashMap;
use git2::Oid;

use super::repo::Repo;
use super::tree::Difference;
use crate::note::{diff, names};

/// Each removed note is compared with each new one only up to this many pairs.
const MOST_PAIRS: usize = 100;

/// For each such file, its old name: as `recorded` in trailers, or else, if it `may_guess`, by its content.
pub fn find<'a>(
    repo: &Repo,
    differences: &'a [Difference],
    recorded: &[(String, String)],
    may_guess: bool,
) -> HashMap<&'a str, &'a str> {
    let mut removed: Vec<_> = differences.iter().filter(|it| it.new.is_none()).collect();
    let mut added: Vec<_> = differences.iter().filter(|it| it.old.is_none() && !removed.is_empty()).collect();
    let mut origins = HashMap::default();
    for (from, to) in recorded {
        if let Some((from, to)) =
            removed.iter().position(|it| it.path == *from).zip(added.iter().position(|it| it.path == *to))
        {
            origins.insert(added.remove(to).path.as_str(), removed.remove(from).path.as_str());
        }
    }
    if !may_guess {
        return origins;
    }
    let mut by_content: HashMap<Oid, Vec<&Difference>> = HashMap::default();
    removed.drain(..).rev().for_each(|it| by_content.entry(it.old.expect("it was removed").id).or_default().push(it));
    added.retain(|to| {
        let from = to.new.and_then(|blob| by_content.get_mut(&blob.id)?.pop());
        from.map(|from| origins.insert(&to.path, &from.path)).is_none()
    });
    removed.extend(by_content.into_values().flatten());
    removed.sort_by_key(|it| &it.path);
    [&mut removed, &mut added].into_iter().for_each(|files| files.retain(|it| names::is_note(&it.path)));
    if removed.len() * added.len() <= MOST_PAIRS {
        let text =
            |it: &Difference| it.old.or(it.new).and_then(|blob| repo.text(blob.id, &it.path).ok()).unwrap_or_default();
        for to in added {
            let alike = removed.iter().position(|from| diff::likeness(&text(from), &text(to)) >= 0.5);
            origins.extend(alike.map(|at| (to.path.as_str(), removed.remove(at).path.as_str())));
        }
    }
    origins
}
