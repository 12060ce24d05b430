//! Fetching the model, doing without it, and never embedding twice.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::harness::{Folder, MODELS, contents, eventually, fill, paths};

/// A model hub on loopback. It answers a request for a file with `answer` of that file's real bytes.
fn hub(answer: fn(Vec<u8>) -> (&'static str, Vec<u8>)) -> String {
    let (listener, models) = (TcpListener::bind("127.0.0.1:0").unwrap(), MODELS.clone());
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap();
            let path = str::from_utf8(&request[..length]).unwrap().split(' ').nth(1).unwrap()[1..]
                .replace("resolve/main/", "");
            let (status, body) = answer(std::fs::read(models.join(path)).unwrap());
            let _ =
                write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n").and_then(|()| stream.write_all(&body));
        }
    });
    address
}

fn online(hub: String) -> Folder {
    let runtime = std::fs::read_dir(&*MODELS)
        .unwrap()
        .flatten()
        .find(|it| it.file_name().to_str().unwrap().contains("onnxruntime"));
    let folder =
        Folder::with(&[("a.md", "Knead the dough, then bake it.")]).set("ROOTNOTE_OFFLINE", "").set("HF_ENDPOINT", hub);
    runtime.into_iter().fold(folder, |folder, runtime| folder.set("ORT_DYLIB_PATH", runtime.path()))
}

#[test]
fn the_model_is_fetched_once_and_announced() {
    let folder = online(hub(|bytes| ("200 OK", bytes)));
    let first = folder.run(&["search", "making bread"]);
    assert!(first.starts_with("a.md:1") && first.contains("downloading once: the embedding model"), "{first}");
    assert!(!folder.run(&["search", "making bread"]).contains("[stderr]"));
}

#[test]
fn a_failed_download_installs_nothing_and_search_says_why_it_is_by_keyword() {
    let faults = [
        (hub(|_| ("404 Not Found", Vec::new())), "404"),
        (hub(|bytes| ("200 OK", bytes[..1000].to_vec())), "SHA-256"),
        (hub(|bytes| ("200 OK", bytes.into_iter().rev().collect())), "SHA-256"),
    ];
    for (hub, cause) in faults {
        let folder = online(hub);
        let recalled = folder.json(&["search", "dough"]);
        let degraded = recalled["degraded"].as_str().unwrap();
        assert!(
            paths(&recalled["hits"]) == ["a.md"] && degraded.contains(cause) && degraded.contains("rootnote index"),
            "{degraded}"
        );
        assert_eq!(contents(&folder.outside("home/cache/models")).into_keys().collect::<Vec<_>>(), ["fetch.lock"]);
    }
}

#[test]
fn without_a_model_required_embeddings_fail() {
    let folder = Folder::with(&[("a.md", "moss")]);
    assert!(folder.json(&["search", "moss"])["degraded"].as_str().unwrap().contains("ROOTNOTE_OFFLINE"));
    assert_eq!(folder.json(&["search", "moss", "--mode", "keyword"]).get("degraded"), None);
    for command in [&["search", "moss"][..], &["index"]] {
        assert!(folder.run(&[command, &["--require-embeddings"]].concat()).ends_with("[exit 1]\n"));
    }
}

#[test]
fn nothing_is_embedded_twice() {
    let folder = Folder::with(&[]).model();
    fill(&folder, 12);
    let first = folder.json(&["index"]);
    assert!(first["embedded"] == 120 && first["tokens"].as_u64() > Some(1_000));
    // Without a model, any vector that is there has been kept.
    let folder = folder.set("ROOTNOTE_MODEL_DIR", "");
    fill(&folder, 12);
    std::fs::rename(folder.root.join("ledgers"), folder.root.join("moved")).unwrap();
    folder.write("copy/3.md", folder.read("moved/3.md"));
    let again = folder.json(&["index", "--rebuild"]);
    assert_eq!((&again["passages"], &again["embedded"]), (&json!(130), &json!(130)));
}

#[test]
fn an_interrupted_run_resumes_and_others_are_answered_meanwhile() {
    let folder = Folder::with(&[("a.md", "quokka")]).model();
    fill(&folder, 400);
    let mut indexing = folder.command(&["index"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually(|| {
        folder.json(&["daemon", "status"])["progress"]["stage"] == "Embedding"
            && folder.json(&["status"])["embedded"] != 0
    });
    assert_eq!(folder.find("quokka"), ["a.md"]);
    indexing.kill().unwrap();
    indexing.wait().unwrap();
    let kept = folder.json(&["status"])["embedded"].as_u64().unwrap();
    assert!((1..4_001).contains(&kept));
    assert_eq!(folder.json(&["index"])["embedded"], 4_001);
}

#[test]
fn text_past_the_models_window_still_counts() {
    // Each sign is a token, so this one passage is more than twice the window.
    let noise = "1.2,3;4.5,6;".repeat(50);
    let folder = Folder::with(&[
        ("a.md", &format!("# N\n{noise} Lions and tigers hunt zebras in the savannah.")),
        ("b.md", &format!("# N\n{noise} The invoice is due on Friday, with tax added.")),
    ]);
    let folder = folder.model();
    assert_eq!(folder.json(&["index"])["passages"], 2);
    let score = |note: &str, query: &str| {
        let hits = folder.json(&["search", &format!("\"1.2\" {query}"), "--mode", "semantic"])["hits"].clone();
        hits.as_array().unwrap().iter().find(|hit| hit["path"] == note).unwrap()["score"].as_f64().unwrap()
    };
    assert!(
        score("a.md", "wild animals") > score("b.md", "wild animals")
            && score("b.md", "paying a bill") > score("a.md", "paying a bill")
    );
}

#[test]
fn a_passage_that_fails_to_embed_is_found_by_keyword_and_can_be_retried() {
    let folder = Folder::with(&[("a.md", "an unembeddable quokka"), ("b.md", "moss")])
        .model()
        .set("ROOTNOTE_TEST_FAULTS", "embedding");
    let recalled = folder.json(&["search", "quokka"]);
    assert!(recalled["hits"][0]["path"] == "a.md" && recalled["degraded"].as_str().unwrap().contains("--retry-failed"));
    let folder = folder.set("ROOTNOTE_TEST_FAULTS", "");
    assert_eq!(folder.json(&["embed"])["embedded"], 1);
    assert_eq!(folder.json(&["embed", "--retry-failed"])["embedded"], 2);
}

#[test]
fn the_whole_blocks_of_a_damaged_vector_file_are_kept() {
    let folder = Folder::with(&[]).model();
    fill(&folder, 40);
    folder.json(&["index"]);
    let cache = folder.own_folder("cache/vaults");
    let (path, mut bytes) =
        contents(&cache).into_iter().find(|it| it.0.starts_with("vectors") && it.0.ends_with("data.mdb")).unwrap();
    bytes[..16_384].fill(0xa5);
    std::fs::write(cache.join(path), bytes).unwrap();
    assert!(folder.json(&["status"])["embedded"].as_u64() >= Some(400 - 82));
}
