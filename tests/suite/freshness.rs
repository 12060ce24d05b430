//! An answer reflects every save that finished before it was asked for.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use crate::harness::{Folder, Wire, fill, paths};

/// Makes saves of every kind, and checks right after each that the index equals a simple model.
fn check_saves(folder: &Folder, saves: u64) -> Wire {
    folder.write("seed.md", "seed");
    folder.commit_all();
    folder.git(&["clone", "-q", ".", "../clone"]);
    let mut agent = folder.mcp();
    let mut notes = BTreeMap::from([("seed.md".to_owned(), "seed".to_owned())]);
    let mut state: u64 = 2027;
    for step in 0..saves {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        // Words of one length, so that a size never gives a change away.
        let word = format!("w{step:05}");
        let own: Vec<_> = notes.keys().filter(|path| path.starts_with("own/")).cloned().collect();
        let some = own.get((state >> 20) as usize % own.len().max(1)).cloned();
        let full = |path: &str| folder.root.join(path);
        let has_pulled = notes.contains_key("pulled/deep/n.md");
        let mut save = |path: String| {
            folder.write(&path, &word);
            notes.insert(path, word.clone());
        };
        match ((state >> 40) % 14, some) {
            (0 | 1, Some(path)) => save(path),
            (2, Some(path)) => {
                folder.write("own/.tmp", &word);
                fs::rename(full("own/.tmp"), full(&path)).unwrap();
                notes.insert(path, word);
            }
            (3, Some(path)) => {
                let modified = fs::metadata(full(&path)).unwrap().modified().unwrap();
                save(path.clone());
                fs::File::options().write(true).open(full(&path)).unwrap().set_modified(modified).unwrap();
            }
            (4, Some(path)) => {
                fs::rename(full(&path), full(&format!("own/{word}.md"))).unwrap();
                let text = notes.remove(&path).unwrap();
                notes.insert(format!("own/{word}.md"), text);
            }
            (5, Some(path)) => drop((fs::remove_file(full(&path)).unwrap(), notes.remove(&path))),
            (kind @ (6 | 7), Some(path)) if path.matches('/').count() > 1 => {
                let old = path.split('/').take(2).collect::<Vec<_>>().join("/") + "/";
                let inside: Vec<_> = notes.extract_if(.., |path, _| path.starts_with(&old)).collect();
                if kind == 6 {
                    fs::remove_dir_all(full(&old)).unwrap();
                } else {
                    fs::rename(full(&old), full(&format!("own/{word}"))).unwrap();
                    notes.extend(
                        inside.into_iter().map(|(path, text)| (path.replacen(&old, &format!("own/{word}/"), 1), text)),
                    );
                }
            }
            (8, _) => {
                folder.write("../clone/pulled/deep/n.md", &word);
                folder.git(&["-C", "../clone", "add", "-A"]);
                folder.git(&["-C", "../clone", "commit", "-qm", "Save"]);
                folder.git(&["pull", "-q", "--ff-only", "../clone", "main"]);
                notes.insert("pulled/deep/n.md".into(), word);
            }
            (9, _) if has_pulled => {
                folder.git(&["checkout", "-q", folder.git(&["rev-list", "--max-parents=0", "HEAD"]).trim()]);
                assert_eq!(agent.find(&notes["pulled/deep/n.md"]), [""; 0], "step {step}");
                folder.git(&["checkout", "-q", "main"]);
            }
            (10, Some(path)) => {
                let file = ["own/.gitignore", ".gitignore", ".git/info/exclude"][step as usize % 3];
                folder.write(
                    file,
                    path.strip_prefix("own/")
                        .filter(|_| file.starts_with("own"))
                        .map_or(path.clone(), |it| format!("/{it}")),
                );
                let is_in_nested = full(&path)
                    .ancestors()
                    .skip(1)
                    .any(|it| it != folder.root && it.starts_with(&folder.root) && it.join(".git").exists());
                assert_eq!(agent.find(&notes[&path]).contains(&path), is_in_nested, "step {step}");
                fs::remove_file(full(file)).unwrap();
            }
            (11, _) => {
                folder.write(&format!("own/{word}/.gitignore"), "hidden.md");
                folder.write(&format!("own/{word}/hidden.md"), "hidden");
                folder.write(".gitignore", format!("/own/{word}/"));
                save(format!("own/{word}/n.md"));
                assert_eq!(
                    agent.call("read_note", json!({"note": format!("own/{word}/n.md")})).get("path"),
                    None,
                    "step {step}"
                );
                folder.git(&["init", "-q", "--template=", &format!("own/{word}")]);
                assert_eq!(agent.find(&word), [format!("own/{word}/n.md")], "step {step}");
                fs::remove_file(full(".gitignore")).unwrap();
            }
            _ => save(format!("own/{word}/a/b/n.md")),
        }
        let query = notes.values().cloned().collect::<Vec<_>>().join(" ");
        let recalled = agent.call("recall", json!({"query": query, "mode": "keyword", "limit": 200, "expand": false}));
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let found: BTreeMap<_, _> =
            recalled["hits"].as_array().unwrap().iter().map(|hit| (text(&hit["path"]), text(&hit["text"]))).collect();
        assert_eq!(found, notes, "step {step}");
        assert_eq!(agent.call("list_notes", json!({"limit": 1}))["total"], notes.len(), "step {step}");
        if notes.len() > 40 {
            fs::remove_dir_all(full("own")).unwrap();
            notes.retain(|path, _| !path.starts_with("own/"));
        }
    }
    agent
}

