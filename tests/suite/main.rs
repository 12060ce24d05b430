//! Tests of the binary as users run it, with real Git, the real model and a real MCP client.

#![allow(clippy::unwrap_used)]

mod apps;
#[cfg(unix)]
mod chat;
mod clones;
#[cfg(unix)]
mod code;
mod daemon;
#[cfg(unix)]
mod durability;
mod export;
mod extensions;
mod files;
#[cfg(unix)]
mod formats;
mod freshness;
mod harness;
mod history;
mod hooks;
mod init;
mod judging;
mod layers;
mod limits;
mod links;
mod mcp;
mod memory;
mod model;
mod oauth;
mod other_models;
mod ranking;
mod reading;
mod records;
mod relations;
mod renaming;
#[cfg(unix)]
mod repositories;
mod resources;
mod rings;
mod saved_files;
mod scripted;
mod search;
mod serve;
#[cfg(unix)]
mod setup;
mod site;
mod sql;
mod symlinks;
#[cfg(unix)]
mod sync;
mod terminal;
mod trust;
mod undo;
mod upkeep;
mod workspaces;
mod writing;

#[test]
fn every_test_file_is_a_module() {
    let listed = include_str!("main.rs");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        assert!(name == "main" || listed.contains(&format!("mod {name};")), "{name}.rs is not listed in main.rs");
    }
}
