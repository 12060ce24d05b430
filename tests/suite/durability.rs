//! Kills at each step of the write path, and many writers at once.

use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::harness::{Folder, eventually};

const STEPS: [&str; 9] = [
    "journalled",
    "staged",
    "replaced",
    "applied",
    "locked",
    "prepared",
    "branch-moved",
    "index-installed",
    "committed",
];

fn crash(folder: &Folder, step: &str, arguments: &[&str]) {
    let output = folder.command(arguments).env("ROOTNOTE_TEST_FAULTS", format!("crash:{step}")).output().unwrap();
    assert_eq!(output.status.code(), Some(137), "{step}: {}", folder.transcript(&output));
}

fn linked_vault() -> Folder {
    let folder = Folder::with(&[("team/t.md", "[[n]]")]);
    folder.git(&["init", "-q"]);
    folder.nest("team");
    folder.write("in/n.md", "# N\n[up](../0.md)");
    (0..20).for_each(|number| folder.write(&format!("{number}.md"), "[[n]]"));
    folder.commit_all();
    folder
}

#[test]
fn a_kill_at_any_step_leaves_all_or_nothing() {
    let rename = &["rename", "n", "out/deep/m.md", "--across-repos"][..];
    let cases = [
        (&["append", "n", "x"][..], &STEPS[..]),
        (&["new", "Fresh", "--type", "idea"], &STEPS),
        (rename, &STEPS),
        (rename, &["replaced:9", "replaced:22", "branch-moved:2"]),
    ];
    for (command, steps) in cases {
        let whole = linked_vault();
        let before = whole.files();
        whole.json(command);
        for step in steps {
            let folder = linked_vault();
            crash(&folder, step, command);
            folder.listed();
            let is_done = folder.files() == whole.files();
            assert!(is_done || folder.files() == before, "{command:?} at {step}");
            for repository in [".", "team"] {
                let state = |folder: &Folder| {
                    [&["rev-list", "--count", "HEAD"][..], &["status", "--porcelain"], &["fsck", "--no-dangling"]]
                        .map(|it| folder.git(&[&["-C", repository], it].concat()))
                        .concat()
                };
                assert_eq!(state(&folder), if is_done { state(&whole) } else { "1\n".into() }, "{command:?} at {step}");
                assert!(!folder.root.join(repository).join(".git/index.lock").exists());
            }
        }
    }
}

#[test]
fn a_write_whose_daemon_dies_is_retried_and_lands_once() {
    for step in STEPS {
        let folder = Folder::committed(&[("n.md", "- a\n")]).daemon();
        assert!(
            folder
                .command(&["list"])
                .env("ROOTNOTE_TEST_FAULTS", format!("crash:{step}"))
                .output()
                .unwrap()
                .status
                .success()
        );
        let written = folder.json(&["append", "n", "b"]);
        assert_eq!(
            folder.read("n.md") + &folder.git(&["rev-list", "--count", "HEAD"]) + &folder.status(),
            "- a\n- b\n2\n",
            "{step}"
        );
        assert!(folder.git(&["log", "-1"]).contains(written["change"].as_str().unwrap()), "{step}");
    }
}

#[test]
fn a_save_after_a_kill_neither_splits_the_change_nor_has_it_made_twice() {
    let folder = linked_vault();
    crash(&folder, "replaced:5", &["rename", "n", "m"]);
    folder.write("1.md", "[[m]]\n\nedited after the crash");
    assert_eq!(folder.json(&["links", "m"])["in"].as_array().unwrap().len(), 20);
    assert_eq!(folder.git(&["show", "HEAD:1.md"]) + &folder.status(), "[[m]] M 1.md\n");

    let folder = Folder::committed(&[("n.md", "# A\n- a\n# B\n")]);
    crash(&folder, "replaced", &["append", "n#a", "ours"]);
    folder.write("n.md", folder.read("n.md") + "typed\n");
    assert_eq!(folder.json(&["history", "n"])["changes"][0]["op"], "append");
    assert_eq!(
        [folder.git(&["show", "HEAD:n.md"]), folder.read("n.md")],
        ["# A\n- a\n- ours\n# B\n", "# A\n- a\n- ours\n# B\ntyped\n"]
    );
}

#[test]
fn a_change_that_cannot_be_finished_is_taken_back_and_names_a_note_that_keeps_it() {
    let folder = linked_vault();
    crash(&folder, "replaced:5", &["rename", "n", "m"]);
    for note in ["1.md", "9.md"] {
        folder.write(note, "edited after the crash");
    }
    let warnings = folder.json(&["status"])["warnings"].clone();
    assert_eq!(
        (crate::harness::paths(&warnings), folder.status().as_str()),
        (vec!["1.md".into()], " M 1.md\n M 9.md\n")
    );
    assert_eq!(
        fs::read_to_string(warnings[0]["message"].as_str().unwrap().split_once("kept in ").unwrap().1).unwrap(),
        "[[m]]"
    );
}

