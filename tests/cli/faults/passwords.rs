//! The passwords in URLs reach the server, and nothing that is printed or written.

use crate::support::Site;
use crate::support::package::{release, sha256};
use crate::support::server::{Server, response};

const SECRET: &str = "hunter2";

#[test]
fn no_output_and_no_file_holds_a_password() {
    let site = Site::new();
    let good = Server::of_folder(site.path("sources"));
    let bad = Server::start(|_, _| response("403 Forbidden", b""));
    let [good_url, bad_url] =
        [&good, &bad].map(|server| server.url.replace("//", &format!("//me:{SECRET}@")));
    let digest = sha256(&site.package("demo", "1.0").archive());
    site.demo_from(&[&bad_url, &good_url], &digest);
    site.shell(&format!(
        "sed -i 's/tar.gz/&?token={SECRET}/' recipes/demo.toml; $BUILDHPC cache keygen key"
    ));
    let places = format!(
        "packages = ['demo']\nmirror = '{bad_url}'\ncache = '{bad_url}/?s={SECRET}'\ntrust = 'key.pub'"
    );
    site.write("buildhpc.toml", &places);
    for arguments in [
        "plan --json",
        "plan --script",
        "info demo --json",
        "install --json --timings",
        "verify demo --html proof.html --junit proof.xml",
        "mirror carried --json",
        "cache push pushed --key key",
        "export",
        "list --json",
        "check demo --rebuild",
        &format!("init demo --file new.toml --mirror {bad_url}"),
    ] {
        site.run(arguments).code(0).never_says(SECRET);
    }
    assert!(good.requests()[0].contains(SECRET) && good.requests()[0].contains("authorization"));
    site.run_with(&[("https_proxy", &bad_url)], "doctor --bundle bundle.tar.gz").never_says(SECRET);
    site.shell("rm -r store home/.cache; gunzip bundle.tar.gz");
    site.demo_from(&[&bad_url], &digest);
    site.run("install").code(1).says("403").never_says(SECRET);
    site.run("install demo --store other --mirror sources").code(0);
    assert_eq!(
        site.shell(&format!("grep -rl {SECRET} . | sort")),
        "./buildhpc.toml\n./recipes/demo.toml\n"
    );
}

#[test]
fn a_complaint_about_a_url_does_not_repeat_its_password() {
    let site = Site::new();
    for url in [format!("ftp://me:{SECRET}@127.0.0.1"), format!("http://me:{SECRET}/x@127.0.0.1")] {
        site.demo_from(&[&url], &"ab".repeat(32));
        site.run("plan demo").code(2).says("127.0.0.1").never_says(SECRET);
        site.run(&format!("plan ucx --offline --mirror {url}"))
            .code(2)
            .says("127.0.0.1")
            .never_says(SECRET);
        site.write("other.toml", &format!("cache = '{url}'"));
        site.run("plan --file other.toml").code(2).says("127.0.0.1").never_says(SECRET);
    }
}

#[test]
fn a_password_follows_redirects_only_on_its_own_host() {
    let site = Site::new();
    let (file, sha256) = site.demo_archive();
    let moved = |to: &str| response(&format!("302 Found\r\nLocation: {to}"), b"");
    let other =
        Server::start(
            move |earlier, _| if earlier == 0 { moved("/file") } else { response("200 OK", &file) },
        );
    let far = other.url.clone();
    let own = Server::start(move |earlier, _| moved(if earlier == 0 { "/again" } else { &far }));
    site.demo_from(&[&own.url.replace("//", &format!("//me:{SECRET}@"))], &sha256);
    site.run("install demo").code(0);
    let with_password = |server: &Server| {
        server.requests().iter().filter(|head| head.contains("authorization")).count()
    };
    assert_eq!((with_password(&own), with_password(&other), other.requests().len()), (2, 0, 2));
}

#[test]
fn a_lock_loses_the_password_and_nothing_else() {
    let site = Site::new();
    let url = format!("http://me:{SECRET}@127.0.0.1:9/@scope/demo.tar.gz?ref=v1&jwt={SECRET}");
    let argument = "--repo=ssh://git@host/x?author=me";
    let releases = format!("# once at {url}\n{}", release("1.0", &[(&url, &"ab".repeat(32))]));
    site.recipe("demo", "", &releases, &format!("args = ['{argument}']"));
    site.write("buildhpc.toml", "packages = ['demo']");
    site.run("lock").code(0);
    let lock = site.read("buildhpc.lock");
    assert!(!lock.contains(SECRET) && lock.contains(argument), "{lock}");
    assert!(lock.contains("url = \"http://127.0.0.1:9/@scope/demo.tar.gz?ref=v1&jwt=\""), "{lock}");
    site.shell("rm recipes/demo.toml");
    site.run("plan --locked").code(0);
}
