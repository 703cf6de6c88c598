//! Follows each page of the docs word for word.

use crate::server::Server;
use crate::support::*;

const SHOWN_URL: &str = "http://127.0.0.1:4005";

/// A `toml` block whose first line is `# NAME.toml` is saved under that name. In an `sh` block each
/// `dvasim` and `curl` line is run, and exits 0 unless it ends in `# exits N`. Returns how many ran.
fn follow(page: &str) -> usize {
    let (desk, mut server, mut ran) = (Desk::new().with(&repository().join("scenarios")), None::<Server>, 0);
    for (language, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if let ("toml", Some(name)) =
            (language, block.lines().next().and_then(|line| line.strip_prefix("# ")))
        {
            desk.write(name, block);
        }
        for line in block.replace("\\\n", "").lines().filter(|_| language == "sh") {
            let code = line.split_once("# exits ").map_or(0, |(_, code)| code[..1].parse().unwrap());
            if let Some(flags) = line.strip_prefix("dvasim serve") {
                server = Some(Server::start(&desk, flags.trim_end_matches('&')));
            } else if let Some(request) = line.strip_prefix(&format!("curl {SHOWN_URL}")) {
                let (server, words) = (server.as_ref().unwrap(), shlex::split(request).unwrap());
                let (status, reply) =
                    words.get(2).map_or_else(|| server.get(&words[0]), |body| server.post(&words[0], body));
                assert_eq!(status, 200, "{line}: {reply}");
            } else if line.starts_with("dvasim ") || line.starts_with("DVA_") {
                let url = server.as_ref().map_or("", |server| &server.url);
                desk.expect(code, &line.replacen("dvasim ", "", 1).replace(SHOWN_URL, url));
            } else {
                continue;
            }
            ran += 1;
        }
    }
    ran
}

#[test]
fn every_command_shown_works_and_every_link_leads_somewhere() {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut ran = 0;
    for path in docs.chain([repository().join("README.md")]) {
        let page = std::fs::read_to_string(&path).unwrap();
        ran += follow(&page);
        for link in page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let is_web = link.starts_with("https://");
            assert!(is_web || path.parent().unwrap().join(link).exists(), "{}: {link}", path.display());
        }
    }
    assert!(ran > 40);
}

#[test]
fn every_command_has_an_example_in_its_help_and_a_line_in_the_reference() {
    let (desk, reference) =
        (Desk::new(), std::fs::read_to_string(repository().join("docs/reference.md")).unwrap());
    let help = desk.expect(0, "--help").out;
    let listing = help.split_once("\nFor ").unwrap().1.split_once("\nOptions:").unwrap().0;
    let names: Vec<_> = listing
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !name.is_empty())
        .collect();
    assert_eq!(names.len(), 20);
    for name in names {
        assert_says(&desk.expect(0, &format!("{name} --help")).out, &[&format!("\n  dvasim {name}")]);
        assert_says(&reference, &[&format!("`{name}")]);
    }
}
