//! What a shell needs to know of the program.

use std::io::Write;

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use clap_mangen::Man;
use tabgrid::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Print the completions for a shell
    #[command(
        after_help = "Examples:\n  tabgrid completions bash > ~/.local/share/bash-completion/completions/tabgrid"
    )]
    Completions { shell: Shell },
    /// Print the manual page, or that of one command
    #[command(
        after_help = "Examples:\n  tabgrid man > ~/.local/share/man/man1/tabgrid.1\n  tabgrid man convert | man -l -"
    )]
    Man { command: Option<String> },
}

impl Command {
    pub fn run(self) -> Result<()> {
        let (mut program, mut text) = (crate::Arguments::command(), Vec::new());
        program.build();
        match self {
            Self::Completions { shell } => clap_complete::generate(shell, &mut program, "tabgrid", &mut text),
            Self::Man { command: None } => Man::new(program).render(&mut text)?,
            Self::Man { command: Some(name) } => {
                let known = program.get_subcommands().map(clap::Command::get_name);
                let command =
                    program.find_subcommand(&name).ok_or_else(|| tabgrid::Error::unknown("command", &name, known))?;
                Man::new(command.clone()).render(&mut text)?;
            }
        }
        Ok(std::io::stdout().write_all(&text)?)
    }
}
