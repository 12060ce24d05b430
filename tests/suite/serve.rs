//! Accounts, the gate, and what a path may reach. `tests/browser` has what takes a browser.

use std::io::{Read, Write};

use serde_json::json;

use crate::harness::{Folder, contents};
use crate::site::{Browser, PASSPHRASE, Reply, Site};

fn vault() -> Folder {
    Folder::committed(&[("a.md", "# Secret plans\n\nmarmalade [[b]]\n"), ("b.md", "# B\n")])
}

fn with_settings(settings: &str) -> Folder {
    let folder = vault();
    folder.write("../home/config.toml", settings);
    folder
}

fn enrol(browser: &mut Browser) -> totp_rs::Totp {
    let page = browser.get("/account/factor");
    let secret = totp_rs::Secret::try_from_base32(page.between("<code id=\"key\">", "<").unwrap()).unwrap();
    let app = totp_rs::Builder::new().with_secret(secret).build().unwrap();
    let fields = [("nonce", &*page.field("nonce").unwrap()), ("code", &app.generate_current().to_string())];
    assert_eq!(browser.post("/account/factor", &fields).status, 303);
    app
}

#[test]
fn every_route_turns_away_strangers_and_lets_readers_change_nothing() {
    let site = Site::of(vault());
    site.folder.user(&["add", "reader", "--capabilities", "read"], PASSPHRASE);
    let change =
        site.folder.call("append", json!({"note": "a", "text": "More"}))["change"].as_str().unwrap().to_owned();
    let (version, head) = (site.folder.version("a"), site.folder.git(&["rev-parse", "HEAD"]));
    let fields = [
        ("path", "new.md"),
        ("text", "Taken over"),
        ("note", "a.md"),
        ("version", version.as_str().unwrap()),
        ("change", &change),
        ("name", "reader"),
        ("may", "admin"),
        ("write", "on"),
    ];
    // The page is generated from the table that the server routes by.
    let rows = include_str!("../../docs/routes.md").lines().filter_map(|it| it.strip_prefix("| ")?.split_once(" | `"));
    let routes: Vec<_> = rows.map(|(method, rest)| (method, rest.split('`').next().unwrap())).collect();
    assert!(routes.len() > 40);
    let (stranger, reader) = (site.stranger(), site.signed_in("reader"));
    let mut admitted = [Vec::new(), Vec::new()];
    // Signing out comes last.
    for &(method, route) in routes.iter().filter(|it| it.1 != "/sign-out").chain([&("POST", "/sign-out")]) {
        let path = route.replace("{*path}", "a.md").replace("{id}", &change).replace("{name}", "a") + "?q=marmalade";
        for (browser, admitted) in [&stranger, &reader].into_iter().zip(&mut admitted) {
            let reply = if method == "GET" { browser.clone().get(&path) } else { browser.clone().post(&path, &fields) };
            assert!(
                reply.status < 500 && reply.header("content-security-policy").contains("frame-ancestors 'none'"),
                "{route}"
            );
            assert_eq!([reply.header("cache-control"), reply.header("x-frame-options")], ["no-store", "DENY"]);
            assert!(browser.cookie == reader.cookie || !reply.text.contains("Secret plans"), "{route}");
            let is_turned_away =
                [401, 403].contains(&reply.status) || reply.header("location").starts_with("/sign-in?");
            admitted.extend((!is_turned_away).then(|| format!("{method} {route}")));
        }
    }
    let [by_strangers, mut by_readers] = admitted;
    by_readers.retain(|it| !by_strangers.contains(it));
    insta::assert_snapshot!(format!("{}\n\n{}", by_strangers.join("\n"), by_readers.join("\n")), @"
    GET /assets/app.css
    GET /assets/app.js
    GET /assets/icon.svg
    GET /.well-known/oauth-protected-resource
    GET /.well-known/oauth-protected-resource/mcp
    GET /.well-known/oauth-authorization-server
    GET /.well-known/oauth-authorization-server/mcp
    POST /oauth/register
    POST /oauth/token
    POST /oauth/revoke
    GET /setup
    POST /setup
    GET /sign-in

    GET /oauth/authorize
    POST /oauth/authorize
    GET /account/factor
    POST /account/factor
    POST /account/factor/remove
    GET /account
    POST /account/passphrase
    POST /account/token
    POST /account/revoke
    GET /
    GET /changes/{id}
    GET /documents
    GET /documents/
    GET /documents/{*path}
    GET /search
    GET /graph/{*path}
    GET /knowledge
    GET /knowledge/calls
    GET /knowledge/calls/{id}
    GET /records
    GET /records/{name}
    GET /views/{name}
    POST /sign-out
    ");
    assert_eq!((site.folder.git(&["rev-parse", "HEAD"]), site.folder.status()), (head, String::new()));
    assert_eq!(site.folder.user(&["capabilities", "reader"], ""), "reader  read  no second factor\n");
    assert_eq!(reader.clone().get("/").status, 303);
}

#[test]
fn accounts_are_managed_on_the_command_line_and_count_at_once() {
    let site = Site::of(vault());
    let user = |arguments: &[&str]| site.folder.user(arguments, &format!("\u{feff}{PASSPHRASE}\r\n"));
    assert!(site.folder.user(&["add", "second"], "short").contains("12 to 1,000 characters"));
    assert!(user(&["add", "OWNER"]).contains("already exists") && user(&["add", "<b>"]).contains("cannot be"));
    assert!(user(&["capabilities", "owner", "write"]).contains("without reading"));
    user(&["add", "second"]);
    let (mut browser, token) = (site.signed_in("Second "), site.token(&["second", "--write"]));
    let append =
        || site.mcp(&token, "tools/call", json!({"name": "append", "arguments": {"note": "a", "text": "x"}})).status;
    assert_eq!([browser.get("/new").status, browser.get("/admin").status, append()], [200, 403, 200]);
    user(&["capabilities", "second", "read,admin"]);
    assert_eq!([browser.get("/new").status, browser.get("/admin").status, append()], [403, 200, 403]);
    assert!(browser.post("/admin/change", &[("name", "second"), ("may", "read")]).text.contains("shut you out"));
    assert_eq!(
        browser.post("/admin/add", &[("name", "third"), ("passphrase", PASSPHRASE), ("may", "read")]).status,
        303
    );
    assert_eq!(browser.post("/admin/change", &[("name", "third"), ("do", "archive")]).status, 303);
    user(&["archive", "second"]);
    assert_eq!(
        [browser.get("/").status, append(), site.stranger().sign_in("second", PASSPHRASE).status],
        [303, 401, 401]
    );
    user(&["unarchive", "second"]);
    assert_eq!(
        [browser.get("/").status, append(), site.stranger().sign_in("second", PASSPHRASE).status],
        [303, 401, 303]
    );
    insta::assert_snapshot!(user(&["list"]), @"
    owner  read,write,chat,admin  no second factor
    second  read,admin  no second factor
    third  read  archived  no second factor
    ");
    let (token, cookie) = (site.token(&["owner"]), site.signed_in("owner").cookie);
    for stored in contents(&site.folder.outside("home/state")).values().map(|it| String::from_utf8_lossy(it)) {
        assert!([PASSPHRASE, &token[20..], cookie.rsplit('_').next().unwrap()].iter().all(|it| !stored.contains(it)));
    }
}

#[test]
fn the_printed_link_makes_one_account() {
    let site = Site::as_it_is(vault());
    let code = site.printed["setup"].as_str().unwrap().split_once("code=").unwrap().1;
    let set_up = |code, name| {
        site.stranger().post("/setup", &[("code", code), ("name", name), ("passphrase", PASSPHRASE)]).status
    };
    assert_eq!([set_up("", "a"), set_up(code, "<"), set_up(code, "owner"), set_up(code, "b")], [400, 400, 303, 400]);
    assert_eq!(site.signed_in("owner").get("/admin").status, 200);
}

#[test]
fn five_failures_by_any_method_lock_an_account_until_it_is_reset() {
    let site = Site::of(vault());
    let mut earlier = site.signed_in("owner");
    let app = enrol(&mut site.signed_in("owner"));
    assert_eq!(earlier.get("/").status, 303);
    let mut browser = site.stranger();
    let second_step = |browser: &mut Browser, page: &Reply, field| {
        browser.post("/sign-in/factor", &[("nonce", &page.field("nonce").unwrap()), field])
    };
    for _ in 0..3 {
        assert_eq!(browser.sign_in("OWNER", "not the passphrase").status, 401);
    }
    let (first, spare) = (browser.sign_in("owner", PASSPHRASE), browser.sign_in("owner", PASSPHRASE));
    let second = second_step(&mut browser, &first, ("code", "12345"));
    assert!(second_step(&mut browser, &first, ("code", "12345")).text.contains("lapsed"));
    assert_eq!(second_step(&mut browser, &second, ("credential", "{}")).status, 401);
    let right = app.generate(app.next_step_current()).to_string();
    assert_eq!(second_step(&mut browser, &spare, ("code", &right)).status, 429);
    assert!(browser.sign_in("owner", PASSPHRASE).text.contains("Try again in 15 minutes"));
    // A name that does not exist behaves the same.
    assert_eq!([(); 6].map(|()| browser.sign_in("nobody", PASSPHRASE).status), [401, 401, 401, 401, 401, 429]);
    site.folder.user(&["passwd", "owner", "--reset-factors"], PASSPHRASE);
    assert_eq!(site.signed_in("owner").get("/").status, 200);
}

#[test]
fn a_restart_lifts_no_lockout_and_no_unknown_name_is_stored() {
    let mut site = Site::of(vault());
    let fail = |site: &Site| site.stranger().sign_in("owner", "not the passphrase").status;
    assert_eq!([(); 4].map(|()| fail(&site)), [401; 4]);
    let stored = || std::fs::read(site.folder.own_folder("state").join("lockouts.json")).unwrap();
    let before = stored();
    site.stranger().sign_in(PASSPHRASE, "owner");
    assert_eq!(stored(), before);
    site.restart();
    assert_eq!([fail(&site), site.stranger().sign_in("owner", PASSPHRASE).status], [401, 429]);
}

#[test]
fn other_hosts_origins_and_forms_are_refused() {
    let site = Site::of(vault());
    let browser = site.signed_in("owner");
    let create = |mut browser: Browser| browser.post("/new", &[("path", "c"), ("text", "C")]).status;
    for host in ["notes.example", "localhost.example", "localhost@example", "127.0.0.1/x"] {
        assert_eq!(browser.with("host", host).get("/").status, 403, "{host}");
    }
    for origin in ["https://notes.example", "null", "http://127.0.0.1:1"] {
        assert_eq!(create(browser.with("origin", origin)), 403);
        assert_eq!(browser.with("origin", origin).post_json("/mcp", &json!({})).status, 403);
    }
    let mut forged = browser.clone();
    forged.csrf = site.stranger().csrf;
    assert_eq!([create(forged), create(browser.with("origin", browser.address()))], [403, 303]);
    for next in [
        "//notes.example",
        "/\\notes.example",
        "https://notes.example",
        "@notes.example",
        ".example/",
        "/.//x",
        "/\r\nA: b",
    ] {
        let reply = browser.clone().get(&format!("/sign-in?{}", crate::site::query(&[("next", next)])));
        assert!(["/", "/A:%20b"].contains(&reply.header("location")), "{next}");
    }
    // A sign-in opens no tools, and a token no pages.
    let (name, value) = browser.cookie.split_once('=').unwrap();
    let mut with_token = browser.clone();
    with_token.cookie = format!("{name}={}", site.token(&["owner"]));
    assert_eq!([site.admits(value), with_token.get("/").status], [401, 303]);
}

#[test]
fn a_public_server_needs_https_and_a_second_factor() {
    assert!(vault().run(&["serve", "--listen", "0.0.0.0:0"]).contains("no public HTTPS address"));
    for url in ["http://notes.example", "https://notes.example/vault", "notes.example"] {
        assert!(
            with_settings(&format!("[serve]\npublic_url = '{url}'")).run(&["serve"]).contains("not an HTTPS address")
        );
    }
    let site = Site::of(with_settings("[serve]\npublic_url = 'https://Notes.example/'"));
    let mut browser = site.stranger().with("host", "notes.example").with("origin", "https://notes.example");
    let reply = browser.sign_in("owner", PASSPHRASE);
    assert!(reply.header("set-cookie").starts_with("__Host-"));
    assert!(["HttpOnly", "Secure", "SameSite=Lax"].iter().all(|it| reply.header("set-cookie").contains(it)));
    assert_eq!(reply.header("strict-transport-security"), "max-age=31536000");
    assert_eq!(browser.get("/documents/a.md").header("location"), "/account/factor?next=/documents/a.md");
    browser.get("/account/factor");
    assert_eq!(browser.post("/account/token", &[("name", "script")]).status, 401);
    enrol(&mut browser);
    assert_eq!(browser.get("/documents/a.md").status, 200);
    assert!(
        browser
            .post("/account/factor/remove", &[("id", "totp"), ("passphrase", PASSPHRASE)])
            .text
            .contains("your last")
    );
    let described = browser.with("x-forwarded-host", "other.example").get("/.well-known/oauth-authorization-server");
    assert_eq!(described.json()["issuer"], "https://notes.example");
}

#[test]
fn floods_are_refused_and_only_a_named_proxy_can_say_whose_they_are() {
    for (settings, anothers) in [("", 429), ("[serve]\nproxies = ['127.0.0.1']", 201)] {
        let site = Site::of(with_settings(settings));
        let register = |from: &str| {
            let client = json!({"redirect_uris": ["https://app.example/back"]});
            site.stranger().with("x-forwarded-for", from).post_json("/oauth/register", &client).status
        };
        assert!((0..20).all(|number| register(&format!("198.51.100.{number}, 192.0.2.1")) == 201));
        assert_eq!([register("192.0.2.1"), register("192.0.2.2")], [429, anothers]);
    }
}

#[test]
fn a_body_that_is_too_large_is_refused_before_it_is_sent() {
    let site = Site::of(vault());
    let (token, own, strangers) = (site.token(&["owner"]), site.signed_in("owner").cookie, site.stranger().cookie);
    let address = site.printed["listen"].as_str().unwrap();
    for (path, cookie, bytes, expected) in [
        ("/oauth/register", &own, 70_000, b"HTTP/1.1 413"),
        ("/sign-in", &own, 70_000, b"HTTP/1.1 413"),
        ("/new", &own, 9_000_000, b"HTTP/1.1 413"),
        ("/new", &strangers, 70_000, b"HTTP/1.1 401"),
        ("/mcp", &own, 9_000_000, b"HTTP/1.1 413"),
    ] {
        let mut stream = std::net::TcpStream::connect(address).unwrap();
        let headers =
            format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nCookie: {cookie}\r\nContent-Length: {bytes}");
        write!(stream, "POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, expected, "{path}");
    }
}

#[test]
fn a_connection_that_is_silent_unfinished_or_idle_is_closed() {
    let site = Site::as_it_is(vault().set("ROOTNOTE_TEST_FAULTS", "impatient-server"));
    let request = "GET /assets/icon.svg HTTP/1.1\r\nHost: localhost\r\n\r\n";
    for sent in ["", request.trim_end(), request] {
        let mut stream = std::net::TcpStream::connect(site.printed["listen"].as_str().unwrap()).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream.read_to_end(&mut Vec::new()).expect(sent);
    }
}

#[test]
fn no_path_reaches_outside_the_vault_or_into_what_it_hides() {
    let folder = vault();
    for path in [
        "../out.md",
        "../out.png",
        ".obsidian/x.md",
        ".obsidian/x.png",
        ".env",
        "private/x.md",
        "private/x.png",
        "ignored.png",
    ] {
        folder.write(path, "hidden-text");
    }
    folder.write(".gitignore", "ignored.png\n");
    folder.write(".rootnote/config.toml", "exclude = ['private/']");
    #[cfg(unix)]
    for (link, to) in [("link.md", "out.md"), ("link.png", "out.png"), ("up", "")] {
        std::os::unix::fs::symlink(folder.outside(to), folder.root.join(link)).unwrap();
    }
    let site = Site::of(folder);
    let (mut browser, outside) = (site.signed_in("owner"), site.folder.outside("out.md"));
    let paths = "../out.md ..%2Fout.png %2e%2e/out.md ..%5Cout.png .obsidian/x.md .obsidian/x.png .env .git/config \
        private/x.md private/x.png ignored.png link.md link.png up/out.md up/out.png";
    let before = contents(site.folder.root.parent().unwrap());
    for path in paths.split(' ').chain([outside.to_str().unwrap(), "a.md%00", &"x".repeat(3_000)]) {
        for page in ["documents", "edit", "graph"] {
            let reply = browser.get(&format!("/{page}/{path}"));
            assert!(
                [400, 404].contains(&reply.status) && !reply.text.contains("hidden-text"),
                "{page} {path}: {}",
                reply.status
            );
        }
        let preview = browser.post("/preview", &[("path", path), ("text", &format!("![[{path}]] ![]({path}) ![[#]]"))]);
        assert!(!preview.text.contains("hidden-text"), "{path}");
        assert_eq!(browser.post(&format!("/edit/{path}"), &[("text", "x"), ("version", "0")]).status, 400, "{path}");
    }
    for path in ["../new.md", ".obsidian/new.md", ".git/hooks/new", "private/new.md", "/new.md", "new.js"] {
        assert_eq!(browser.post("/new", &[("path", path), ("text", "x")]).status, 400, "{path}");
    }
    let mut after = contents(site.folder.root.parent().unwrap());
    after.retain(|path, bytes| !path.starts_with("home/") && before.get(path) != Some(bytes));
    assert_eq!(after.keys().collect::<Vec<_>>(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn attachments_are_shown_in_a_sandbox_or_only_saved() {
    let site = Site::of(Folder::with(&[
        ("a.SVG", "<svg/>"),
        ("b\"\r\nSet-Cookie: x.html", "<script>"),
        ("c.mp4", "0123456789"),
    ]));
    let mut browser = site.signed_in("owner");
    let (picture, page) = (browser.get("/documents/a.SVG"), browser.get("/documents/b%22%0D%0ASet-Cookie:%20x.html"));
    assert!(picture.header("content-security-policy").starts_with("sandbox;"));
    assert_eq!(
        [picture.header("content-type"), &picture.text, picture.header("content-disposition")],
        ["image/svg+xml", "<svg/>", ""]
    );
    assert_eq!(
        [page.header("content-type"), page.header("content-disposition"), page.header("set-cookie")],
        ["application/octet-stream", "attachment; filename*=UTF-8''b%22%0D%0ASet-Cookie%3A%20x.html", ""]
    );
    assert_eq!(browser.with("range", "bytes=2-4").get("/documents/c.mp4").text, "234");
}

#[test]
fn notes_that_are_huge_nested_or_circular_still_get_a_page() {
    let (nested, quoted, huge) = ("<div>".repeat(100_000), ">".repeat(100_000) + " deep", "word ".repeat(500_000));
    let circular = "![[circle]] ![[other]]\n".repeat(2_000);
    let files = [
        ("nested.md", &*nested),
        ("quoted.md", &quoted),
        ("huge.md", &huge),
        ("circle.md", &circular),
        ("other.md", &circular),
    ];
    let site = Site::of(Folder::with(&files));
    let mut browser = site.signed_in("owner");
    for (path, shown) in [
        ("nested", "<pre>&lt;div&gt;"),
        ("quoted", "&gt; deep"),
        ("huge", "limit of 2 MB"),
        ("circle", "class=\"embed\""),
    ] {
        let reply = browser.get(&format!("/documents/{path}.md"));
        assert!(reply.status == 200 && reply.text.contains(shown), "{path}");
    }
}

#[test]
fn what_the_person_types_is_theirs_and_no_client_passes_for_them() {
    let site = Site::of(vault());
    let token = site.token(&["owner", "rootnote web", "--write"]);
    site.signed_in("owner").post("/new", &[("path", "typed"), ("text", "By the person")]);
    site.call(&token, "create_note", json!({"title": "called", "text": "By an agent"}));
    let is_agents = |note| site.folder.call("knowledge", json!({"note": note}))["notes"][0]["by_agents"].clone();
    assert_eq!([is_agents("typed"), is_agents("called")], [false, true]);
}

#[test]
fn a_long_note_is_confirmed_only_once_its_last_section_is() {
    let text: String = (0..400).map(|part| format!("## Part {part}\nText {part}\n")).collect();
    let site = Site::of(vault());
    let mut browser = site.signed_in("owner");
    browser.post("/new", &[("path", "long"), ("text", &text)]);
    let version = site.folder.version("long");
    let mut confirm = |parts: std::ops::Range<usize>| {
        let sections: Vec<_> = parts.map(|it| format!("part-{it}")).collect();
        let mut fields = vec![("note", "long.md"), ("version", version.as_str().unwrap())];
        fields.extend(sections.iter().map(|it| ("section", it.as_str())));
        assert_eq!(browser.post("/confirm", &fields).status, 303);
        ["/documents/long.md", "/"].map(|page| browser.get(page).text.contains(">Confirmed<"))
    };
    assert_eq!([confirm(0..399), confirm(399..400)], [[false; 2], [true; 2]]);
    assert_eq!(site.folder.json(&["knowledge", "show", "long"])["reads"], 3);
}

#[test]
fn a_form_may_be_long_but_with_too_many_fields_it_is_refused_and_never_cut() {
    let site = Site::of(vault());
    let mut fields = vec![("path", "c"); 1_300];
    fields.push(("text", "Typed last"));
    assert_eq!(site.signed_in("owner").post("/new", &fields).status, 413);
    let long = [("path", "c"), ("text", &"word ".repeat(20_000))];
    assert_eq!(site.signed_in("owner").post("/new", &long).status, 303);
}

#[test]
fn a_blank_id_names_no_change() {
    assert_eq!(Site::of(vault()).signed_in("owner").get("/changes/%20").status, 400);
}

#[test]
fn the_tree_opens_to_a_note_and_search_finds_the_start_of_a_name() {
    let files =
        [("a/b/Q3_Plan.md", ""), ("a/b c/Öl-plan.md", ""), ("a/gone.md", "---\narchived: true\n---"), ("z.md", "")];
    let site = Site::of(Folder::with(&files));
    let mut browser = site.signed_in("owner");
    let mut linked = |page: &str, start: &str, end: &str| {
        let part = browser.get(page).between(start, end).unwrap();
        part.split("href=\"/documents/").skip(1).map(|it| it.split('"').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let tree = "class=\"tree\"";
    assert_eq!(linked("/documents/a/b/Q3_Plan.md", tree, "</nav>"), "a a/b a/b/Q3_Plan.md a/b%20c z.md");
    assert_eq!(linked("/search?q=pl", tree, "</nav>"), "a z.md");
    for (query, found) in [("q3-pl", "a/b/Q3_Plan.md"), ("%C3%B6L+pl", "a/b%20c/%C3%96l-plan.md")] {
        assert!(
            linked(&format!("/search?typing=1&q={query}"), "class=\"hits\"", "</ul>").starts_with(found),
            "{query}"
        );
    }
    assert_eq!(browser.get("/documents/a/none").status, 404);
}

#[test]
fn a_note_that_has_ceased_to_be_valid_is_marked_wherever_it_is_found() {
    let site = Site::of(Folder::with(&[("a.md", "---\nvalid_to: 2020-01-01\n---\nmarmalade")]));
    let found = site.call(&site.token(&["owner"]), "search", json!({"query": "marmalade"}));
    assert_eq!(found["results"][0]["metadata"]["stale"], true);
    let mut browser = site.signed_in("owner");
    assert!(browser.get("/search?q=marmalade").text.contains("out of date"));
    assert!(browser.get("/documents/a.md").text.contains("ceased to be valid"));
}
