use serde_json::{Value, json};

use crate::harness::{Folder, paths};

fn company() -> Folder {
    Folder::committed(&[
        ("Atlas.md", "---\r\naliases: [Billing service, 计费] # both in use\r\n---\r\nSends invoices.\r\n"),
        ("Postgres.md", "A relational store.\n"),
        ("Redis.md", "A cache.\n"),
        ("Ops.md", "A team.\n"),
        ("Finance.md", "Another team.\n"),
    ])
}

fn relate(folder: &Folder, relation: &str, to: &str, mut more: Value) -> Value {
    more.as_object_mut()
        .unwrap()
        .extend([("from", "billing service"), ("relation", relation), ("to", to)].map(|it| (it.0.into(), it.1.into())));
    folder.call("relate", more)
}

/// What a query that names the entity says holds.
fn values(folder: &Folder, as_of: Option<&str>) -> Vec<String> {
    let recalled = folder.call("recall", json!({"query": "atlas", "as_of": as_of}));
    recalled["relations"].as_array().into_iter().flatten().map(|it| it["to"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_plain_relation_is_a_field_and_one_with_provenance_a_note() {
    let folder = company();
    relate(&folder, "Depends on", "postgres", json!({}));
    assert_eq!(relate(&folder, "depends_on", "Postgres", json!({}))["unchanged"], true);
    assert_eq!(
        folder.read("Atlas.md"),
        "---\r\naliases: [Billing service, 计费] # both in use\r\ndepends_on: \"[[Postgres]]\"\r\n---\r\nSends invoices.\r\n"
    );
    let path = relate(
        &folder,
        "depends_on",
        "Redis",
        json!({"source": "ADR 7", "confidence": 0.9, "valid_from": "5 Jan 2020"}),
    )["path"]
        .clone();
    assert_eq!(path, "relations/atlas-depends-on-redis.md");
    let expected = json!({"from": "Atlas.md", "relation": "depends_on", "to": "Redis.md", "note": path, "sources": ["ADR 7"], "confidence": 0.9, "valid_from": "2020-01-05"});
    assert_eq!(folder.call("links", json!({"note": "Redis"}))["relations"], json!([expected]));
    folder.call("rename_note", json!({"note": "Redis", "to": "Valkey"}));
    assert_eq!(values(&folder, None), ["Postgres.md", "Valkey.md"]);
    assert!(relate(&folder, "uses", "Kafka", json!({}))["warning"].as_str().unwrap().contains("no note \"Kafka\""));
    assert!(
        folder
            .refusal("relate", json!({"from": "Atlas", "relation": "title", "to": "Ops"}))
            .contains("no name for a relation")
    );
    assert!(folder.refusal("relate", json!({"from": "Atlas", "relation": "r", "to": "a]]\nb: c"})).contains("no link"));
}

#[test]
fn naming_an_entity_lifts_what_is_related_to_it() {
    let folder = company();
    assert_eq!(folder.find("what does the billing service depend on?"), ["Atlas.md"]);
    relate(&folder, "owner", "Ops", json!({}));
    relate(&folder, "depends_on", "Postgres", json!({}));
    assert_eq!(folder.find("what does the billing service depend on?")[1..], ["Postgres.md", "Ops.md"]);
    assert_eq!(folder.find("Atlas's owner"), ["Ops.md", "Atlas.md", "Postgres.md"]);
    assert_eq!([folder.find("计费是什么").len(), folder.find("invoices").len()], [3, 1]);
    let filtered = folder.call("recall", json!({"query": "atlas", "where": ["has:aliases"]}));
    assert_eq!(paths(&filtered["hits"]), ["Atlas.md"]);
}

#[test]
fn an_ended_relation_is_kept_for_the_days_on_which_it_held() {
    let folder = company();
    let before = folder.read("Atlas.md");
    relate(&folder, "depends_on", "Postgres", json!({}));
    relate(&folder, "depends_on", "Redis", json!({"valid_from": "2020-01-01"}));
    relate(&folder, "depends_on", "Postgres", json!({"end": true}));
    relate(&folder, "depends_on", "Redis", json!({"valid_to": "2021-01-01"}));
    assert_eq!((values(&folder, None).len(), folder.read("Atlas.md")), (0, before));
    assert_eq!([values(&folder, Some("2020-06-01")).len(), values(&folder, Some("2022-06-01")).len()], [2, 1]);
    assert!(
        folder.call("links", json!({"note": "Atlas"}))["relations"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["expired"] == true)
    );
    relate(&folder, "depends_on", "Redis", json!({"valid_from": "2023-01-01"}));
    assert_eq!([values(&folder, None), values(&folder, Some("2022-06-01"))], [["Redis.md"], ["Postgres.md"]]);
    let ending = |to: &str, day: &str| {
        folder.refusal(
            "relate",
            json!({"from": "Atlas", "relation": "depends_on", "to": to, "end": true, "valid_to": day}),
        )
    };
    assert!(
        ending("Ops", "2024-01-01").contains("has no relation")
            && ending("Redis", "2022-01-01").contains("before valid_from")
    );
}

#[test]
fn a_second_value_is_a_conflict_with_three_ways_out() {
    for (answer, expected) in
        [("replace", &["Finance.md"][..]), ("both", &["Ops.md", "Finance.md"]), ("reject", &["Ops.md"])]
    {
        for is_in_review in [false, true] {
            let folder = company();
            relate(&folder, "owner", "Ops", json!({}));
            let conflict = relate(&folder, "owner", "Finance", json!({"valid_from": "2024-03-01"}))["conflict"].clone();
            assert_eq!(conflict["with"][0]["to"], "Ops.md");
            if is_in_review {
                folder.json(&["review", conflict["proposal"].as_str().unwrap(), answer]);
            } else {
                assert_eq!(
                    relate(&folder, "owner", "Finance", json!({"valid_from": "2024-03-01", "settle": answer}))
                        .get("conflict"),
                    None
                );
            }
            assert_eq!(
                (values(&folder, None), values(&folder, Some("2024-02-29"))),
                (expected.iter().map(|it| it.to_string()).collect(), vec!["Ops.md".into()])
            );
            assert_eq!(
                [&folder.json(&["dream"])["proposals"], &folder.json(&["review"])["proposals"]],
                [&json!([]); 2],
                "{answer}"
            );
        }
    }
}

#[test]
fn values_one_after_the_other_or_of_a_many_valued_relation_do_not_conflict() {
    let folder = company();
    relate(&folder, "owner", "Ops", json!({"valid_from": "2020-01-01", "valid_to": "2022-01-01"}));
    assert_eq!(relate(&folder, "owner", "Finance", json!({"valid_from": "2022-01-01"})).get("conflict"), None);
    relate(&folder, "store", "Redis", json!({}));
    assert_eq!(relate(&folder, "store", "Postgres", json!({})).get("conflict"), None);
    folder.write(".rootnote/config.toml", "[memory]\nsingle_valued = [\"Store\"]\n");
    assert_eq!(folder.json(&["dream"])["proposals"][0]["kind"], "conflict");
}
