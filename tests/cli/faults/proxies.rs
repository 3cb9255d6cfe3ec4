//! Proxies, and a server under a private CA.

use std::process::Command;

use crate::support::server::{Reply, Server, response};
use crate::support::{Site, Started, wait_until};

/// Serves demo 1.0 over TLS, and gives its address.
fn private_server(site: &Site) -> (Started, String) {
    let (_, sha256) = site.demo_archive();
    site.shell(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
         $new -subj /CN=ca -keyout ca.key -out ca.pem 2>&1
         $new -subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
              -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>&1",
    );
    let mut server = Command::new("openssl");
    server.args("s_server -accept 127.0.0.1:0 -WWW -cert ../cert.pem -key ../key.pem".split(' '));
    server.current_dir(site.path("sources"));
    let server = site.start(server, "server.log");
    let address = || {
        site.read("server.log")
            .lines()
            .find_map(|line| line.strip_prefix("ACCEPT ").map(str::to_owned))
    };
    wait_until("the server listens", || address().is_some());
    site.demo_from(&[&format!("https://{}", address().unwrap())], &sha256);
    (server, address().unwrap())
}

#[test]
fn a_proxy_is_used_unless_no_proxy_names_the_host() {
    let site = Site::new();
    let (bytes, sha256) = site.demo_archive();
    let proxy = Server::start(move |_, _| response("200 OK", &bytes));
    let origin = Server::start(|_, _| response("403 Forbidden", b""));
    site.demo_from(&[&origin.url], &sha256);
    site.run_with(&[("http_proxy", &proxy.url), ("no_proxy", "127.0.0.1")], "install demo")
        .code(1)
        .says("403");
    site.run_with(&[("http_proxy", &proxy.url)], "install demo").code(0);
    assert!(proxy.requests()[0].starts_with(&format!("get {}/demo", origin.url)));
}

#[requires::tools("openssl")]
#[test]
fn a_private_ca_is_trusted_only_when_it_is_named_and_the_clock_is_right() {
    let mut site = Site::new();
    let _server = private_server(&site);
    site.run("install demo").code(1).says("SSL_CERT_FILE");
    site.set("SSL_CERT_FILE", site.path("ca.pem"));
    for days in [-9, 9] {
        site.run_with_clock_off(days * 86_400, site.command("install demo"))
            .code(1)
            .says("its certificate is not valid on")
            .says("if that is not today, this machine's clock is off");
    }
    site.run("install demo").code(0);
}

#[requires::tools("openssl")]
#[test]
fn https_goes_through_a_proxy_that_wants_a_password() {
    let mut site = Site::new();
    let (_server, address) = private_server(&site);
    site.set("SSL_CERT_FILE", site.path("ca.pem"));
    // me:hunter2, in base64 and lower case.
    let proxy = Server::start(move |_, head| {
        match head.contains("proxy-authorization: basic bwu6ahvudgvymg==") {
            true => Reply::Tunnel(address.clone()),
            false => response("407 Who Are You", b"").into(),
        }
    });
    let through = |login: &str| {
        site.run_with(&[("https_proxy", &proxy.url.replace("//", login))], "install demo")
    };
    through("//me:hunter1@")
        .code(1)
        .says("the proxy wants a name and password")
        .never_says("hunter");
    through("//me:hunter2@").code(0).never_says("hunter");
    assert!(proxy.requests()[1].starts_with("connect 127.0.0.1:"));
}
