use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use proptest::prelude::*;
use regex::Regex;

use super::catalog::Catalog;
use super::pattern::Pattern;
use super::{Diagnosis, diagnose, excerpt};

const NO_SLOTS: &str = "There are not enough slots available in the system to satisfy the 4";

/// Each log of a folder, named by its file up to the first dot.
fn logs(folder: &str) -> Vec<(String, Vec<u8>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/logs")
        .join(folder);
    let logs: Vec<_> = (fs::read_dir(folder).unwrap())
        .map(|entry| {
            let path = entry.unwrap().path();
            let name = path.file_prefix().unwrap().to_str().unwrap();
            (name.to_owned(), fs::read(&path).unwrap())
        })
        .collect();
    assert!(!logs.is_empty());
    logs
}

fn answer(log: impl AsRef<[u8]>) -> Vec<Diagnosis> {
    diagnose(log.as_ref()).unwrap()
}

fn ids(log: impl AsRef<[u8]>) -> Vec<String> {
    answer(log).into_iter().map(|found| found.id).collect()
}

fn decorated(log: &[u8], before: &[u8], after: &[u8]) -> Vec<u8> {
    log.split(|&byte| byte == b'\n')
        .flat_map(|line| [before, line, after].concat())
        .collect()
}

#[test]
fn each_failing_log_gives_its_own_signature_first() {
    let wrong: Vec<_> = (logs("failing").into_iter())
        .map(|(name, log)| (name, ids(log)))
        .filter(|(name, ids)| ids.first() != Some(name))
        .collect();
    assert_eq!(wrong, []);
}

#[test]
fn each_signature_has_its_own_id_and_a_log() {
    let signatures = &Catalog::built_in().unwrap().signatures;
    let ids: BTreeSet<_> = signatures
        .iter()
        .map(|signature| signature.id.clone())
        .collect();
    let logged: BTreeSet<_> = logs("failing").into_iter().map(|(name, _)| name).collect();
    assert_eq!(ids.len(), signatures.len());
    assert_eq!(
        ids.difference(&logged).collect::<Vec<_>>(),
        [] as [&String; 0]
    );
}

#[test]
fn healthy_and_unknown_logs_give_nothing() {
    for (name, log) in logs("healthy").into_iter().chain(logs("unknown")) {
        assert_eq!(answer(log), [], "{name}");
    }
}

#[test]
fn decoration_does_not_change_the_answer() {
    let decorations: [(&[u8], &[u8]); 9] = [
        (b"", b"\r\n"),
        (b"\x1b[01;31m\x1b[K", b"\x1b(B\x1b[m\n"),
        (b"\0\xff", b"\xc3\0\n"),
        (b"[1,0]<stderr>:", b"\n"),
        (
            b"Wed Nov  7 22:50:30 2018[prterun-n1-7@1,12]<stdout>: ",
            b"\n",
        ),
        (b" 3: ", b"\n"),
        (b"2026-03-01T10:20:30.1234567Z ", b"\n"),
        (b"gpu-07:4242:4250 [0] ", b"\n"),
        (b"[10:20:30] \x1b[32m[rank3]:\x1b[0m ", b"\r\n"),
    ];
    for (name, log) in logs("failing").into_iter().chain(logs("healthy")) {
        let plain = answer(&log);
        for (before, after) in decorations {
            assert_eq!(
                answer(decorated(&log, before, after)),
                plain,
                "{name} after {}",
                before.escape_ascii()
            );
        }
    }
}

#[test]
fn each_pattern_compiles_and_has_a_literal_worth_searching_for() {
    let weak: Vec<_> = (Catalog::built_in().unwrap().patterns.iter())
        .filter(|pattern| {
            pattern.regex().is_none()
                || pattern.text.contains(['\'', '`'])
                || pattern.text.contains("  ")
                || pattern.anchors().iter().any(|anchor| anchor.len() < 4)
        })
        .map(|pattern| &pattern.text)
        .collect();
    assert_eq!(weak, [] as [&String; 0]);
}

#[test]
fn each_placeholder_is_captured_whichever_pattern_matches() {
    let catalog = Catalog::built_in().unwrap();
    let placeholder = Regex::new(r"\{(\w+)\}").unwrap();
    for signature in &catalog.signatures {
        for found in placeholder.captures_iter(&format!("{} {}", signature.cause, signature.fix)) {
            let group = format!("(?<{}>", &found[1]);
            let captured = (signature.with.iter().chain([&signature.any])).any(|list| {
                list.iter()
                    .all(|&id| catalog.patterns[id].text.contains(&group))
            });
            assert!(captured, "{} of {}", &found[0], signature.id);
        }
    }
}

