//! A bad day: signals, crowds, full disks, wrong clocks and bad servers.

mod clocks;
mod contention;
mod disks;
mod hangups;
mod kills;
mod passwords;
mod proxies;
mod servers;
mod signals;

use crate::support::package::Package;
use crate::support::{Site, wait_until};

/// A package whose first build stays in its compile step until the file `release` is there, or its site is gone.
fn held_up<'a>(site: &'a Site, name: &str) -> Package<'a> {
    site.package(name, "1.0").before_compiling(
        "test -e $SITE/stuck || { echo $$$$ > $SITE/stuck; until test -e $SITE/release -o ! -d $SITE; do sleep 0.1; done; }",
    )
}

/// The id of the shell that is held up.
fn wait_for_build(site: &Site) -> String {
    wait_until("the build has started", || site.has("stuck") && site.read("stuck").ends_with('\n'));
    site.read("stuck")
}
