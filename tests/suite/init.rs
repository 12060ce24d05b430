use crate::harness::Folder;

#[test]
fn a_new_repository_holds_the_notes_and_no_dot_file_or_nested_repository() {
    let folder = Folder::with(&[
        ("a.md", "a"),
        ("pic.png", "p"),
        (".env", "KEY=1"),
        (".obsidian/workspace.json", "{}"),
        (".gitignore", "*.tmp"),
        ("x.tmp", ""),
        ("team/b.md", "b"),
    ]);
    folder.git(&["init", "-q", "team"]);
    std::fs::write(folder.outside(".gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    insta::assert_snapshot!(folder.run(&["init"]), @r#"
    $TOP/vault is now a Git repository and a vault.
    Its first commit holds 1 note, 1 other file, .gitignore and .rootnote/config.toml.
    It is the default vault. Try: rootnote search "a question", then: rootnote setup
    "#);
    assert_eq!(folder.git(&["ls-files"]), ".gitignore\n.rootnote/config.toml\na.md\npic.png\n");
    assert_eq!(folder.git(&["status", "--porcelain"]), "?? .env\n");
    assert!(folder.read(".gitignore").starts_with("*.tmp\n.obsidian/"));
    assert!(folder.run(&["init"]).contains("It needed no change."));
    assert_eq!(folder.git(&["rev-list", "--count", "HEAD"]), "1\n");
}

#[test]
fn an_existing_repository_gets_only_the_missing_files_and_keeps_what_is_staged() {
    let folder = Folder::with(&[("a.md", "a"), (".gitignore", "mine")]);
    folder.commit_all();
    folder.write("a.md", "staged");
    folder.git(&["add", "a.md"]);
    folder.write("b.md", "new");
    assert!(folder.run(&["init"]).contains("Committed .rootnote/config.toml, and nothing else."));
    assert_eq!(folder.git(&["show", "--name-only", "--format="]), ".rootnote/config.toml\n");
    assert_eq!(
        (folder.git(&["status", "--porcelain"]).as_str(), folder.read(".gitignore").as_str()),
        ("M  a.md\n?? b.md\n", "mine")
    );
}

#[test]
fn the_first_vault_stays_the_default_and_the_settings_keep_their_comments() {
    let folder = Folder::with(&[("../home/config.toml", "# mine\n[daemon]\nidle_seconds = 5\n")]);
    folder.run(&["init"]);
    assert!(folder.run(&["init", "second"]).contains("The default vault stays $TOP/vault."));
    assert!(folder.read("../home/config.toml").contains("# mine\n[daemon]\nidle_seconds = 5\n"));
}

#[test]
fn both_settings_files_keep_their_line_ends_and_bom() {
    let (files, saved) = (["../home/config.toml", ".rootnote/config.toml"], "\u{feff}# mine\r\nformat = 1\r\n");
    let folder = Folder::with(&files.map(|it| (it, saved)));
    folder.json(&["init", "--layout", "agents"]);
    for text in files.map(|it| folder.read(it)) {
        let added = text.strip_prefix(saved).unwrap_or_else(|| panic!("{text:?}"));
        assert!(added.ends_with("\r\n") && !added.replace("\r\n", "").contains('\n'), "{text:?}");
    }
}

#[test]
fn no_credential_is_committed_unasked_in_a_note_or_an_attachment() {
    let (token, key) =
        (format!("ghp_{}", "a1".repeat(18)), format!("-----BEGIN {} KEY-----\nQUJD\n", "OPENSSH PRIVATE"));
    let folder = Folder::with(&[("a.md", "a"), ("tokens.md", &token), ("keys/id_ed25519", &key)]);
    let said = folder.run(&["init"]);
    assert!(said.contains("1 note, 0 other files") && said.contains("keys/id_ed25519, tokens.md"), "{said}");
    assert_eq!(folder.git(&["ls-files"]), ".gitignore\n.rootnote/config.toml\na.md\n");
    folder.write("tokens.md", "in the password manager");
    assert!(folder.run(&["commit"]).contains("keys/id_ed25519 holds what looks like a private key"));
    folder.json(&["commit", "--allow-credentials"]);
    assert_eq!(folder.status(), "");
}
