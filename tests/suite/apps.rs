//! What Obsidian's plugins, Logseq, Foam and Dendron put in a folder.

use serde_json::json;

use crate::harness::{Folder, paths};

#[track_caller]
fn check_links(folder: &Folder, note: &str, targets: &[&str]) {
    let links = folder.json(&["links", note]);
    assert_eq!(
        (paths(&links["out"]), &links["unresolved"]),
        (targets.iter().map(|&it| it.into()).collect(), &json!([]))
    );
    for target in targets {
        assert!(paths(&folder.json(&["links", target])["in"]).contains(&note.to_owned()), "{target}");
    }
}

#[test]
fn a_canvas_is_searched_read_and_linked_by_its_cards() {
    let canvas = r##"{"nodes":[
        {"id":"f109a7915b","type":"text","text":"```\nopen"},
        {"id":"6c2fac4d1d","type":"text","text":"# Caf\u00e9\nA \"quokka\" for [[a]]","color":"violet"},
        {"id":"a747a23228","type":"file","file":"in/b.md"}],
        "edges":[{"fromSide":"right","label":"feeds"}]}"##;
    let folder = Folder::committed(&[("Map.canvas", canvas), ("a.md", ""), ("in/b.md", ""), ("none.canvas", "")]);
    let hit = folder.json(&["search", "quokka", "--mode", "keyword"])["hits"][0].clone();
    assert_eq!((&hit["path"], &hit["title"], &hit["lines"][0]), (&json!("Map.canvas"), &json!("Map"), &json!(3)));
    assert!(folder.run(&["read", hit["cite"].as_str().unwrap()]).contains("# Café\nA \"quokka\" for [[a]]"));
    assert_eq!([folder.find("feeds"), folder.find("violet right f109a7915b")].concat(), ["Map.canvas"]);
    check_links(&folder, "Map.canvas", &["a.md", "in/b.md"]);
    assert_eq!((folder.listed().len(), &folder.json(&["status"])["notes"]), (2, &json!(2)));
    assert_eq!(folder.json(&["doctor"])["problems"], json!([]));
    assert!(folder.refusal("append", json!({"note": "Map.canvas", "text": "x"})).contains("is a canvas"));
    folder.json(&["rename", "b", "c.md"]);
    assert_eq!(folder.read("Map.canvas"), canvas.replace("in/b.md", "c.md"));
}

#[test]
fn drawings_templates_and_queries_give_their_words_and_no_false_link() {
    let data = "QUJD".repeat(19);
    let folder = Folder::committed(&[
        (
            "Sketch.excalidraw.md",
            "==⚠ Switch to EXCALIDRAW VIEW in the menu ⚠==\n# Text Elements\nquokka ^a1\n\n%%\n## Drawing\n```compressed-json\nellipse\n```\n%%\nfern",
        ),
        (
            "cover.md",
            &format!(
                "---\ncover: data:image/png;base64,{}\ntags: [red]\n---\n![](data:image/png;base64,{data}\n{data}\n{data}\nQQ==) moss",
                data.repeat(20_000)
            ),
        ),
        (
            "daily.md",
            "# <% tp.file.title %>\n[[<% tp.date.now() %>]] [[{{date}}]] <%* if (a[[0]]) { /* #odd */ } %>\n```dataview\nLIST FROM #project AND [[Ghost]]\n```\n`= [[Ghost]].x`\nstatus:: open\n- task [owner:: [[cover]]]",
        ),
    ]);
    assert_eq!(
        [folder.find("quokka"), folder.find("fern"), folder.find("ellipse menu")].concat(),
        ["Sketch.excalidraw.md"; 2]
    );
    let titles = ["Sketch.excalidraw", "daily"].map(|it| folder.json(&["read", it])["title"].clone());
    assert_eq!((titles, folder.json(&["read", "daily"]).get("tags")), (["Sketch", "daily"].map(Into::into), None));
    let cover = folder.json(&["read", "cover"]);
    assert!(cover["tags"][0] == "red" && !cover.to_string().contains("QUJD"));
    check_links(&folder, "daily.md", &["cover.md"]);
    assert_eq!(folder.json(&["links", "daily"])["out"][0]["field"], "owner");
    assert_eq!(
        paths(&folder.call("list_notes", json!({"where": ["status=open", "owner=cover"]}))["notes"]),
        ["daily.md"]
    );
}

