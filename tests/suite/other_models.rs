//! Other models: packs, qualifying, switching, endpoints and reranking.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{Folder, MODELS, contents, eventually, fill, paths};

const DEFAULT: &str = "all-MiniLM-L6-v2";

/// A folder with the default model's files, under a pack with these keys.
fn pack(folder: &Folder, name: &str, keys: &str) -> String {
    let (place, source) = (folder.outside(name), MODELS.join("Xenova/all-MiniLM-L6-v2"));
    std::fs::create_dir_all(&place).unwrap();
    std::fs::copy(source.join("onnx/model_quantized.onnx"), place.join("model.onnx")).unwrap();
    std::fs::copy(source.join("tokenizer.json"), place.join("tokenizer.json")).unwrap();
    let files = "graph.path = 'model.onnx'\r\ntokenizer.path = 'tokenizer.json'";
    std::fs::write(place.join("pack.toml"), format!("\u{feff}name = '{name}'\r\nwindow = 64\r\n{files}\r\n{keys}"))
        .unwrap();
    place.to_str().unwrap().to_owned()
}

const NARROW: &str = "pooling = 'mean'\nwidth = 200\ntrained_widths = [384, 200]\nquery_prefix = 'q: '";

fn vector_folders(folder: &Folder) -> usize {
    let cache = std::fs::read_dir(folder.own_folder("cache/vaults")).unwrap();
    cache.filter(|it| it.as_ref().unwrap().file_name().to_str().unwrap().starts_with("vectors-")).count()
}

