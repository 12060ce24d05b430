//! A vault and a home of its own for each test, in a sealed environment.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_rootnote");

/// The real model, fetched by rootnote itself the first time any test runs.
pub static MODELS: LazyLock<PathBuf> = LazyLock::new(|| {
    let models = Path::new(env!("CARGO_TARGET_TMPDIR")).join("models");
    let (vault, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut fetch = Command::new(BINARY);
    fetch.args(["index", "--require-embeddings", "--vault"]).arg(vault.path());
    let output = fetch
        .env("ROOTNOTE_HOME", home.path())
        .env("ROOTNOTE_MODEL_DIR", &models)
        .env("ROOTNOTE_DAEMON", "off")
        .output()
        .unwrap();
    assert!(output.status.success(), "the tests need the model: {}", String::from_utf8_lossy(&output.stderr));
    models
});

pub struct Folder {
    scratch: tempfile::TempDir,
    pub root: PathBuf,
    pub variables: BTreeMap<&'static str, String>,
}

impl Folder {
    /// No daemon and no model, unless a test asks for them.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let top = dunce::canonicalize(scratch.path()).unwrap();
        let text = |path: PathBuf| path.to_str().unwrap().to_owned();
        let variables = BTreeMap::from([
            ("HOME", text(top.clone())),
            ("ROOTNOTE_HOME", text(top.join("home"))),
            ("ROOTNOTE_VAULT", text(top.join("vault"))),
            ("ROOTNOTE_DAEMON", "off".into()),
            ("ROOTNOTE_OFFLINE", "1".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("TZ", "UTC".into()),
        ]);
        fs::write(
            top.join(".gitconfig"),
            "[user]\nname = Owner\nemail = owner@example.org\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let folder = Self { scratch, root: top.join("vault"), variables };
        fs::create_dir(&folder.root).unwrap();
        files.iter().for_each(|(path, text)| folder.write(path, text));
        folder
    }

    /// A repository with these files committed.
    pub fn committed(files: &[(&str, &str)]) -> Self {
        let folder = Self::with(files);
        folder.commit_all();
        folder
    }

    /// A copy of `examples/vault`.
    pub fn example() -> Self {
        Self::copy_of("examples/vault")
    }

    /// A committed copy of `examples/lab`.
    pub fn lab() -> Self {
        let folder = Self::copy_of("examples/lab");
        folder.commit_all();
        folder
    }

    fn copy_of(example: &str) -> Self {
        let folder = Self::with(&[]);
        contents(&Path::new(env!("CARGO_MANIFEST_DIR")).join(example))
            .iter()
            .for_each(|(path, bytes)| folder.write(path, bytes));
        folder
    }

    /// The rows of a query, each as its cells with spaces between.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        cells(&self.json(&["sql", query]))
    }

    pub fn set(mut self, name: &'static str, value: impl AsRef<Path>) -> Self {
        self.variables.insert(name, value.as_ref().to_str().unwrap().to_owned());
        self
    }

    pub fn model(self) -> Self {
        self.set("ROOTNOTE_MODEL_DIR", &*MODELS)
    }

    pub fn daemon(self) -> Self {
        self.set("ROOTNOTE_DAEMON", "")
    }

    /// A path beside the vault.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.root.parent().unwrap().join(path)
    }

    /// The one folder in `home/<parent>`, which is this vault's.
    pub fn own_folder(&self, parent: &str) -> PathBuf {
        fs::read_dir(self.outside("home").join(parent)).unwrap().next().unwrap().unwrap().path()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        let kept = ["PATH", "SystemRoot", "ORT_DYLIB_PATH"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command
            .env_clear()
            .envs(kept)
            .envs(&self.variables)
            .current_dir(self.scratch.path())
            .args(arguments)
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(BINARY, arguments)
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.program("git", arguments).current_dir(&self.root).output().unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn commit_all(&self) {
        self.git(&["init", "-q"]);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "Save", "--allow-empty"]);
    }

    /// A nested repository with its files committed, which the vault's ignores.
    pub fn nest(&self, name: &str) {
        self.write(".git/info/exclude", format!("/{name}/\n"));
        for arguments in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "Save"]] {
            self.git(&[&["-C", name], arguments].concat());
        }
    }

    pub fn status(&self) -> String {
        self.git(&["status", "--porcelain"])
    }

    /// The notes and attachments with their bytes.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        contents(&self.root).into_iter().filter(|it| !it.0.contains(".git/")).collect()
    }

    pub fn version(&self, note: &str) -> Value {
        self.call("read_note", json!({"note": note}))["version"].clone()
    }

    /// What the user would see: stdout, stderr and the exit code.
    pub fn run(&self, arguments: &[&str]) -> String {
        self.transcript(&self.command(arguments).output().unwrap())
    }

    pub fn transcript(&self, output: &Output) -> String {
        let mut seen = String::from_utf8_lossy(&output.stdout).into_owned();
        if !output.stderr.is_empty() {
            seen += &format!("[stderr]\n{}", String::from_utf8_lossy(&output.stderr));
        }
        if !output.status.success() {
            seen += &format!("[exit {}]\n", output.status.code().unwrap_or(-1));
        }
        seen.replace(self.root.parent().unwrap().to_str().unwrap(), "$TOP")
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let output = self.command(arguments).arg("--json").output().unwrap();
        assert!(output.status.success(), "{}", self.transcript(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.json(&["call", tool, &arguments.to_string()])
    }

    /// The cause and the next step of a call that must be refused.
    #[track_caller]
    pub fn refusal(&self, tool: &str, arguments: Value) -> String {
        let output = self.command(&["call", tool, &arguments.to_string()]).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", self.transcript(&output));
        let refusal: Value = serde_json::from_slice(&output.stdout).unwrap();
        format!("{} | {}", refusal["refused"].as_str().unwrap(), refusal["next"].as_str().unwrap())
    }

    /// The notes that a keyword search finds, best first.
    #[track_caller]
    pub fn find(&self, query: &str) -> Vec<String> {
        paths(&self.call("recall", json!({"query": query, "mode": "keyword", "by": "note"}))["hits"])
    }

    /// A vault in the layout for agents, with these files in its first commit.
    pub fn for_agents(files: &[(&str, &str)]) -> Self {
        let folder = Self::with(files).set("ROOTNOTE_MIND", "desk");
        folder.json(&["init", "--layout", "agents"]);
        folder
    }

    /// An empty vault, with these files in the checkout `app` beside it.
    pub fn with_code(files: &[(&str, &str)]) -> Self {
        let folder = Self::committed(&[]);
        files.iter().for_each(|(path, text)| folder.write(&format!("../app/{path}"), text));
        folder.json(&["code", "add", "app"]);
        folder
    }

    /// What a hook prints. It must exit 0, and write nothing to stderr.
    #[track_caller]
    pub fn hook_output(&self, arguments: &[&str], payload: &str) -> String {
        let mut command = self.command(&[&["hook"], arguments].concat());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(payload.as_bytes());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{}", self.transcript(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What an agent would be given at the start, or for a prompt.
    #[track_caller]
    pub fn context(&self, prompt: &[&str]) -> String {
        self.json(&[&["context"], prompt].concat())["text"].as_str().unwrap().to_owned()
    }

    /// Creates a note as an agent.
    #[track_caller]
    pub fn create(&self, title: &str, text: &str, fields: Value) -> Value {
        self.call("create_note", json!({"title": title, "text": text, "fields": fields}))
    }

    #[track_caller]
    pub fn listed(&self) -> Vec<String> {
        paths(&self.call("list_notes", json!({}))["notes"])
    }

    /// An MCP server, after its handshake.
    pub fn mcp(&self) -> Wire {
        let mut wire = Wire::to(self.command(&["mcp"]));
        wire.handshake("test-agent");
        wire
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.variables["ROOTNOTE_DAEMON"] != "off" {
            let _ = self.command(&["daemon", "stop"]).output();
        }
    }
}

/// MCP by hand, for what a client library would hide or never send.
pub struct Wire {
    pub child: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Wire {
    pub fn to(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, last_id: 0 }
    }

    pub fn handshake(&mut self, name: &str) -> Value {
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": name, "version": "1.0"}});
        let reply = self.request("initialize", hello);
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string());
        reply["result"].clone()
    }

    pub fn send(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// The next message, which must be a notification.
    pub fn notice(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Fails on any line that is not JSON-RPC.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        loop {
            let mut line = String::new();
            self.output.read_line(&mut line).unwrap();
            let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line:?}"));
            assert_eq!(message["jsonrpc"], "2.0");
            if message["id"] == self.last_id {
                return message;
            }
        }
    }

    /// A tool's result, or its refusal.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let result: Value = serde_json::from_str(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(reply["result"]["isError"] == true, result.get("refused").is_some());
        result
    }

    #[track_caller]
    pub fn find(&mut self, query: &str) -> Vec<String> {
        paths(&self.call("recall", json!({"query": query, "mode": "keyword", "by": "note"}))["hits"])
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn paths(list: &Value) -> Vec<String> {
    list.as_array().expect("a list").iter().map(|it| it["path"].as_str().unwrap().to_owned()).collect()
}

/// Every file below `root` with its bytes.
pub fn contents(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(root).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
    files.map(|it| (it.relative_path().to_str().unwrap().replace('\\', "/"), fs::read(it.path()).unwrap())).collect()
}

/// Waits for something that happens in the background. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Enough distinct notes that embedding them is a large backlog.
pub fn fill(folder: &Folder, notes: usize) {
    for number in 0..notes {
        let sections: String = (0..10)
            .map(|part| format!("## Part {part}\nLedger {number} lists the crates that came in on day {part}.\n"))
            .collect();
        folder.write(&format!("ledgers/{number}.md"), sections);
    }
}

#[track_caller]
pub fn cells(result: &Value) -> Vec<String> {
    let cell = |it: &Value| it.as_str().map_or(it.to_string(), Into::into);
    let row = |it: &Value| it.as_object().unwrap().values().map(cell).collect::<Vec<_>>().join(" ");
    result["rows"].as_array().unwrap_or_else(|| panic!("{result}")).iter().map(row).collect()
}
