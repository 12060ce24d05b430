//! The shared engine, and what happens to it under faults.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::harness::{BINARY, Folder, Wire, contents, eventually, paths};

pub fn pid(folder: &Folder) -> Option<u64> {
    folder.json(&["daemon", "status"])["pid"].as_u64()
}

fn signal(name: &str, pid: u64) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success());
}

/// File permissions do not bind root unless it gives up its capabilities.
pub fn without_privileges(folder: &Folder, arguments: &[&str]) -> Command {
    if fs::metadata(&folder.root).unwrap().uid() != 0 {
        return folder.command(arguments);
    }
    folder.program("setpriv", &[&["--bounding-set=-all", "--inh-caps=-all", BINARY], arguments].concat())
}

fn log(folder: &Folder) -> String {
    String::from_utf8(contents(&folder.own_folder("state").join("logs")).into_values().flatten().collect()).unwrap()
}

#[test]
fn twenty_clients_at_once_start_one_daemon() {
    let folder = Folder::example().daemon().model();
    assert_eq!(folder.json(&["daemon", "status"]), json!({"running": false}));
    let start = |_| folder.command(&["search", "heavy bread", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    for client in (0..20).map(start).collect::<Vec<_>>() {
        let recalled: Value = serde_json::from_slice(&client.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!((&recalled["hits"][0]["path"], recalled.get("degraded")), (&json!("home/Sourdough.md"), None));
    }
    assert_eq!(
        (log(&folder).matches("started").count(), &folder.json(&["daemon", "status"])["requests"]),
        (1, &json!(20))
    );
    let state = folder.own_folder("state");
    assert_eq!(
        [state.clone(), state.join("socket")].map(|it| fs::metadata(it).unwrap().mode() & 0o777),
        [0o700, 0o600]
    );
    assert!(folder.run(&["daemon", "run"]).contains("already running"));

    assert_eq!(folder.json(&["daemon", "stop"]), json!({"stopped": true}));
    assert!(fs::File::open(state.join("lock")).unwrap().try_lock().is_ok() && !state.join("socket").exists());
    assert_eq!(folder.json(&["daemon", "stop"]), json!({"stopped": false}));
}

#[test]
fn twenty_clients_without_a_daemon_take_turns() {
    let folder = Folder::example();
    let start = |_| folder.command(&["list", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    for client in (0..20).map(start).collect::<Vec<_>>() {
        assert_eq!(serde_json::from_slice::<Value>(&client.wait_with_output().unwrap().stdout).unwrap()["total"], 14);
    }
    assert_eq!(pid(&folder), None);
    let mut agent = folder.mcp();
    agent.find("bread");
    assert_eq!((folder.listed().len(), pid(&folder)), (14, Some(agent.child.id().into())));
    folder.json(&["daemon", "stop"]);
    assert_eq!(agent.find("starter"), ["home/Sourdough.md"]);
}

#[test]
fn a_client_outlasts_killed_and_stopped_daemons() {
    let folder = Folder::with(&[]).daemon();
    let mut agent = folder.mcp();
    for round in 0..6 {
        folder.write("a.md", format!("word{round}"));
        assert_eq!(agent.find(&format!("word{round}")), ["a.md"]);
        if round % 2 == 0 { signal("KILL", pid(&folder).unwrap()) } else { drop(folder.json(&["daemon", "stop"])) }
    }
}

#[test]
fn a_stuck_daemon_is_an_error_that_names_it() {
    let folder = Folder::with(&[]).daemon();
    folder.listed();
    let pid = pid(&folder).unwrap();
    signal("STOP", pid);
    let refusal = folder.refusal("stats", json!({}));
    signal("CONT", pid);
    assert!(refusal.contains(&format!("End process {pid}")), "{refusal}");
}

#[test]
fn it_exits_when_idle() {
    let folder = Folder::with(&[("../home/config.toml", "[daemon]\nidle_seconds = 1")]).daemon();
    folder.listed();
    eventually(|| log(&folder).contains("stopped"));
    assert_eq!(pid(&folder), None);
}

#[test]
fn a_newer_client_replaces_an_older_daemon_and_never_the_reverse() {
    let folder = Folder::with(&[("a.md", "")]).daemon();
    assert!(folder.program("cp", &[BINARY, "newer"]).status().unwrap().success());
    fs::File::open(folder.outside("newer")).unwrap().set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    folder.listed();
    let older = pid(&folder);
    assert_eq!(folder.transcript(&folder.program(folder.outside("newer"), &["list"]).output().unwrap()), "a.md  a\n");
    let newer = pid(&folder);
    assert!(newer.is_some() && newer != older);
    assert_eq!((folder.listed(), pid(&folder)), (vec!["a.md".into()], newer));
}

#[test]
fn a_corrupt_or_deleted_cache_is_built_again_with_the_daemon_running_or_not() {
    let folder = Folder::example().daemon().model();
    folder.write(".rootnote/config.toml", "[search]\nheat_weight = 0\n");
    let answer = || folder.json(&["search", "restore the database"]);
    let expected = answer();
    let damage = |change: fn(&mut Vec<u8>), ending: &str| {
        let cache = folder.own_folder("cache/vaults");
        for (path, mut bytes) in contents(&cache).into_iter().filter(|it| it.0.ends_with(ending)) {
            change(&mut bytes);
            fs::write(cache.join(path), bytes).unwrap();
        }
    };
    let faults: [&dyn Fn(); 7] = [
        &|| fs::remove_dir_all(folder.outside("home/cache")).unwrap(),
        &|| fs::remove_dir_all(folder.outside("home")).unwrap(),
        &|| damage(|bytes| *bytes = b"garbage".to_vec(), ""),
        &|| damage(|bytes| bytes.truncate(bytes.len() / 2), ""),
        &|| damage(|bytes| bytes.iter_mut().skip(8192).for_each(|byte| *byte = 0xa5), "data.mdb"),
        &|| damage(|bytes| bytes.iter_mut().skip(9000).step_by(97).for_each(|byte| *byte ^= 0x55), "data.mdb"),
        &|| {
            // Of a running daemon's files, these are checked once they are sealed, and twice a second at most.
            folder.json(&["index"]);
            std::thread::sleep(Duration::from_millis(600));
            damage(|bytes| bytes.fill(0), ".idx");
        },
    ];
    for (number, fault) in faults.iter().enumerate() {
        for is_running in [true, false] {
            if !is_running {
                folder.json(&["daemon", "stop"]);
            }
            let running = pid(&folder);
            fault();
            let orphan = running.filter(|_| !folder.outside("home").exists());
            assert_eq!(answer(), expected, "fault {number}, running: {is_running}");
            // Without its socket it cannot be asked to stop, and would outlast the test.
            orphan.inspect(|pid| signal("KILL", *pid));
        }
    }
}

#[test]
fn a_moved_vault_is_an_error_and_its_replacement_is_indexed() {
    let folder = Folder::with(&[("a.md", "moss")]).daemon();
    let mut agent = folder.mcp();
    assert_eq!(agent.find("moss"), ["a.md"]);
    fs::rename(&folder.root, folder.outside("moved")).unwrap();
    assert!(agent.call("stats", json!({}))["refused"].as_str().unwrap().ends_with("does not exist"));
    folder.write("b.md", "moss");
    assert_eq!(agent.find("moss"), ["b.md"]);
}

#[test]
fn a_panic_in_one_request_does_not_end_the_daemon() {
    let folder = Folder::with(&[("a.md", "moss")]).daemon().set("ROOTNOTE_TEST_FAULTS", "links");
    folder.listed();
    let before = pid(&folder);
    assert!(folder.refusal("links", json!({"note": "a"})).contains("internal fault"));
    assert_eq!((folder.find("moss"), pid(&folder)), (vec!["a.md".into()], before));
}

#[test]
fn a_sandboxed_caller_reads_the_stored_index_and_says_how_old_it_is() {
    let folder = Folder::example().daemon().model();
    folder.json(&["index"]);
    let set_modes = |state: u32, cache: &str| {
        fs::set_permissions(folder.outside("home/state"), PermissionsExt::from_mode(state)).unwrap();
        assert!(folder.program("chmod", &["-R", cache, "home/cache"]).status().unwrap().success());
    };
    folder.json(&["daemon", "stop"]);
    set_modes(0o000, "a-w");
    let outputs = [&["search", "heavy bread", "--json"][..], &["index"]]
        .map(|it| without_privileges(&folder, it).output().unwrap());
    set_modes(0o700, "u+w");
    let recalled: Value = serde_json::from_slice(&outputs[0].stdout).unwrap();
    assert_eq!(paths(&recalled["hits"])[0], "home/Sourdough.md");
    assert!(recalled["degraded"].as_str().unwrap().contains(" s ago"));
    assert!(folder.transcript(&outputs[1]).contains("outside the sandbox"));
}

#[test]
fn a_home_too_deep_for_a_socket_path_still_gets_a_daemon() {
    let folder = Folder::with(&[("a.md", "")]).daemon();
    let home = folder.outside(&"deep/".repeat(30));
    let folder = folder.set("ROOTNOTE_HOME", home);
    assert!(folder.listed() == ["a.md"] && pid(&folder).is_some());
}

#[test]
fn the_log_names_each_caller_and_holds_no_query_or_text() {
    let folder = Folder::with(&[("a.md", "quokka")]).daemon().set("ROOTNOTE_LOG_FORMAT", "json");
    assert!(folder.command(&["search", "quokka"]).env("ROOTNOTE_ACTOR", "first").output().unwrap().status.success());
    let mut agent = Wire::to(folder.command(&["mcp"]));
    agent.handshake("second");
    agent.call("read_note", json!({"note": "a#quokka"}));
    let log = log(&folder);
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of = |operation: &str| {
        events
            .iter()
            .find(|it| it["operation"] == operation)
            .map(|it| format!("{} {}", it["event"], it["actor"]))
            .unwrap()
    };
    assert_eq!([of("recall"), of("read_note")], ["\"retrieval\" \"first\"", "\"refusal\" \"second\""]);
    assert!(!log.contains("quokka"));
}
