use crate::read;
use calamine::{Reader, Xlsx};
use hongyan_core::Number;
use hongyan_sheets::{Cell, Export, Format};

fn phone() -> Cell<'static> {
    Cell::Phone(Number::from_digits(8_613_800_000_001))
}

#[test]
fn csv_marks_what_a_spreadsheet_would_run_or_round() {
    let mut export = Export::new(Format::Csv, &["=a"]).unwrap();
    let texts = ["=1+1", " @x", "a;=b", "123456789012345678", "007", "12E3", "42"].map(Cell::Text);
    export.row(&texts).unwrap();
    export
        .row(&[phone(), Cell::Integer(-2), Cell::Integer(i64::MAX), Cell::Decimal("-0.045"), Cell::Decimal("=1")])
        .unwrap();
    let expected = [
        "\u{feff}\"'=a\"",
        r#""'=1+1","' @x","a;=b","'123456789012345678","'007","'12E3",42"#,
        r#""'+8613800000001",-2,"'9223372036854775807",-0.045,"'=1""#,
    ];
    let written = std::thread::spawn(|| std::io::read_to_string(export.finish().unwrap()).unwrap()).join().unwrap();
    assert_eq!(written, expected.join("\r\n") + "\r\n");
}

#[test]
fn exports_read_back_exactly() {
    let pieces = [
        "=",
        "+",
        "-",
        "@",
        "'",
        "\"",
        "=\"",
        ",",
        ";",
        "x\ty",
        "x\ny",
        "0",
        "123456789012",
        "E5",
        "鸿",
        "_x000D_",
        "<&",
        "{=A1}",
    ];
    for (seed, format) in (0..40).zip([Format::Csv, Format::Xlsx].into_iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut export = Export::new(format, &["phone", "text"]).unwrap();
        let mut expected = Vec::new();
        for row in 2..100 {
            let text: String = (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            export.row(&[phone(), Cell::Text(&text)]).unwrap();
            expected.push(format!("{}{row} 13800000001 {text}", if format == Format::Xlsx { "Sheet1" } else { "" }));
        }
        let file = export.finish().unwrap();
        if format == Format::Xlsx {
            assert!(Xlsx::new(&file).unwrap().worksheet_formula("Sheet1").unwrap().is_empty());
        }
        assert_eq!(read(file, None, &["text"]).unwrap(), expected, "seed {seed}");
    }
}

#[test]
fn a_workbook_goes_on_to_another_sheet_when_one_is_full() {
    let mut export = Export::new(Format::Xlsx, &["phone", "text"]).unwrap();
    (1..1 << 20).for_each(|_| export.row(&[]).unwrap());
    export.row(&[phone(), Cell::Text(&"鸿".repeat(40_000))]).unwrap();
    assert_eq!(read(export.finish().unwrap(), None, &[]).unwrap(), ["Sheet22 13800000001"]);
}
