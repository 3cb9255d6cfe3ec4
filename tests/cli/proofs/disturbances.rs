//! A run that is suspended, or that shares its CPUs.

use rustix::process::Signal;
use serde_json::Value;

use super::{assert_blames, assert_fails, faulty_mpi};
use crate::support::{Site, wait_until};

#[requires::open_mpi]
#[test]
fn time_spent_suspended_is_not_a_hang() {
    let site = Site::new();
    faulty_mpi(&site, "pause");
    let verify = site.start(site.command("verify --mpi mpi --timeout 10"), "log");
    wait_until("both ranks wait", || {
        site.has("processes") && site.read("processes").lines().count() == 4
    });
    verify.signal(Signal::STOP);
    // Past the time limit, and past the ranks' own, which is 10 s later.
    site.shell("kill -STOP $(cat processes); sleep 21; touch processes.go; kill -CONT $(cat processes) || true");
    verify.signal(Signal::CONT);
    verify.finish().code(0);
    assert_eq!(site.read("processes").lines().count(), 4, "the launch was repeated");
}

/// Writes a baseline in which every path had this bandwidth.
fn write_baseline(site: &Site, gb_per_s: f64) {
    faulty_mpi(site, "none");
    let mut proof = site.run("verify --mpi mpi --json").code(0).json();
    for path in proof["paths"].as_array_mut().unwrap() {
        for sample in path["samples"].as_array_mut().unwrap() {
            sample["best_gb_per_s"] = Value::from(gb_per_s);
        }
    }
    site.write("baseline.json", &proof.to_string());
}

#[requires::open_mpi]
#[test]
fn one_slow_measurement_is_not_a_regression() {
    let site = Site::new();
    write_baseline(&site, 0.05);
    faulty_mpi(&site, "slow-once");
    site.run("verify --mpi mpi --baseline baseline.json").code(0).says("no regression");
}

#[requires::open_mpi]
#[test]
fn a_lasting_regression_names_the_cpu_load_and_is_the_nodes() {
    let site = Site::new();
    write_baseline(&site, 1e6);
    site.write("machine/proc/loadavg", "64.02 60.51 41.30 65/912 4242\n");
    let ran = site.run("verify --mpi mpi --baseline baseline.json --json").code(1);
    assert_fails(&ran, "baseline", "at best in 3 runs; CPU load: 64 other task(s)");
    assert_blames(&ran, "baseline", "node");
}