#[test]
fn a_thousand_saves_give_no_stale_answer() {
    let folder = Folder::with(&[]).daemon();
    let stats = check_saves(&folder, 1_000).call("stats", json!({}));
    assert_eq!(stats.get("scans_because").is_none(), cfg!(target_os = "linux"));
}

#[test]
#[cfg(target_os = "linux")]
fn with_the_watches_used_up_answers_stay_current_and_status_says_so() {
    let folder = Folder::with(&[]).daemon().set("ROOTNOTE_TEST_FAULTS", "exhaust-watches");
    check_saves(&folder, 100);
    assert!(folder.run(&["status"]).contains("max_user_watches"));
}

#[test]
fn changed_settings_hard_links_and_floods_are_seen_at_once() {
    let folder = Folder::with(&[("private/a.md", "moss"), ("../elsewhere.md", "fern")]).daemon();
    fs::hard_link(folder.outside("elsewhere.md"), folder.root.join("linked.md")).unwrap();
    let mut agent = folder.mcp();
    assert_eq!(agent.find("moss fern").len(), 2);
    folder.write(".rootnote/config.toml", "exclude = ['private']");
    assert_eq!(agent.find("moss"), [""; 0]);
    folder.write("../elsewhere.md", "quokka");
    assert_eq!(agent.find("quokka"), ["linked.md"]);
    (0..12_000).for_each(|number| folder.write(&format!("{number}.png"), ""));
    folder.write("last.md", "moss");
    assert_eq!(folder.find("moss"), ["last.md"]);
}

#[test]
fn a_small_edit_is_found_by_meaning_at_once_even_behind_a_large_backlog() {
    let folder = Folder::with(&[]).daemon().model();
    fill(&folder, 1_500);
    assert!(folder.json(&["search", "crates"])["degraded"].as_str().unwrap().contains(" left"));
    for (text, question) in [("Knead the dough, then bake it.", "making bread"), ("Lions hunt zebras.", "wild animals")]
    {
        folder.write("new.md", text);
        assert_eq!(paths(&folder.json(&["search", question, "--mode", "semantic"])["hits"])[0], "new.md");
    }
}

#[test]
fn a_cached_answer_skips_the_wait_and_says_how_old_it_is() {
    let folder = Folder::with(&[("a.md", "moss"), ("b.md", "moss")]);
    folder.json(&["index", "--no-embed"]);
    folder.write("a.md", "# Moved\nfirst\n# Down\nmoss");
    folder.write("b.md", "moss\n# More\nfern");
    folder.write("c.md", "moss");
    let cached = folder.json(&["search", "moss", "--mode", "keyword", "--cached"]);
    assert!(cached["degraded"].as_str().unwrap().contains(" s ago"));
    assert!(
        paths(&cached["hits"]).iter().all(|path| path != "c.md")
            && cached["hits"].as_array().unwrap().iter().all(|hit| hit["text"] == "moss")
    );
    assert_eq!(folder.find("moss").len(), 3);
}
