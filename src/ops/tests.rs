//! An index updated step by step must answer every question as one built from scratch does.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{Caller, Engine, Places, Request, Vault};

const PATHS: [&str; 10] =
    ["a.md", "b.md", "A.md", "x/a.md", "x/c.md", "x/y/b.md", "z/c.md", "z/pic.png", "x/.gitignore", ".gitignore"];
const FOLDERS: [&str; 3] = ["x", "x/y", "z"];
const PIECES: [&str; 16] = [
    "moss ",
    "fern ",
    "moss fern ",
    "quartz ",
    "[[a]] ",
    "[[c]] ",
    "[[x/a]] ",
    "[[ghost]] ",
    "[b](b.md) ",
    "![[pic.png]] ",
    "#red ",
    "\n\n# Moss\n",
    "\n\n## Log\n",
    "\ny/\n",
    "\nc.md\n",
    "图书馆 ",
];
const FRONT: [&str; 9] = [
    "---\nsupersedes: a\n---\n",
    "---\nsupersedes: [\"[[c]]\", b]\narchived: true\n---\n",
    "---\nuses: \"[[b]]\"\nconfidence: 0.2\n---\n",
    "---\ntype: relation\nfrom: \"[[a]]\"\nrelation: uses\nto: \"[[c]]\"\n---\n",
    "",
    "",
    "---\nstatus: open\naliases: [moss]\n---\n",
    "---\narchived: true\n---\n",
    "---\nbad: [\n---\n",
];

#[derive(Debug, Clone)]
enum Change {
    Write(&'static str, Vec<u8>),
    Remove(&'static str),
    Rename(&'static str, &'static str),
    MakeRepository(&'static str),
    Restart,
}

fn any_change() -> impl Strategy<Value = Change> {
    let (path, folder) = (|| prop::sample::select(&PATHS[..]), || prop::sample::select(&FOLDERS[..]));
    let text = (prop::sample::select(&FRONT[..]), prop::collection::vec(prop::sample::select(&PIECES[..]), 0..12));
    prop_oneof![
        12 => (path(), text).prop_map(|(path, (front, pieces))| Change::Write(path, format!("{front}{}", pieces.concat()).into())),
        1 => path().prop_map(|path| Change::Write(path, b"caf\xe9".to_vec())),
        2 => prop_oneof![path(), folder()].prop_map(Change::Remove),
        3 => prop_oneof![(path(), path()), (folder(), folder())].prop_map(|(from, to)| Change::Rename(from, to)),
        1 => folder().prop_map(Change::MakeRepository),
        1 => Just(Change::Restart),
    ]
}

/// A change that the folder's state rules out, such as removing what is not there, is simply no change.
fn apply(root: &Path, change: &Change) {
    let _ = match change {
        Change::Write(path, bytes) => {
            fs::create_dir_all(root.join(path).parent().unwrap()).and_then(|()| fs::write(root.join(path), bytes))
        }
        Change::Remove(path) => fs::remove_file(root.join(path)).or_else(|_| fs::remove_dir_all(root.join(path))),
        Change::Rename(from, to) => fs::rename(root.join(from), root.join(to)),
        Change::MakeRepository(folder) => fs::create_dir_all(root.join(folder).join(".git")),
        Change::Restart => Ok(()),
    };
}

fn answers(engine: &Engine, places: &Places) -> Vec<Value> {
    let searches = ["moss", "moss fern", "\"moss fern\" quartz", "图书", "log a", "log b"]
        .map(|it| ("recall", json!({"query": it, "mode": "keyword"})));
    let listings = [
        json!({}),
        json!({"tags": ["red"]}),
        json!({"where": ["status=open"]}),
        json!({"folder": "x"}),
        json!({"archived": true}),
    ];
    let links = PATHS.map(|it| ("links", json!({"note": it, "depth": 2})));
    let calls = searches
        .into_iter()
        .chain(listings.map(|it| ("list_notes", it)))
        .chain(links)
        .chain([("stats", json!({})), ("graph", json!({}))]);
    let answer = |(operation, arguments): (&str, Value)| {
        let mut caller = Caller::new(places);
        caller.leaves_no_trace = true;
        caller.model = Err(crate::Unavailable::NotFetched);
        engine.call(Request::new(operation, arguments, caller)).unwrap_or_else(|error| {
            assert_eq!(error.kind, crate::ErrorKind::Refused, "{error}");
            error.to_json()
        })
    };
    calls.map(answer).collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded(40))]

    #[test]
    fn updating_equals_rebuilding(steps in prop::collection::vec(prop::collection::vec(any_change(), 1..4), 1..25), is_watched: bool) {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("vault");
        fs::create_dir(&root).unwrap();
        let open = |home: &str| {
            let places = Places::under(&scratch.path().join(home));
            let engine = Arc::new(Engine::open(&Vault::open(&root, places.clone()).unwrap()).unwrap());
            if is_watched {
                engine.keep_current();
            }
            (engine, places)
        };
        let mut updated = open("updated");
        for changes in &steps {
            for change in changes {
                apply(&root, change);
                if matches!(change, Change::Restart) {
                    updated.0.interrupt();
                    drop(updated);
                    updated = open("updated");
                }
            }
            answers(&updated.0, &updated.1);
        }
        let rebuilt = open("rebuilt");
        for (updated, rebuilt) in answers(&updated.0, &updated.1).iter().zip(&answers(&rebuilt.0, &rebuilt.1)) {
            prop_assert_eq!(updated, rebuilt);
        }
    }
}