#[test]
fn a_rename_keeps_obsidians_link_format() {
    for (format, before, after) in [
        ("shortest", "[[Idea]] [[Top]]", "[[Idea]] [[Top]]"),
        ("relative", "[[sub/Idea]] [[../Top]]", "[[new/Idea]] [[Top]]"),
        ("absolute", "[[in/sub/Idea]] [[Top]]", "[[in/new/Idea]] [[in/Top]]"),
    ] {
        let settings = json!({"newLinkFormat": format}).to_string();
        let folder = Folder::committed(&[
            (".obsidian/app.json", &settings),
            ("in/n.md", before),
            ("in/sub/Idea.md", ""),
            ("Top.md", ""),
        ]);
        folder.json(&["rename", "Idea", "in/new/"]);
        folder.json(&["rename", "Top", "in/"]);
        assert_eq!(folder.read("in/n.md"), after, "{format}");
    }
}

#[test]
fn a_logseq_graph_links_by_page_names() {
    let id = "60acdeb9-aa65-492b-8398-d4d65c1631c1";
    let page = format!(
        "tags:: fruit, [[two words]]\n\n## Parts\n\t- [[fruit/apple?]] `[[Code]]`\n\t\t- [a pear]([[Pyrus]]) [[09.04.2031]] (({id}))\n\t- #[[C#]]\n\t  #+BEGIN_QUERY\n\t  [[Query]]\n\t  #+END_QUERY\n"
    );
    let folder = Folder::committed(&[
        (
            "logseq/config.edn",
            "{;; :journal/page-title-format \"MMM do, yyyy\"\n :journal/page-title-format \"dd.MM.yyyy\"}",
        ),
        ("logseq/bak/pages/Pear/2031.md", "old"),
        ("pages/Index.md", &page),
        ("pages/two words.md", ""),
        ("pages/Fruit___Apple%3F.md", "- crisp"),
        ("pages/Pear.md", "alias:: Pyrus\r\ntype:: tree\r\n\r\n- soft"),
        ("pages/quoted.md", &format!("- said\n  id:: {id}")),
        ("pages/sharp.md", "title:: C#"),
        ("journals/2031_04_09.md", "- day"),
    ]);
    let targets = [
        "pages/two words.md",
        "pages/Fruit___Apple%3F.md",
        "pages/Pear.md",
        "journals/2031_04_09.md",
        "pages/quoted.md",
        "pages/sharp.md",
    ];
    check_links(&folder, "pages/Index.md", &targets);
    assert_eq!(
        (folder.listed().len(), &folder.json(&["read", "Index"])["tags"]),
        (7, &json!(["fruit", "two words", "C#"]))
    );
    assert_eq!(folder.json(&["rename", "Fruit/Apple?", "Fruit___Quince"])["relinked"], 1);
    assert_eq!(folder.json(&["rename", "sharp", "other"])["relinked"], 0);
    assert_eq!(folder.read("pages/Index.md"), page.replace("fruit/apple?", "Fruit/Quince"));
    folder.call("set_fields", json!({"note": "Pyrus", "fields": {"type": "bush"}, "add_tags": ["a", "b"]}));
    assert_eq!(folder.read("pages/Pear.md"), "alias:: Pyrus\r\ntype:: bush\r\ntags:: a, b\r\n\r\n- soft");
}

#[test]
fn foam_opens_a_folders_index_and_dendron_has_the_label_first() {
    let foam = Folder::with(&[
        ("n.md", "[[guide]] [api](api/?view=2) [[Web]]\n\n[web]: docs/pages.md 'Pages'"),
        ("docs/pages.md", ""),
        ("docs/guide/index.md", ""),
        ("api/README.md", ""),
    ]);
    check_links(&foam, "n.md", &["docs/guide/index.md", "api/README.md", "docs/pages.md"]);

    let text = "[[the plan|work.q3.plan#goals]] ![[dendron://main/formats.markdown]]";
    let dendron =
        Folder::committed(&[("notes/n.md", text), ("notes/work.q3.plan.md", ""), ("notes/formats.markdown.md", "")])
            .daemon();
    assert_eq!(dendron.json(&["links", "n"])["unresolved"][0]["target"], "the plan");
    dendron.write("dendron.yml", "version: 5");
    check_links(&dendron, "notes/n.md", &["notes/work.q3.plan.md", "notes/formats.markdown.md"]);
    dendron.json(&["rename", "work.q3.plan", "notes/work.q4.plan.md"]);
    dendron.json(&["rename", "formats.markdown.md", "notes/formats.text.md"]);
    assert_eq!(dendron.read("notes/n.md"), text.replace("q3", "q4").replace(".markdown", ".text"));
}
