//! The cases that grow an input: a patch, or a benchmark's log.

use crate::Result;
use crate::site::{Cost, Site};

const RUN: &str = include_str!("../../tests/tables/four-ranks.log");
const REPORT: &str = "report run.log --html report.html --junit report.xml";

pub fn stale_patch(site: &Site, lines: usize) -> Result<Cost> {
    patch_of(site, lines, |number| format!("line {number}\n"))
}

/// Lines that are all alike make every place in the file a near match.
pub fn alike_patch(site: &Site, lines: usize) -> Result<Cost> {
    patch_of(site, lines, |_| "0x00, 0x00,\n".into())
}

/// One hunk that fits in all but its last line, against a file twice as long.
fn patch_of(site: &Site, lines: usize, line: fn(usize) -> String) -> Result<Cost> {
    site.write("source/table.h", &(0..2 * lines).map(line).collect::<String>())?;
    let removed: String = (0..lines - 1).map(|number| format!("-{}", line(number))).collect();
    let patch = format!("--- a/table.h\n+++ b/table.h\n@@ -1,{lines} +1 @@\n{removed}-old\n+new\n");
    site.write("recipes/stale.patch", &patch)?;
    site.recipe("one", &(site.release("")? + "[[patch]]\nfile = 'stale.patch'\n"))?;
    let cost = site.measure("install one", 1, || Ok(()))?;
    let said = fs_err::read_to_string(site.path("stderr"))?;
    if !said.contains("hunk #1") {
        return Err(format!("the install failed, but not at the patch\n{said}").into());
    }
    Ok(cost)
}

pub fn long_run(site: &Site, rows: usize) -> Result<Cost> {
    write_long_run(site, rows)?;
    site.measure(REPORT, 0, || Ok(()))
}

pub fn many_runs(site: &Site, runs: usize) -> Result<Cost> {
    site.write("run.log", &RUN.repeat(runs))?;
    site.measure(REPORT, 0, || Ok(()))
}

pub fn as_json(site: &Site, rows: usize) -> Result<Cost> {
    write_long_run(site, rows)?;
    site.measure(&format!("{REPORT} --json"), 0, || Ok(()))
}

fn write_long_run(site: &Site, rows: usize) -> Result<()> {
    let (lines, is_comment) = (RUN.split_inclusive('\n'), |line: &&str| line.starts_with('#'));
    let header = lines.clone().take_while(is_comment);
    let body = lines.clone().filter(|line| !is_comment(line)).cycle().take(rows);
    let footer = lines.skip_while(is_comment).filter(is_comment);
    site.write("run.log", &header.chain(body).chain(footer).collect::<String>())
}