fn chosen(folder: &Folder) -> Vec<String> {
    let models = folder.json(&["model", "list"])["models"].as_array().unwrap().clone();
    models.iter().filter(|it| it["chosen"] == true).map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn an_unknown_model_is_an_error_wherever_it_is_named() {
    let folder = Folder::with(&[("a.md", "moss")]).model();
    for command in ["use", "qualify"] {
        let said = folder.run(&["model", command, "no-such"]);
        assert!(
            said.contains("\"no-such\" is unknown") && said.contains("nomic-embed") && said.ends_with("[exit 1]\n")
        );
    }
    assert_eq!(chosen(&folder), [DEFAULT]);
    assert!(folder.run(&["model", "use", DEFAULT, "--width", "128"]).contains("not trained for a width of 128"));
    folder.write("../home/config.toml", "model = 'no-such'");
    assert!(folder.run(&["embed"]).ends_with("[exit 1]\n") && folder.run(&["doctor"]).ends_with("[exit 1]\n"));
    assert!(folder.json(&["search", "moss"])["degraded"].as_str().unwrap().contains("\"no-such\" is unknown"));
}

#[test]
fn the_default_model_gives_the_vectors_of_its_original() {
    let checks = Folder::with(&[]).model().json(&["model", "qualify"])["checks"].to_string();
    assert!(checks.contains("gives its reference vectors") && checks.contains("pinned hashes"), "{checks}");
}

#[test]
fn a_pack_that_does_not_fit_its_model_is_refused_and_nothing_is_chosen() {
    let folder = Folder::with(&[]).model();
    let preset = std::fs::read_to_string("src/embed/presets/all-MiniLM-L6-v2.toml").unwrap();
    let references = &preset[preset.find("[[references]]").unwrap()..];
    let drowned = "the same words before each passage, ".repeat(12);
    for (keys, cause) in [
        (format!("pooling = 'first'\nwidth = 384\n{references}"), "does not give its reference vectors"),
        (
            format!("pooling = 'mean'\nwidth = 2\ntrained_widths = [2]\npassage_prefix = '{drowned}'"),
            "questions in English",
        ),
        ("pooling = 'mean'\nwidth = 384\nmultilingual = true".into(), "questions in other languages"),
        ("pooling = 'mean'\nwidth = 200".into(), "gives 384 values"),
        ("pooling = 'score'\nwidth = 1".into(), "no single score"),
        ("width = 384".into(), "has no `pooling`"),
        ("pooling = 'mean'\nwidth = 384\ngraph.sha256 = '00'".into(), "pinned SHA-256"),
        ("pooling = 'mean'\nwidth = 384\nweights = [{ path = '../x' }]".into(), "outside its folder"),
        ("width = 384\nendpoint = { url = 'http://localhost:1', allow_remote = true }".into(), "names an endpoint"),
    ] {
        let said = folder.run(&["model", "use", &pack(&folder, "mine", &keys)]);
        assert!(said.contains(cause) && said.ends_with("[exit 1]\n"), "{cause}: {said}");
    }
    assert_eq!(chosen(&folder), [DEFAULT]);
}

#[test]
fn a_model_whose_file_has_changed_makes_no_vector() {
    let folder = Folder::with(&[("a.md", "moss")]).model();
    let place = pack(&folder, "mine", NARROW);
    folder.json(&["model", "use", &place]);
    let tokenizer = Path::new(&place).join("tokenizer.json");
    std::fs::write(&tokenizer, std::fs::read_to_string(&tokenizer).unwrap().replacen("moss", "m0ss", 1)).unwrap();
    assert!(folder.json(&["search", "moss"])["degraded"].as_str().unwrap().contains("pinned SHA-256"));
    assert_eq!(folder.json(&["status"])["embedded"], 0);
}

#[test]
fn the_old_vectors_answer_until_a_switch_is_whole_and_it_resumes() {
    let folder = Folder::example().model();
    fill(&folder, 400);
    let passages = folder.json(&["index"])["passages"].as_u64().unwrap();
    let ask = || folder.json(&["search", "why is my bread heavy?", "--mode", "semantic"]);
    let before = ask();
    folder.json(&["model", "use", &pack(&folder, "narrow", NARROW)]);
    assert_eq!((ask(), &folder.json(&["status"])["next_model"]), (before.clone(), &json!({"name": "narrow"})));

    let mut switching = folder.command(&["embed", "--reembed"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let switched = || folder.json(&["status"])["next_model"]["embedded"].as_u64();
    eventually(|| folder.json(&["daemon", "status"])["progress"]["stage"] == "Embedding" && switched() > Some(0));
    assert_eq!(ask(), before);
    switching.kill().unwrap();
    switching.wait().unwrap();
    let kept = switched().unwrap();
    assert!((1..passages).contains(&kept) && ask() == before && vector_folders(&folder) == 2);

    let resumed = folder.json(&["embed", "--reembed"]);
    assert_eq!((&resumed["model"], resumed["embedded"].as_u64()), (&json!("narrow"), Some(passages)));
    let after = ask();
    assert!(after != before && after["hits"][0]["path"] == "home/Sourdough.md" && vector_folders(&folder) == 1);

    // Built in two goes beside another model, they are the vectors that one go makes, and none was made twice.
    std::fs::remove_dir_all(folder.outside("home/cache")).unwrap();
    assert!(folder.json(&["index"])["tokens"].as_u64() > resumed["tokens"].as_u64());
    assert_eq!(ask(), after);
}

#[test]
fn a_running_daemon_follows_a_switch_there_and_back() {
    let folder = Folder::example().model().daemon();
    let mut agent = folder.mcp();
    let mut ask = || agent.call("recall", json!({"query": "holiday in Japan"}));
    let before = ask();
    for (name, is_same) in [(pack(&folder, "narrow", NARROW), false), (DEFAULT.into(), true)] {
        folder.json(&["model", "use", &name]);
        folder.json(&["embed", "--reembed"]);
        let after = ask();
        assert_eq!((after == before, &after["hits"][0]["path"]), (is_same, &json!("home/Kyoto trip.md")));
    }
}

/// An embeddings server on loopback. It stands in for a model with one dimension for each subject that it knows.
struct Server {
    url: String,
    /// The status that it answers with.
    status: Arc<AtomicUsize>,
    /// Turns it into another model.
    rotation: Arc<AtomicUsize>,
    requests: Arc<Mutex<Vec<String>>>,
}

const SUBJECTS: [&str; 12] = [
    "data",
    "bread loaf",
    "japan kyoto",
    "car engine wagen",
    "asleep insomnia",
    "bill invoice",
    "puppy dog",
    "plant fern",
    "musical piano",
    "football goal",
    "going forecast",
    "login password",
];

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (status, rotation) = (Arc::new(AtomicUsize::new(200)), Arc::new(AtomicUsize::new(0)));
        let server = Self { url, status: status.clone(), rotation: rotation.clone(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
                let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
                let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
                let body: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
                requests.lock().push(format!("{head}\n{body}"));
                let item = |(index, text): (usize, &Value)| {
                    let text = text.to_string().to_lowercase();
                    let has = |subject: &str| if subject.split(' ').any(|it| text.contains(it)) { 1.0 } else { 0.01 };
                    let mut embedding = SUBJECTS.map(has);
                    embedding.rotate_left(rotation.load(Ordering::Relaxed));
                    json!({"index": index, "embedding": embedding})
                };
                let mut data: Vec<_> = body["input"].as_array().into_iter().flatten().enumerate().map(item).collect();
                data.reverse();
                let status =
                    if body.to_string().contains("indigestible") { 400 } else { status.load(Ordering::Relaxed) };
                let reply = if status == 200 { json!({"data": data}) } else { json!({"error": head}) };
                let _ =
                    write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\nLocation: /elsewhere\r\n\r\n{reply}");
            }
        });
        server
    }
}

