use serde_json::json;

use crate::harness::{Folder, paths};

#[test]
fn the_first_search_is_hybrid_and_understands_other_words() {
    let folder = Folder::example().model();
    for (question, note) in [
        ("why is my bread heavy?", "home/Sourdough.md"),
        ("how do I roll out a new version?", "ops/Deploying.md"),
        ("holiday in Japan", "home/Kyoto trip.md"),
    ] {
        let recalled = folder.json(&["search", question]);
        assert_eq!((recalled["hits"][0]["path"].as_str(), recalled.get("degraded")), (Some(note), None), "{question}");
    }
    assert_eq!(folder.json(&["search", "quantum chromodynamics"])["hits"], json!([]));
    assert_eq!(folder.json(&["recall", "Disaster recovery"])["hits"][0]["path"], "ops/Backups.md");
    assert_eq!(folder.json(&["search", "还书"])["hits"].as_array().unwrap().len(), 1);
}

#[test]
fn a_hit_gives_the_exact_lines_and_a_citation_that_reads_back() {
    let folder = Folder::with(&[(
        "a.md",
        "---\r\ntitle: Trip\r\n---\r\n# Plan\r\nearly\r\n\r\n## Food\r\nrice and quokka\r\n\r\n## Gear\r\ntent\r\n",
    )]);
    folder.commit_all();
    let hit = &folder.json(&["search", "quokka", "--mode", "keyword"])["hits"][0];
    let cite = format!("r3-{}:7-8", &folder.git(&["rev-parse", "HEAD:a.md"])[..10]);
    let expected = json!({"path": "a.md", "title": "Trip", "section": "food", "trail": ["Plan", "Food"], "lines": [7, 8],
        "text": "## Food\r\nrice and quokka", "score": hit["score"], "cite": cite, "checked": "no"});
    assert_eq!(hit, &expected);
    assert_eq!(folder.call("read_note", json!({"note": cite}))["text"], hit["text"]);
}

#[test]
fn words_inside_cjk_sentences_are_found() {
    let folder = Folder::with(&[
        ("a.md", "明天去图书馆还书"),
        ("b.md", "还是看电影"),
        ("c.md", "내일 도서관에서 만나요"),
        ("d.md", "พรุ่งนี้ไปห้องสมุด"),
    ]);
    for (query, note) in [
        ("还书", "a.md"),
        ("图书馆", "a.md"),
        ("馆", "a.md"),
        ("\"去图书馆\"", "a.md"),
        ("도서관", "c.md"),
        ("ห้องสมุด", "d.md"),
    ] {
        assert_eq!(folder.find(query), [note], "{query}");
    }
}

#[test]
fn identifiers_are_found_and_beat_their_parts() {
    let folder = Folder::with(&[
        (
            "a.md",
            "A long page, of which only one small part says to see OPS-0712 and to use std::fs and @acme/ui with C++.",
        ),
        ("b.md", "0712 ops ops, fs std std, ui acme acme, C"),
        ("c.md", "call parseHttpHeader"),
    ]);
    for query in ["OPS-0712", "\"OPS-0712\"", "ops-0712", "std::fs", "@acme/ui", "C++"] {
        assert_eq!(folder.find(query)[0], "a.md", "{query}");
    }
    assert_eq!(folder.find("http header"), ["c.md"]);
}

#[test]
fn no_query_is_a_syntax_error() {
    let folder = Folder::with(&[("a.md", "moss")]).model();
    for query in ["-moss", "\"moss", "moss AND (", "title:moss^", "moss\\", "\"\" moss *", "[moss TO *]", "[SEP] moss"]
    {
        assert_eq!(paths(&folder.json(&["search", query])["hits"]), ["a.md"], "{query}");
    }
    assert_eq!(folder.find("?!"), [""; 0]);
    assert!(folder.refusal("recall", json!({"query": " "})).contains("empty"));
    assert!(folder.refusal("recall", json!({"query": "a".repeat(8001)})).contains("8,000 characters"));
}

#[test]
fn a_quoted_phrase_must_occur_in_every_mode() {
    let folder = Folder::with(&[("a.md", "dumps go to cold storage"), ("b.md", "storage of dumps is cold")]).model();
    for mode in ["hybrid", "keyword", "semantic"] {
        assert_eq!(
            paths(&folder.json(&["search", "dumps \"cold storage\"", "--mode", mode])["hits"]),
            ["a.md"],
            "{mode}"
        );
    }
}

#[test]
fn filters_apply_to_both_legs_before_ranking() {
    let folder = Folder::with(&[(
        "deep/er/z.md",
        "---\ntype: Recipe\ntags: [food/bread]\nrating: 10\n---\nKnead the dough, then bake it.",
    )])
    .model();
    (0..80).for_each(|number| {
        folder.write(&format!("deeper/{number}.md"), format!("---\nrating: 9\n---\nBake bread {number}"))
    });
    for filter in [["--type", "recipe"], ["--tag", "#Food"], ["--folder", "deep/"], ["--where", "rating>9"]] {
        for mode in ["hybrid", "keyword", "semantic"] {
            let recalled = folder.json(&["search", "bake bread", "-n", "1", "--mode", mode, filter[0], filter[1]]);
            assert_eq!(paths(&recalled["hits"]), ["deep/er/z.md"], "{filter:?} {mode}");
        }
    }
}

