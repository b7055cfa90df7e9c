//! Keeps the state tables in the manual the same as those in the code.

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/signalling.md");

#[test]
fn the_manual_shows_the_state_tables_of_the_code() {
    let found = std::fs::read_to_string(PAGE).unwrap();
    let mut wanted = found.clone();
    for (marker, table) in [
        ("link-states", hongyan_wire::link::markdown_table()),
        ("message-states", hongyan_core::status::markdown_table()),
    ] {
        let opening = format!("<!-- {marker} -->");
        let start = wanted.find(&opening).expect("the opening marker") + opening.len();
        let end = wanted.find(&format!("<!-- /{marker} -->")).expect("the closing marker");
        wanted.replace_range(start..end, &format!("\n\n{table}\n"));
    }
    if std::env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
        std::fs::write(PAGE, wanted).unwrap();
    } else {
        assert!(
            found == wanted,
            "docs/signalling.md is out of date; run `UPDATE_DOCS=1 cargo test -p hongyan-wire manual`"
        );
    }
}