#[test]
fn an_endpoint_embeds_in_batches_and_its_key_is_stored_nowhere() {
    let (server, folder) = (Server::start(), Folder::example());
    fill(&folder, 20);
    folder.write("odd.md", "indigestible");
    folder.write("../key", "sk-quokka\r\n");
    let key = folder.outside("key");
    let flags = ["--key-file", key.to_str().unwrap(), "--query-prefix", "ask: "];
    folder.json(&[&["model", "use", "toy:latest", "--endpoint", &server.url][..], &flags].concat());
    server.requests.lock().clear();
    let indexed = folder.json(&["index"]);
    assert_eq!(indexed["embedded"].as_u64(), indexed["passages"].as_u64().map(|it| it - 1));
    assert!(server.requests.lock().len() < 60);
    assert_eq!(folder.json(&["search", "Japan", "--mode", "semantic"])["hits"][0]["path"], "home/Kyoto trip.md");
    let last = server.requests.lock().last().unwrap().clone();
    assert!(
        last.starts_with("post /v1/embeddings") && last.contains("bearer sk-quokka") && last.contains("ask: Japan")
    );

    server.status.store(401, Ordering::Relaxed);
    let said = folder.run(&["search", "Kyoto"]);
    assert!(said.starts_with("home/Kyoto trip.md") && said.contains("401") && !said.contains("sk-quokka"), "{said}");
    assert!(contents(&folder.outside("home")).values().all(|it| memchr::memmem::find(it, b"sk-quokka").is_none()));
}

#[test]
fn a_short_key_that_the_server_quotes_is_hidden_too() {
    let (server, folder) = (Server::start(), Folder::with(&[("../key", "qk7\n")]));
    server.status.store(401, Ordering::Relaxed);
    let key = folder.outside("key");
    let said = folder.run(&["model", "use", "toy", "--endpoint", &server.url, "--key-file", key.to_str().unwrap()]);
    assert!(said.contains("bearer …") && !said.contains("qk7"), "{said}");
}

#[test]
fn an_endpoints_outage_costs_no_passage_and_its_changed_model_is_noticed() {
    let (server, folder) = (Server::start(), Folder::with(&[("a.md", "A dense loaf")]));
    let choose = || folder.json(&["model", "use", "toy", "--endpoint", &server.url])["digest"].clone();
    let digest = choose();
    for status in [500, 400, 307] {
        server.status.store(status, Ordering::Relaxed);
        assert!(folder.run(&["embed"]).contains(&status.to_string()));
    }
    assert!(server.requests.lock().iter().all(|it| !it.contains("elsewhere")));
    server.status.store(200, Ordering::Relaxed);
    assert_eq!((folder.json(&["embed"])["embedded"].as_u64(), choose()), (Some(1), digest.clone()));

    server.rotation.store(1, Ordering::Relaxed);
    assert!(folder.json(&["search", "loaf"])["degraded"].as_str().unwrap().contains("reference vectors"));
    assert_ne!(choose(), digest);
    assert!(folder.json(&["search", "loaf"])["degraded"].as_str().unwrap().contains("--reembed"));
    folder.json(&["embed", "--reembed"]);
    assert_eq!(paths(&folder.json(&["search", "bread"])["hits"]), ["a.md"]);
}

