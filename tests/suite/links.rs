use serde_json::json;

use crate::harness::{Folder, paths};

#[test]
fn links_are_shown_as_resolved_unresolved_or_ambiguous() {
    let folder = Folder::with(&[
        (
            "n.md",
            "---\nparent: \"[[Garden]]\"\n---\n[[Plan]] [[Ghost]] [[ghost#x]] `[[Code]]`\n![[kit.pdf]] [[Plot]] [[#top]] ![[gone.png]]",
        ),
        ("Garden.md", "---\naliases: [Plot]\n---\n[[Ghost]]"),
        ("a/Plan.md", ""),
        ("b/Plan.md", ""),
        ("files/kit.pdf", ""),
    ]);
    insta::assert_snapshot!(folder.run(&["links", "n"]), @r"
    Links from n.md (3)
      Garden.md  as parent
      a/Plan.md
      files/kit.pdf
    Links to it (0)
    Relations (1)
      n.md parent Garden.md
    Not written yet (3)
      Ghost  n.md:4
      Plot  n.md:5
      gone.png  n.md:5
    Ambiguous (1)
      Plan fits a/Plan.md, b/Plan.md  n.md:4
    ");
    assert_eq!(folder.json(&["links", "Garden"])["in"], json!([{"path": "n.md", "line": 2, "field": "parent"}]));
    assert_eq!(paths(&folder.json(&["links", "kit.pdf"])["in"]), ["n.md"]);
    assert_eq!(
        folder.json(&["status"])["wanted"],
        json!([{"target": "Ghost", "links": 2}, {"target": "Plot", "links": 1}])
    );
}

#[test]
fn a_new_note_captures_the_links_that_now_lead_to_it() {
    let folder = Folder::with(&[("work/todo.md", "[[Plan]]"), ("x/Plan.md", "")]);
    let target = || paths(&folder.json(&["links", "todo"])["out"]);
    assert_eq!(target(), ["x/Plan.md"]);
    folder.write("work/Plan.md", "");
    assert_eq!(target(), ["work/Plan.md"]);
    folder.write("Plan.md", "");
    assert_eq!(target(), ["Plan.md"]);
    assert_eq!(folder.json(&["links", "x/Plan"])["in"], json!([]));
}

#[test]
fn depth_and_routes_follow_the_links() {
    let folder = Folder::with(&[
        ("a.md", "[[b]]"),
        ("b.md", "[[c]] [[a]]"),
        ("c.md", "[[d]]"),
        ("d.md", ""),
        ("e.md", "[[c]]"),
        ("alone.md", ""),
    ]);
    assert_eq!(
        folder.json(&["links", "a", "--depth", "2"])["out"],
        json!([{"path": "b.md", "line": 1}, {"path": "c.md", "depth": 2, "via": "b.md"}])
    );
    assert_eq!(folder.run(&["graph-path", "a", "e"]), "a.md\n→ b.md\n→ c.md\n→ e.md\n");
    assert_eq!(folder.json(&["graph-path", "a", "alone"])["route"], json!([]));
    assert_eq!(folder.run(&["graph", "c"]), "c.md\n  → d.md\nd.md\nb.md\n  → c.md\ne.md\n  → c.md\n");
    assert_eq!(
        paths(&folder.json(&["graph", "--focus", "d", "--depth", "2"])["nodes"]),
        ["d.md", "c.md", "b.md", "e.md"]
    );
}

#[test]
fn titles_stay_text_in_dot_and_mermaid() {
    let folder = Folder::with(&[("a.md", "---\ntitle: 'x\"]; <b>\\'\n---\n[[b]]"), ("b.md", "")]);
    insta::assert_snapshot!(folder.run(&["graph", "--format", "dot"]) + &folder.run(&["graph", "--format", "mermaid"]), @r#"
    digraph notes {
      "a.md" [label="x\"]; <b>\\"];
      "b.md" [label="b"];
      "a.md" -> "b.md";
    }
    graph LR
      n0["x#34;#93;#59; #60;b#62;#92;"]
      n1["b"]
      n0 --> n1
    "#);
}