#[test]
fn anchors_hold_only_text_that_every_match_has() {
    let anchors = |text| Pattern::new(text).anchors();
    assert_eq!(anchors(r"ab(?:a longer option)?cdefg?"), ["cdef"]);
    assert_eq!(anchors(r"[a long \] class]\d{1,20}lib\.so"), ["lib.so"]);
    assert_eq!(anchors(r#"no "quoted" x"#), ["quoted"]);
    assert_eq!(anchors("either this|or that"), [""]);
    assert_eq!(anchors("(?s)one two three four"), ["one two", "three four"]);
}

#[test]
fn a_message_is_found_wherever_it_wraps() {
    for (at, _) in NO_SLOTS.match_indices(' ') {
        let log = format!("{}\n{}\n", &NO_SLOTS[..at], &NO_SLOTS[at + 1..]);
        assert_eq!(ids(&log), ["not-enough-slots"], "{log}");
    }
}

#[test]
fn a_message_is_found_anywhere_in_an_endless_line() {
    for offset in (16_300..16_400).step_by(9).chain([200_000]) {
        let padding = || io::repeat(b'x').take(offset);
        let found = diagnose(padding().chain(NO_SLOTS.as_bytes()).chain(padding())).unwrap();
        assert_eq!(found.len(), 1, "{offset}");
        assert!(
            found[0]
                .evidence
                .iter()
                .any(|line| line.contains("enough slots") && line.len() < 500)
        );
    }
}

#[test]
fn a_read_error_is_passed_on() {
    let folder = || fs::File::open(env!("CARGO_MANIFEST_DIR")).unwrap();
    assert_eq!(
        diagnose(folder()).unwrap_err().kind(),
        io::ErrorKind::IsADirectory
    );
    assert_eq!(
        excerpt(folder()).unwrap_err().kind(),
        io::ErrorKind::IsADirectory
    );
}

#[test]
fn excerpt_shows_the_first_error_and_not_the_last_line() {
    let compiling = "  CC       error.lo\n".repeat(40);
    let log = format!(
        "gcc -Werror -c a.c\n{compiling}b.c: In function 'f':\nb.c:3:1: error: first\n{compiling}\
         c.c:9:1: error: second\nmake: *** [Makefile:2: all] Error 1\n"
    );
    let lines = excerpt(log.as_bytes()).unwrap();
    assert_eq!(
        lines[2..4],
        ["b.c: In function 'f':", "b.c:3:1: error: first"]
    );
    assert_eq!(lines.len(), 15);
}

#[test]
fn excerpt_passes_over_errors_that_the_step_survived() {
    let log = "a.c:1:1: error: harmless\nmake: [Makefile:4: try] Error 1 (ignored)\n\
               conftest.c:1:1: error: expected\nchecking for x... no\n1\n2\n3\nconfigure: error: no x\n";
    assert_eq!(
        excerpt(log.as_bytes()).unwrap(),
        ["1", "2", "3", "configure: error: no x"]
    );
}

#[test]
fn excerpt_ends_at_makes_first_complaint_when_no_error_is_recognised() {
    let log =
        "generator gave up\nmake[1]: *** [Makefile:9: gen] Error 3\nmake: *** [all] Error 2\n";
    assert_eq!(
        excerpt(log.as_bytes()).unwrap(),
        [
            "generator gave up",
            "make[1]: *** [Makefile:9: gen] Error 3"
        ]
    );
}

#[test]
fn excerpt_falls_back_to_the_tail() {
    let numbers: Vec<_> = (1..=40).map(|number| number.to_string()).collect();
    assert_eq!(
        excerpt(numbers.join("\n").as_bytes()).unwrap(),
        numbers[25..]
    );
}

proptest! {
    #[test]
    fn noise_neither_hides_an_error_nor_reaches_the_terminal(noise in prop::collection::vec(any::<u8>(), 0..600)) {
        let log = [&noise, b"\n".as_slice(), NO_SLOTS.as_bytes(), &noise].concat();
        let found = answer(&log);
        prop_assert_eq!(&found[0].id, "not-enough-slots");
        for line in found[0].evidence.iter().chain(&excerpt(log.as_slice()).unwrap()) {
            prop_assert!(!line.contains(char::is_control), "{line:?}");
        }
    }
}