#[test]
fn a_model_that_fails_on_the_notes_does_not_take_over_and_a_presets_name_leads_back() {
    let (server, folder) =
        (Server::start(), Folder::with(&[("a.md", "an indigestible loaf"), ("b.md", "moss")]).model());
    folder.json(&["index"]);
    folder.json(&["model", "use", DEFAULT, "--endpoint", &server.url]);
    assert!(folder.run(&["embed", "--reembed"]).contains("embedded only 1 of 2 passages"));
    assert_eq!(folder.json(&["status"])["embedded"], 2);
    server.requests.lock().clear();
    folder.json(&["model", "use", DEFAULT]);
    assert_eq!(paths(&folder.json(&["search", "heavy bread", "--mode", "semantic"])["hits"]), ["a.md"]);
    assert!(server.requests.lock().is_empty() && vector_folders(&folder) == 1);
}

#[test]
fn a_server_that_changes_its_model_under_a_daemon_adds_no_vector() {
    let (server, folder) = (Server::start(), Folder::with(&[("a.md", "A dense loaf")]).daemon());
    folder.json(&["model", "use", "toy", "--endpoint", &server.url]);
    folder.json(&["embed"]);
    server.rotation.store(1, Ordering::Relaxed);
    folder.write("b.md", "Kyoto");
    assert!(folder.run(&["embed"]).contains("reference vectors"));
    server.rotation.store(0, Ordering::Relaxed);
    assert_eq!(paths(&folder.json(&["search", "Japan", "--mode", "semantic"])["hits"])[0], "b.md");
}

#[test]
fn a_missing_reranker_is_reported_or_fails_as_asked() {
    let folder = Folder::with(&[("a.md", "moss")]).model();
    let recalled = folder.json(&["search", "moss", "--rerank"]);
    assert!(paths(&recalled["hits"]) == ["a.md"] && recalled["degraded"].as_str().unwrap().contains("not reranked"));
    let refusal = folder.refusal("recall", json!({"query": "moss", "require_rerank": true}));
    assert!(refusal.contains("model use ms-marco"));
    assert!(folder.refusal("recall", json!({"query": "moss", "candidates": 0})).contains("1 to 200"));
}

/// A model that `scripts/export_test_models` has exported.
fn exported(name: &str) -> String {
    let place = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("exported").join(name);
    assert!(place.exists(), "run scripts/export_test_models first");
    place.to_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs scripts/export_test_models"]
fn a_model_with_prefixes_and_crowded_cosines_still_knows_when_it_knows_nothing() {
    let folder = Folder::example().model();
    folder.json(&["model", "use", &exported("e5-small-v2")]);
    assert_eq!(folder.json(&["search", "why is my bread heavy?"])["hits"][0]["path"], "home/Sourdough.md");
    assert_eq!(folder.json(&["search", "which moons orbit Neptune?"])["hits"], json!([]));
}

#[test]
#[ignore = "needs scripts/export_test_models"]
fn a_multilingual_model_finds_english_notes_from_other_languages() {
    let folder = Folder::example().model();
    folder.json(&["model", "use", &exported("multilingual")]);
    for (question, note) in
        [("Почему мой хлеб такой плотный?", "home/Sourdough.md"), ("Urlaub in Japan", "home/Kyoto trip.md")]
    {
        assert_eq!(folder.json(&["search", question])["hits"][0]["path"], note);
    }
}

#[test]
#[ignore = "needs scripts/export_test_models"]
fn the_reranker_lifts_the_passage_that_answers_and_pages_stay_in_step() {
    let folder = Folder::with(&[
        ("a.md", "How many people live in Berlin? People often ask that about Berlin."),
        ("b.md", "Berlin has a population of 3.7 million people."),
        ("c.md", &"Berlin 1.2,3;4.5,6;".repeat(38)),
    ]);
    let folder = folder.model();
    folder.json(&["model", "use", &exported("reranker")]);
    assert_eq!(chosen(&folder), ["ms-marco-MiniLM-L6-v2", DEFAULT]);
    let ask = |more: &[&str]| folder.json(&[&["search", "Berlin inhabitants, how many?"], more].concat());
    let (plain, reranked) = (ask(&[]), ask(&["--require-rerank"]));
    let lead = |recalled: &Value| {
        let score =
            |path| recalled["hits"].as_array().unwrap().iter().find(|it| it["path"] == path).unwrap()["score"].as_f64();
        score("b.md").unwrap() - score("a.md").unwrap()
    };
    assert!(lead(&reranked) > lead(&plain).max(0.0), "{plain} {reranked}");
    assert_eq!(ask(&["--rerank", "-n", "1", "--cursor", "1"])["hits"][0], reranked["hits"][1]);
    assert_eq!(ask(&["--candidates", "1"]), plain);
}
