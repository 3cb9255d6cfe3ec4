//! The cases that grow a store: in entries, files, stacks, or the size of one file.

use std::path::Path;

use walkdir::os::unix::MetadataExt;

use crate::Result;
use crate::site::{Cost, Site};

const PUSH: &str = "cache push cache --key key";
const FROM_CACHE: &str = "--cache cache --trust key.pub --cache-only";

/// A tenth of the entries were asked for, and each of those has nine dependencies.
pub fn verify(site: &Site, entries: usize) -> Result<Cost> {
    let release = site.release("")?;
    let mut install = String::from("install --no-verify");
    for top in 0..entries / 10 {
        let mut body = release.clone();
        for dependency in 0..9 {
            site.recipe(&format!("dep{top}x{dependency}"), &release)?;
            body += &format!("[[needs]]\npackage = 'dep{top}x{dependency}'\n");
        }
        site.recipe(&format!("top{top}"), &body)?;
        install += &format!(" top{top}");
    }
    site.run(&install)?;
    // The store's size before each run, and after the last.
    let mut sizes = Vec::new();
    let cost = site.measure("verify", 0, || {
        sizes.push(bytes_below(&site.path("store"))?);
        Ok(())
    })?;
    sizes.push(bytes_below(&site.path("store"))?);
    Ok(Cost { remark: format!("{} bytes of proofs filed", sizes[1] - sizes[0]), ..cost })
}

/// A file with several names counts once.
fn bytes_below(directory: &Path) -> Result<u64> {
    let mut sizes = std::collections::HashMap::new();
    for entry in walkdir::WalkDir::new(directory) {
        let metadata = entry?.metadata()?;
        if !metadata.is_dir() {
            sizes.insert(metadata.ino(), metadata.len());
        }
    }
    Ok(sizes.values().sum())
}

pub fn repair(site: &Site, extra_files: usize) -> Result<Cost> {
    install_one(site, "")?;
    site.run(PUSH)?;
    let prefix = site.run("prefix one")?;
    site.measure(&format!("check --repair {FROM_CACHE}"), 0, || {
        (0..extra_files).try_for_each(|file| {
            site.write(&format!("{}/extra/{}/file{file}.h", prefix.trim(), file / 100), "")
        })
    })
}

/// Each stack has a build of its own, and all share one dependency.
pub fn idle_install(site: &Site, stacks: usize) -> Result<Cost> {
    let release = site.release("")?;
    site.recipe("dep", &release)?;
    let rest = "[[needs]]\npackage = 'dep'\n[options.n]\nsummary = 'A number'\ndefault = '0'\n";
    site.recipe("top", &(release + rest))?;
    let stack = |number| format!("[stack.s{number}.top]\nn = '{number}'\n");
    site.configure(&format!("packages = ['top']\n{}", (0..stacks).map(stack).collect::<String>()))?;
    site.run("install")?;
    site.measure("install", 0, || Ok(()))
}

pub fn push(site: &Site, megabytes: usize) -> Result<Cost> {
    install_large_binary(site, megabytes)?;
    site.measure(PUSH, 0, || clear(&site.path("cache")))
}

pub fn from_cache(site: &Site, megabytes: usize) -> Result<Cost> {
    install_large_binary(site, megabytes)?;
    site.run(PUSH)?;
    site.measure(&format!("install one --store moved {FROM_CACHE}"), 0, || {
        clear(&site.path("moved"))
    })
}

fn install_large_binary(site: &Site, megabytes: usize) -> Result<()> {
    install_one(
        site,
        &format!("echo $PREFIX > $STAGE/lib.a; truncate -s {megabytes}MB $STAGE/lib.a"),
    )
}

fn install_one(site: &Site, script: &str) -> Result<()> {
    site.recipe("one", &site.release(script)?)?;
    site.run("install one")?;
    site.run("cache keygen key").map(drop)
}

fn clear(directory: &Path) -> Result<()> {
    if directory.exists() {
        fs_err::remove_dir_all(directory)?;
    }
    Ok(())
}