#[test]
fn a_kill_while_a_change_is_taken_back_restores_every_note_whole() {
    let folder = linked_vault();
    crash(&folder, "replaced:5", &["rename", "n", "m"]);
    folder.write("9.md", "edited after the crash");
    crash(&folder, "restored:2", &["list"]);
    // As a kill leaves the file that a note's old text was being written to.
    for staged in fs::read_dir(folder.root.join(".git/rootnote")).unwrap().flatten() {
        if staged.file_name().to_str().unwrap().starts_with(".rootnote-") {
            fs::write(staged.path(), "").unwrap();
        }
    }
    crash(&folder, "restaged", &["list"]);
    folder.listed();
    assert_eq!(folder.status(), " M 9.md\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_short_soak_under_random_kills_finds_no_fault() {
    let mut soak = std::process::Command::new("python3");
    soak.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/soak.py"), "--binary", crate::harness::BINARY]);
    let output =
        soak.args(["--scenario", "kills", "--seed", "1", "--kills", "30", "--seconds", "600"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_save_between_the_last_look_and_the_replacement_is_kept() {
    let folder = Folder::committed(&[("n.md", "# A\na\n# B\nb\n")]);
    let mut writing = folder
        .command(&["append", "n", "ours"])
        .env("ROOTNOTE_TEST_FAULTS", "pause:checked")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| fs::read_to_string(format!("/proc/{}/stat", writing.id())).unwrap().contains(") T "));
    folder.write("n.md", "# A\nsaved\n# B\nb\n");
    assert!(
        folder.program("sh", &["-c", &format!("kill -CONT {}", writing.id())]).status().unwrap().success()
            && writing.wait().unwrap().success()
    );
    assert_eq!(
        [folder.read("n.md"), folder.git(&["show", "HEAD:n.md"])],
        ["# A\nsaved\n# B\nb\n\nours\n", "# A\na\n# B\nb\n\nours\n"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn eight_agents_an_editor_and_git_lose_nothing() {
    let sections: String = (0..8).map(|agent| format!("# S{agent}\n- start\n")).collect();
    let folder = Folder::committed(&[("n.md", &format!("{sections}# Mine\n"))]).daemon();
    let is_over = AtomicBool::new(false);
    let (typed, staged) = std::thread::scope(|scope| {
        let until_over = |work: &dyn Fn(usize) -> bool| {
            let rounds = (0..)
                .take_while(|_| !is_over.load(Ordering::Relaxed))
                .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(7)));
            rounds.filter(|&round| work(round)).collect::<Vec<_>>()
        };
        let type_line = |line| {
            fs::File::options()
                .append(true)
                .open(folder.root.join("n.md"))
                .unwrap()
                .write_all(format!("typed{line}.\n").as_bytes())
                .is_ok()
        };
        let stage = |number| {
            folder.write(&format!("{number}.txt"), "");
            folder.program("git", &["-C", "vault", "add", &format!("{number}.txt")]).output().unwrap().status.success()
        };
        let (editor, git) = (scope.spawn(move || until_over(&type_line)), scope.spawn(move || until_over(&stage)));
        let run_agent = |number: usize| {
            let mut agent = folder.mcp();
            for line in 0..15 {
                let written = agent.call("append", json!({"note": "n", "section": format!("s{}", (number + line) % 8), "text": format!("agent{number}-{line}.")}));
                assert!(written.get("change").is_some(), "{written}");
            }
        };
        let agents: Vec<_> = (0..8).map(|number| scope.spawn(move || run_agent(number))).collect();
        let finished: Vec<_> = agents.into_iter().map(|it| it.join().is_ok()).collect();
        is_over.store(true, Ordering::Relaxed);
        assert_eq!(finished, [true; 8]);
        (editor.join().unwrap(), git.join().unwrap())
    });
    eventually(|| folder.json(&["status"]).get("troubles").is_none());
    let (saved, committed, listed) =
        (folder.read("n.md"), folder.git(&["show", "HEAD:n.md"]), folder.git(&["ls-files"]));
    for line in (0..8).flat_map(|number| (0..15).map(move |line| format!("agent{number}-{line}."))) {
        assert_eq!((saved.matches(&line).count(), committed.matches(&line).count()), (1, 1), "{line}");
    }
    assert!(
        typed.iter().all(|line| saved.matches(&format!("typed{line}.")).count() == 1) && !committed.contains("typed")
    );
    assert!(staged.iter().all(|number| listed.lines().any(|it| it == format!("{number}.txt"))));
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]) + &folder.git(&["fsck", "--no-dangling"]), "121\n");
}
