//! Sync and backup against real remotes: bare folders, and `git daemon` on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Folder, Wire, eventually};

/// Gives the repository at `path` a new bare remote, and pushes to it.
fn publish(folder: &Folder, path: &str) -> PathBuf {
    let remote = folder.outside(&format!("remote-{}.git", path.replace(['/', '.'], "")));
    folder.git(&["init", "-q", "--bare", remote.to_str().unwrap()]);
    folder.git(&["-C", path, "remote", "add", "origin", remote.to_str().unwrap()]);
    folder.git(&["-C", path, "push", "-qu", "origin", "main"]);
    remote
}

fn clone(remote: &Path) -> Folder {
    let folder = Folder::with(&[]);
    folder.git(&["clone", "-q", remote.to_str().unwrap(), "."]);
    folder
}

fn pair(files: &[(&str, &str)]) -> (Folder, Folder, PathBuf) {
    let first = Folder::committed(files);
    let remote = publish(&first, ".");
    (first, clone(&remote), remote)
}

/// Each repository's state, the details, and the exit code if it is not 0.
fn sync(folder: &Folder, options: &[&str]) -> (String, String) {
    let output = folder.command(&[&["sync", "--json"], options].concat()).output().unwrap();
    let synced: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", folder.transcript(&output)));
    let all = |field: &str| {
        synced["repos"]
            .as_array()
            .unwrap_or_else(|| panic!("{synced}"))
            .iter()
            .filter_map(|it| it[field].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    (all("state") + if output.status.success() { "" } else { " [exit 1]" }, all("detail"))
}

#[track_caller]
fn check_sync(folder: &Folder, options: &[&str], states: &str, detail: &str) {
    let synced = sync(folder, options);
    assert!(synced.0 == states && synced.1.contains(detail), "{synced:?}");
}

fn script(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn notes_merge_by_section_field_and_rename_around_uncommitted_edits() {
    let (ours, theirs, _) = pair(&[("n.md", "---\ntags: [a]\n---\n# A\n- a\n# B\nb\n"), ("old.png", "\0")]);
    for command in [
        &["append", "n", "theirs", "-s", "a"][..],
        &["set", "n", "--add-tag", "t"],
        &["rename", "n", "x/m.md"],
        &["new", "Day", "- t"],
    ] {
        theirs.json(command);
    }
    fs::remove_file(theirs.root.join("old.png")).unwrap();
    theirs.write("pics/new.png", b"\xff\0");
    check_sync(&theirs, &["--commit"], "synced", "sent 5 commits");
    for command in [&["append", "n", "ours", "-s", "a"][..], &["set", "n", "--add-tag", "o"], &["new", "Day", "- o"]] {
        ours.json(command);
    }
    ours.write("n.md", ours.read("n.md") + "typing\n");
    fs::write(ours.outside(".gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    let before = ours.files();
    check_sync(&ours, &["--dry-run"], "synced", "with day.md, n.md");
    assert!(ours.files() == before);
    check_sync(&ours, &[], "synced", "took in 5 commits");
    assert_eq!(
        [ours.read("x/m.md"), ours.read("day.md"), ours.status()],
        [
            "---\ntags: [a, o, t]\n---\n# A\n- a\n- ours\n- theirs\n# B\nb\ntyping\n",
            "# Day\n\n- o\n\n- t\n",
            " M x/m.md\n"
        ]
    );
    assert_eq!(ours.files().into_keys().collect::<Vec<_>>(), ["day.md", "pics/new.png", "x/m.md"]);
    check_sync(&theirs, &[], "synced", "");
    check_sync(&theirs, &[], "current", "");
    assert_eq!(ours.json(&["repos"])["repos"][0]["uncommitted"], 1);
}

#[test]
fn a_conflict_changes_nothing_and_is_settled_in_its_passage_only() {
    for (side, expected) in [("ours", "ours\n"), ("theirs", "theirs\n"), ("both", "ours\ntheirs\n")] {
        let (ours, theirs, _) = pair(&[("a.md", "# A\na\n# B\nb\n"), ("b.md", "b")]);
        theirs.write("a.md", "# A\ntheirs\n# B\nb!\n");
        theirs.write("b.md", "changed");
        check_sync(&theirs, &["--commit"], "synced", "");
        ours.write("a.md", "# A\nours\n# B\nb\n");
        check_sync(&ours, &[], "dirty [exit 1]", "a.md");
        check_sync(&ours, &["--commit"], "conflict [exit 1]", "a.md (section a)");
        assert_eq!([ours.read("a.md"), ours.read("b.md"), ours.status()], ["# A\nours\n# B\nb\n", "b", ""]);
        assert!(ours.run(&["status"]).contains("section a"));
        check_sync(&ours, &["--resolve", side], "synced", "");
        check_sync(&theirs, &[], "synced", "");
        assert_eq!([theirs.read("a.md"), ours.read("b.md")], [format!("# A\n{expected}# B\nb!\n"), "changed".into()]);
    }
}

#[test]
fn an_incoming_path_never_overwrites_an_untracked_or_ignored_file_or_follows_a_link() {
    let (ours, theirs, _) = pair(&[("a.md", "")]);
    ["new.md", "ignored.png", "dir/in.md"].iter().for_each(|path| theirs.write(path, "theirs"));
    check_sync(&theirs, &["--commit"], "synced", "");
    [("new.md", "mine"), ("ignored.png", "mine"), (".git/info/exclude", "*.png"), ("../elsewhere/x", "")]
        .iter()
        .for_each(|(path, text)| ours.write(path, text));
    std::os::unix::fs::symlink("../elsewhere", ours.root.join("dir")).unwrap();
    check_sync(&ours, &[], "dirty [exit 1]", "dir/in.md, ignored.png, new.md");
    assert!(ours.read("new.md") + &ours.read("ignored.png") == "minemine" && !ours.outside("elsewhere/in.md").exists());
}

#[test]
fn an_unfinished_merge_and_an_emptied_folder_are_not_committed() {
    let (ours, theirs, remote) = pair(&[("n.md", "a\n"), ("1.md", "1"), ("2.md", "2")]);
    for (folder, text) in [(&theirs, "theirs\n"), (&ours, "ours\n")] {
        folder.write("n.md", text);
        sync(folder, &["--commit"]);
    }
    assert!(!ours.program("git", &["-C", "vault", "merge", "origin/main"]).output().unwrap().status.success());
    check_sync(&ours, &["--commit"], "busy [exit 1]", "Unmerged: n.md");
    ["n.md", "1.md", "2.md"].iter().for_each(|path| fs::remove_file(theirs.root.join(path)).unwrap());
    check_sync(&theirs, &["--commit"], "failed [exit 1]", "mass deletion");
    assert_eq!(clone(&remote).read("n.md"), "theirs\n");
}

#[test]
fn submodules_are_committed_and_pushed_before_their_parents() {
    let folder = Folder::with(&[("a/b/n.md", "one"), ("a/n.md", ""), ("n.md", "")]);
    for (path, child) in [("a/b", None), ("a", Some("b")), (".", Some("a"))] {
        folder.git(&["-C", path, "init", "-q"]);
        child.map(|child| {
            folder.git(&[
                "-C",
                path,
                "submodule",
                "add",
                "-q",
                folder.outside(&format!("remote-{}.git", format!("{path}{child}").replace('.', ""))).to_str().unwrap(),
                child,
            ])
        });
        folder.git(&["-C", path, "add", "-A"]);
        folder.git(&["-C", path, "commit", "-qm", "Save"]);
        publish(&folder, path);
    }
    folder.write("a/b/n.md", "two");
    check_sync(&folder, &["--commit"], "synced synced synced", "");
    assert_eq!((folder.status().as_str(), &folder.json(&["repos"])["repos"][2]["kind"]), ("", &json!("submodule")));
    folder.git(&[
        "-c",
        "protocol.file.allow=always",
        "clone",
        "-q",
        "--recurse-submodules",
        "../remote-.git",
        "../fresh",
    ]);
    assert_eq!(folder.read("../fresh/a/b/n.md"), "two");
}

#[test]
fn some_repositories_are_synced_only_when_named_or_not_at_all() {
    let folder = Folder::committed(&[(".rootnote/config.toml", "exclude = ['code']"), ("team/t.md", "")]);
    publish(&folder, ".");
    folder.write("code/c.md", "");
    for name in ["code", "team"] {
        folder.nest(name);
    }
    publish(&folder, "code");
    check_sync(&folder, &[], "failed no-upstream [exit 1]", "tracks files inside team");
    check_sync(&folder, &["code"], "current", "");
    let mut agent = Wire::to(folder.command(&["mcp", "--tools", "sync"]));
    agent.handshake("agent");
    assert!(
        agent.call("sync", json!({"paths": ["code"]})).get("refused").is_some()
            && folder.mcp().call("sync", json!({})).get("refused").is_some()
    );
    assert_eq!(agent.call("sync", json!({"paths": ["team"]}))["repos"][0]["state"], "no-upstream");
    folder.write("sub/n.md", "");
    assert!(folder.run(&["--vault", "vault/sub", "sync"]).contains("only when named"));
}

#[test]
fn a_remote_that_is_empty_refusing_gone_or_silent_is_reported() {
    let folder = Folder::with(&[("../home/config.toml", "[sync]\ntimeout_seconds = 2")]);
    let remote = folder.outside("remote.git");
    folder.git(&["init", "-q", "--bare", remote.to_str().unwrap()]);
    folder.git(&["clone", "-q", remote.to_str().unwrap(), "."]);
    check_sync(&folder, &[], "current", "");
    folder.json(&["new", "First"]);
    script(&remote.join("hooks/pre-receive"), "echo not today >&2; exit 1");
    check_sync(&folder, &[], "failed [exit 1]", "not today");
    assert_eq!(folder.json(&["status"])["sync"][0]["ahead"], 1);
    fs::remove_file(remote.join("hooks/pre-receive")).unwrap();

    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    folder.git(&["remote", "set-url", "origin", &format!("git://127.0.0.1:{port}/remote.git")]);
    check_sync(&folder, &[], "failed [exit 1]", "unable to connect");
    let program = format!("{}/git-daemon", folder.git(&["--exec-path"]).trim());
    let options = [
        "--listen=127.0.0.1",
        &format!("--port={port}"),
        "--reuseaddr",
        "--export-all",
        "--enable=receive-pack",
        &format!("--base-path={}", folder.outside("").display()),
    ];
    let mut server = folder.program(program, &options).stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    let synced = sync(&folder, &[]);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!((synced.0.as_str(), clone(&remote).listed()), ("synced", vec!["first.md".into()]));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    folder.git(&["remote", "set-url", "origin", &format!("git://{}/remote.git", silent.local_addr().unwrap())]);
    check_sync(&folder, &[], "failed [exit 1]", "timed out");
}

#[test]
fn a_lost_race_is_retried_and_a_force_push_is_not_undone_unasked() {
    let (ours, theirs, remote) = pair(&[("n.md", "- a\n")]);
    theirs.json(&["append", "n", "theirs"]);
    ours.json(&["append", "n", "ours"]);
    ours.write("../home/config.toml", "[git]\nrun_hooks = true");
    script(&ours.root.join(".git/hooks/pre-push"), &format!("rm \"$0\"; git -C '{}' push -q", theirs.root.display()));
    check_sync(&ours, &[], "synced", "took in 1");
    theirs.git(&["push", "-qf"]);
    for _ in 0..2 {
        check_sync(&ours, &[], "conflict [exit 1]", "force-pushed");
    }
    assert_eq!([ours.read("n.md"), clone(&remote).read("n.md")], ["- a\n- ours\n- theirs\n", "- a\n- theirs\n"]);
    check_sync(&ours, &["--resolve", "both"], "synced", "");
    check_sync(&ours, &[], "current", "");
}

#[test]
fn a_kill_in_mid_sync_loses_nothing() {
    for step in ["locked", "journalled", "staged", "replaced", "applied", "prepared", "branch-moved", "index-installed"]
    {
        let (ours, theirs, _) = pair(&[("a.md", "# A\n# B\n"), ("b.md", "b")]);
        [("a.md", "# A\ntheirs\n# B\n"), ("c.md", "c"), ("pic.png", "p")]
            .iter()
            .for_each(|(path, text)| theirs.write(path, text));
        sync(&theirs, &["--commit"]);
        ours.json(&["append", "b", "ours"]);
        ours.write("a.md", "# A\n# B\ntyping\n");
        assert_eq!(
            ours.command(&["sync"]).env("ROOTNOTE_TEST_FAULTS", format!("crash:{step}")).status().unwrap().code(),
            Some(137)
        );
        check_sync(&ours, &[], "synced", "");
        let state = [ours.read("a.md"), ours.read("pic.png"), ours.status(), ours.git(&["fsck", "--no-dangling"])];
        assert_eq!(state, ["# A\ntheirs\n# B\ntyping\n", "p", " M a.md\n", ""], "{step}");
    }
}

#[test]
fn the_daemon_syncs_and_backs_up_once_the_settings_ask() {
    let (ours, _, remote) = pair(&[("n.md", "")]);
    ours.json(&["backup", ours.outside("by-hand").to_str().unwrap()]);
    let ours = ours.daemon();
    ours.write(
        "../home/config.toml",
        format!(
            "[sync]\ninterval_seconds = 3600\nafter_write_seconds = 0\n[backup]\nto = '{}'",
            ours.outside("copies").display()
        ),
    );
    eventually(|| {
        ours.json(&["status"])["sync"][0]["last_good"].is_string()
            && ours.json(&["status"])["backup"]["to"].as_str().unwrap().ends_with("copies")
            && ours.json(&["status"])["backup"]["last_good"].is_string()
    });
    ours.json(&["append", "n", "soon"]);
    eventually(|| ours.git(&["-C", remote.to_str().unwrap(), "show", "main:n.md"]) == "soon\n");
    fs::remove_dir_all(&remote).unwrap();
    assert_eq!(ours.json(&["append", "n", "later"]).get("committed"), None);
    eventually(|| ours.json(&["status"])["sync"][0]["last_error"].is_string());
    assert_eq!(ours.json(&["status"])["sync"][0]["ahead"], 1);
}

#[test]
fn a_backup_restores_to_the_same_notes_and_keeps_the_newest_thirty() {
    let folder = Folder::committed(&[("a.md", "a"), ("gone.md", "")]);
    folder.write("team/t.md", "t");
    folder.nest("team");
    [("a.md", "edited"), ("new.md", "new"), ("team/t.md", "edited")]
        .iter()
        .for_each(|(path, text)| folder.write(path, text));
    fs::remove_file(folder.root.join("gone.md")).unwrap();
    // It stands in for ssh, and runs the command here.
    script(&folder.outside("bin/ssh"), "[ \"$2\" = backup-host ] && exec sh -c \"$3\"");
    let path = format!("{}:{}", folder.outside("bin").display(), std::env::var("PATH").unwrap());
    let folder = folder.set("PATH", path);
    let (status, copies) = (folder.status(), folder.outside("it's; here"));
    for to in [copies.display().to_string(), format!("backup-host:{}", copies.display())] {
        let name = folder.json(&["backup", &to])["repos"][0]["file"].as_str().unwrap().to_owned();
        (1000..1040).for_each(|year| {
            fs::write(
                copies.join(format!("{}.{year}{}", name.split('.').next().unwrap(), &name[name.len() - 22..])),
                "",
            )
            .unwrap()
        });
        let backup = folder.json(&["backup", &to]);
        let restored = Folder::with(&[]);
        for bundle in backup["repos"].as_array().unwrap() {
            restored.git(&[
                "clone",
                "-q",
                copies.join(bundle["file"].as_str().unwrap()).to_str().unwrap(),
                bundle["path"].as_str().unwrap(),
            ]);
        }
        assert!(restored.files() == folder.files());
        assert_eq!(fs::read_dir(&copies).unwrap().count(), 30 + 2);
        fs::remove_dir_all(&copies).unwrap();
    }
    assert_eq!(folder.status() + &folder.git(&["branch"]), status + "* main\n");
    assert!(folder.run(&["backup", "vault/copies"]).contains("inside the vault"));
}

#[test]
fn a_backup_to_a_hosts_tilde_goes_to_its_home_folder() {
    let folder = Folder::committed(&[("a.md", "a")]);
    script(&folder.outside("bin/ssh"), "cd && exec sh -c \"$3\"");
    let path = format!("{}:{}", folder.outside("bin").display(), std::env::var("PATH").unwrap());
    let folder = folder.set("PATH", path);
    let backup = folder.json(&["backup", "backup-host:~"]);
    assert!(folder.outside(backup["repos"][0]["file"].as_str().unwrap()).is_file());
}

#[test]
fn three_clones_converge_with_every_write_check_and_name() {
    let notes = "# Fixed\nfixed\n# A\n- a\n# B\n- b\n";
    let first = Folder::committed(&[("n.md", notes), ("m.md", notes)]);
    first.write("team/t.md", notes);
    first.nest("team");
    let (remote, team) = (publish(&first, "."), publish(&first, "team"));
    let clones = [0, 1, 2].map(|_| {
        let folder = clone(&remote).daemon();
        folder.git(&["clone", "-q", team.to_str().unwrap(), "team"]);
        folder
    });
    let mut agents: Vec<_> = clones.iter().map(|it| Wire::to(it.command(&["mcp", "--tools", "sync"]))).collect();
    agents.iter_mut().enumerate().for_each(|(number, agent)| drop(agent.handshake(&format!("agent{number}"))));
    let (mut state, mut words, mut changes) = (2027_u64, Vec::new(), Vec::new());
    for step in 0..240 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (at, note, word) = (
            (state >> 20) as usize % 3,
            ["n.md", "m.md", "team/t.md"][(state >> 30) as usize % 3],
            format!("w{step}x"),
        );
        let path = agents[at].call("read_note", json!({"note": note}))["path"].as_str().unwrap().to_owned();
        let (tool, arguments) = match (state >> 40) % 12 {
            0..=2 => ("append", json!({"note": note, "text": word, "section": (["a", "b"][step % 2])})),
            3 => ("set_fields", json!({"note": note, "add_tags": [word]})),
            4 => ("add_section", json!({"note": note, "heading": word, "text": ""})),
            5 => ("create_note", json!({"title": word, "text": ""})),
            6 => ("confirm", json!({"note": note, "sections": ["fixed"], "version": clones[at].version(note)})),
            7 if at == 0 && note == "m.md" => ("rename_note", json!({"note": note, "to": format!("m{step}")})),
            7 | 8 => {
                clones[at].write(&path, clones[at].read(&path).replace("- a\n", &format!("- a\n- {word}\n")));
                words.push(word);
                continue;
            }
            _ => {
                let synced = agents[at].call("sync", json!({"commit": step % 2 == 0}));
                assert!(
                    synced["repos"].as_array().unwrap().iter().all(|it| it.get("needs_user").is_none()),
                    "step {step}: {synced}"
                );
                continue;
            }
        };
        words.extend(arguments.to_string().contains(&word).then_some(word));
        let written = agents[at].call(tool, arguments);
        changes.push((
            written.get("change").unwrap_or_else(|| panic!("step {step}: {written}")).clone(),
            format!("agent{at}"),
        ));
    }
    clones.iter().chain(&clones).for_each(|it| drop(it.json(&["sync", "--commit"])));
    let all = String::from_utf8(clones[0].files().into_values().flatten().collect()).unwrap();
    for word in &words {
        assert_eq!(all.matches(word).count(), 1, "{word}");
    }
    for folder in &clones {
        assert!(folder.files() == clones[0].files());
        let history = folder.run(&["history", "-n", "1000"]);
        assert!(
            changes.iter().all(|(id, actor)| history
                .lines()
                .any(|it| it.starts_with(id.as_str().unwrap()) && it.contains(actor)))
        );
        for note in ["n.md", "m.md", "team/t.md"] {
            assert_eq!(folder.json(&["read", note])["outline"][0]["checked"], "agent", "{note}");
        }
    }
}
