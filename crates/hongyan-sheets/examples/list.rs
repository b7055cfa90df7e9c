//! Prints how a list is read: `list FILE [VARIABLE]...`, with numbers read as in China.

use hongyan_sheets::{Wanted, read_list};
use std::io::{BufWriter, Write};

fn main() -> Result<(), String> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, variables) = arguments.split_first().ok_or("usage: list FILE [VARIABLE]...")?;
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    let variables: Vec<_> = variables.iter().map(String::as_str).collect();
    let wanted = Wanted { region: "CN".parse().ok(), column: None, variables: &variables };
    let mut output = BufWriter::new(std::io::stdout().lock());
    let read = read_list(file, &wanted, |entry| match entry.number {
        Ok(number) => Ok(writeln!(output, "{number} {:?}", entry.values)?),
        Err(reason) => Ok(writeln!(output, "row {}: {:?}: {reason}", entry.row, entry.written)?),
    });
    read.map_err(|error: hongyan_sheets::Error| error.to_string())
}
