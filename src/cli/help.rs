//! The list of commands in `--help`, grouped by who uses them. clap has headings only for options.

use clap::Command;
use itertools::Itertools;

const GROUPS: [(&str, &[&str]); 4] = [
    (
        "For researchers, to certify a threshold",
        &["calibrate", "label", "monitor", "fit", "sweep", "learn", "merge"],
    ),
    ("For CI, to test a policy", &["init", "test", "compare", "explore", "run", "decide", "ask", "serve"]),
    ("For auditors, to check a record", &["replay", "export", "conform", "keygen"]),
    ("For your shell", &["completions"]),
];

pub(super) fn grouped_by_user(parser: Command) -> Command {
    let (heading, name) = (parser.get_styles().get_header(), parser.get_styles().get_literal());
    let line = |command: &Command| {
        format!("  {name}{:<11}{name:#}  {}\n", command.get_name(), command.get_about().unwrap_or_default())
    };
    let group = |(title, commands): &(&str, &[&str])| {
        let lines = commands.iter().filter_map(|command| parser.find_subcommand(command)).map(line).join("");
        format!("{heading}{title}:{heading:#}\n{lines}\n")
    };
    let groups = GROUPS.iter().map(group).join("");
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    parser.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let parser = crate::cli::Cli::command();
        let grouped = GROUPS.iter().flat_map(|(_, commands)| commands.iter().copied()).sorted();
        assert_eq!(
            grouped.collect_vec(),
            parser.get_subcommands().map(Command::get_name).sorted().collect_vec()
        );
    }
}
