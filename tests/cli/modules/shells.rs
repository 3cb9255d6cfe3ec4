//! `env`, evaluated by each real shell.

use super::{AWKWARD, install_labelled};
use crate::support::{Ran, Site};

/// Each shell's command, and how its users take in the lines.
const SHELLS: [(&str, &str); 4] = [
    ("bash", r#"eval "$($BUILDHPC env labelled --shell bash)""#),
    ("zsh", r#"eval "$($BUILDHPC env labelled --shell /bin/zsh)""#),
    ("fish", "$BUILDHPC env labelled --shell fish | source"),
    ("tcsh", r#"eval "`$BUILDHPC env labelled --shell csh`""#),
];

fn variables_in(site: &Site, (shell, line): (&str, &str), before: &str) -> String {
    let show =
        "printenv LABEL; printenv PKG_CONFIG_PATH; printenv MANPATH; /usr/bin/which labelled";
    site.write("script", &format!("{line}\n{show}\n"));
    let said = site.shell(&format!("{before} LC_ALL=C.UTF-8 {shell} script; test ! -e owned"));
    said.replace(site.prefix("labelled").to_str().unwrap(), "P")
}

#[requires::tools("bash", "zsh", "fish", "tcsh")]
#[test]
fn every_shell_gets_the_same_variables() {
    let site = Site::new();
    install_labelled(&site, AWKWARD);
    for shell in SHELLS {
        assert_eq!(
            variables_in(&site, shell, ""),
            format!("{AWKWARD}\nP/lib/pkgconfig\nP/share/man:\nP/bin/labelled\n"),
            "{shell:?}"
        );
        assert_eq!(
            variables_in(&site, shell, "PKG_CONFIG_PATH='/a b:/c*' MANPATH=/m"),
            format!("{AWKWARD}\nP/lib/pkgconfig:/a b:/c*\nP/share/man:/m\nP/bin/labelled\n"),
            "{shell:?}"
        );
    }
}

#[requires::tools("bash", "zsh", "fish")]
#[test]
fn a_line_break_stays_text_or_is_refused_by_name() {
    let site = Site::new();
    install_labelled(&site, "one\ntouch owned");
    for shell in &SHELLS[..3] {
        assert!(variables_in(&site, *shell, "").starts_with("one\ntouch owned\n"), "{shell:?}");
    }
    let refused: Ran = site.run("env labelled --shell csh").code(2).says("the value of LABEL");
    assert_eq!(refused.stdout, "");
    site.run("env labelled --shell fsh").code(2).says("did you mean");
}
