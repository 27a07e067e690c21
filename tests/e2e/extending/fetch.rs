use crate::support::*;

fn fetch(site: &Site, path: &str) -> Reply {
    call("fetch", json!({"url": format!("{}{path}", site.url())}))
}

fn site_leading_to(other: &Site) -> Site {
    let (site, other) = (Site::on(ELSEWHERE), other.url());
    site.answer_with(move |head, _| {
        let html = |page: &str| ("200 OK\r\ncontent-type: text/html".to_owned(), page.to_owned());
        match head.split(' ').nth(1).unwrap() {
            "/page" => html("<script>if (a<b) hidden()</script><h1>Prices &amp; more</h1><p>See <a href='/list'>the list</a>.\x1b[2J"),
            "/moved" => ("302 Found\r\nlocation: /page".into(), String::new()),
            "/away" => (format!("302 Found\r\nlocation: {other}/secret"), String::new()),
            "/circle" => ("302 Found\r\nlocation: /circle".into(), String::new()),
            "/deep" => html(&("<div><b id=1></div><div>".repeat(50_000) + "the bottom")),
            "/long" => ("200 OK".into(), "漢".repeat(15_000) + "the end"),
            _ => ("404 Not Found".into(), "Nothing here.".into()),
        }
    });
    site
}

#[test]
fn a_page_arrives_as_text_and_each_host_on_the_way_must_be_allowed() {
    let (project, other) = (Project::new(), Site::on(ELSEWHERE));
    let site = site_leading_to(&other);
    assert_has(
        project.run(&["--no-sandbox"], [fetch(&site, "/page")]).output(0, false),
        "is not an allowed host",
    );
    assert_eq!(site.heard(), "");

    let pages =
        ["/moved", "/away", "/circle", "/deep", "/none", "/long"].map(|path| fetch(&site, path));
    let more = [
        json!({"url": format!("{}/long", site.url()), "offset": 30_001}),
        json!({"url": "file:///etc/hosts"}),
    ];
    let run = project.run(
        &["--allow-host", &site.host()],
        pages.into_iter().chain(more.map(|it| call("fetch", it))),
    );
    let page = run.output(0, true);
    ["# Prices & more", "the list", "/list"].iter().for_each(|it| assert_has(&page, it));
    ["hidden", "<p>", "\x1b"].iter().for_each(|it| assert_lacks(&page, it));
    let refusal = format!("{} is not an allowed host", other.host());
    for (index, why) in [(1, &*refusal), (2, "redirects over 10"), (4, "[404 from"), (7, "no http")]
    {
        assert_has(run.output(index, false), why);
    }
    assert_has(run.output(3, true), "the bottom");
    assert_has(run.output(5, true), "Go on with offset 30000.");
    assert!(run.output(6, true).ends_with("the end") && other.heard().is_empty());
}

#[test]
fn a_new_host_is_one_key() {
    let (project, site) = (Project::new(), Site::on(ELSEWHERE));
    let terminal = project.open(&["go"], [fetch(&site, "/docs")]);
    terminal.expect("for: fetch http://");
    terminal.expect("y once");
    terminal.press("y");
    terminal.expect("Done.");
    assert_has(project.model.last().last("tool"), "GET /docs");
}
