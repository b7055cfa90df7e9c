mod exports;
mod limits;
mod text;
mod workbooks;

use hongyan_sheets::{Error, Wanted, read_list};
use std::fs::File;
use std::io::Write;

fn file(bytes: impl AsRef<[u8]>) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

/// Each entry as its place, its number or its cell after a `!`, and its values.
fn read(file: File, column: Option<&str>, variables: &[&str]) -> Result<Vec<String>, Error> {
    let mut entries = Vec::new();
    read_list(file, &Wanted { region: "CN".parse().ok(), column, variables }, |entry| {
        let number = entry.number.map_or(format!("!{}", entry.written), |it| it.to_string().replace("+86", ""));
        entries.push([&[format!("{}{}", entry.sheet, entry.row), number], entry.values].concat().join(" "));
        Ok::<_, Error>(())
    })?;
    Ok(entries)
}

#[track_caller]
fn assert_refused(result: Result<Vec<String>, Error>, field: &str, phrases: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.field(), field, "{error}");
    assert!(phrases.iter().all(|phrase| error.to_string().contains(phrase)), "{error}");
    error
}