#[test]
fn conditions_compare_as_dates_numbers_links_and_text() {
    let folder = Folder::with(&[
        (
            "a.md",
            "---\nStatus: Open\ndue: 2027-02-28T09:00\nzip: 01234\nowner: \"[[teams/Ops|us]]\"\nsize: {w: 2.0}\n---\n",
        ),
        ("b.md", "---\nstatus: [done, filed]\ndue: 2027/3/1\nzip: 1234\n---\n"),
        ("c.md", "---\ndue: soon\n---\n#red"),
    ]);
    for (condition, expected) in [
        ("status=open", "a.md"),
        ("status = filed", "b.md"),
        ("status!=open", "b.md c.md"),
        ("status~ile", "b.md"),
        ("due<2027-03-01", "a.md"),
        ("due>=2027-03-01", "b.md"),
        ("due=2027-02-28", "a.md"),
        ("zip=01234", "a.md"),
        ("zip=1234", "b.md"),
        ("owner=Ops", "a.md"),
        ("owner=[[Ops]]", "a.md"),
        ("size.w=2", "a.md"),
        ("has:owner", "a.md"),
        ("no:status", "c.md"),
        ("tags=red", "c.md"),
    ] {
        assert_eq!(
            paths(&folder.call("list_notes", json!({"where": [condition]}))["notes"]).join(" "),
            expected,
            "{condition}"
        );
    }
    for condition in ["status", "=open", "due<", "due<03/01/2027", "due<2027-13-01"] {
        assert!(folder.refusal("list_notes", json!({"where": [condition]})).contains(condition));
    }
}

#[test]
fn stale_notes_score_half_and_archived_ones_are_hidden() {
    let note = |field: &str| format!("---\n{field}\n---\n# Wifi\nrouter [[c]]");
    let folder = Folder::with(&[
        ("a.md", &note("stale_after: 2001-01-01")),
        ("b.md", &note("stale_after: 2999-01-01")),
        ("c.md", &note("archived: true")),
    ]);
    let recalled = folder.json(&["search", "router", "--mode", "keyword"]);
    let hits = &recalled["hits"];
    assert_eq!(
        (paths(hits), hits[0].get("stale"), &hits[1]["stale"]),
        (vec!["b.md".into(), "a.md".into()], None, &json!(true))
    );
    assert!((hits[0]["score"].as_f64().unwrap() - 2.0 * hits[1]["score"].as_f64().unwrap()).abs() < 1e-3);
    assert_eq!(recalled.get("neighbours"), None);
    assert_eq!(paths(&folder.json(&["list", "--archived"])["notes"]), ["c.md"]);
    assert_eq!(folder.json(&["read", "c"])["archived"], true);
}

#[test]
fn an_exact_title_or_alias_wins() {
    let folder = Folder::with(&[
        ("x.md", "---\naliases: [Road map]\n---\n# Q3 plan\nnothing much"),
        ("y.md", "# Notes\nq3 plan, q3 plan, road map, road map"),
    ]);
    assert_eq!((folder.find("q3 Plan")[0].as_str(), folder.find("road map")[0].as_str()), ("x.md", "x.md"));
}

#[test]
fn up_to_three_linked_notes_stand_below_the_hits() {
    let folder = Folder::with(&[
        ("hit.md", "quokka [[a]] [[ghost]]"),
        ("a.md", ""),
        ("b.md", "[[hit]]"),
        ("x/hit.md", ""),
        ("c.md", "[[x/hit]]"),
    ]);
    let neighbours = |expand: bool| {
        folder.call("recall", json!({"query": "quokka", "mode": "keyword", "expand": expand}))["neighbours"].clone()
    };
    assert_eq!(
        neighbours(true),
        json!([{"path": "a.md", "title": "a", "via": "hit.md"}, {"path": "b.md", "title": "b", "via": "hit.md"}])
    );
    assert_eq!(neighbours(false), json!(null));
    ["d.md", "e.md"].iter().for_each(|path| folder.write(path, "[[hit]]"));
    assert_eq!(paths(&neighbours(true)), ["a.md", "b.md", "d.md"]);
}

#[test]
fn pages_of_hits_fit_a_tool_result_and_miss_nothing() {
    let folder = Folder::with(&[("long.md", &(0..8).map(|part| format!("# Part {part}\nfern\n")).collect::<String>())]);
    (0..70).for_each(|number| folder.write(&format!("{number}.md"), format!("moss {}", "filler words ".repeat(50))));
    let (mut found, mut cursor) = (Vec::new(), json!(null));
    loop {
        let page = folder.call("recall", json!({"query": "moss", "mode": "keyword", "limit": 1000, "cursor": cursor}));
        assert!(page.to_string().len() < 26_000);
        found.extend(paths(&page["hits"]));
        cursor = page["cursor"].clone();
        if cursor.is_null() {
            break;
        }
    }
    assert!(found.len() == 70 && found.is_sorted_by(|a, b| a < b));
    assert_eq!(paths(&folder.json(&["search", "fern", "--mode", "keyword"])["hits"]).len(), 8);
    assert_eq!(folder.find("fern"), ["long.md"]);
}
