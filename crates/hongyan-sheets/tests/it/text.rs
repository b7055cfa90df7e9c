use crate::{assert_refused, file, read};

#[track_caller]
fn check(text: &str, variables: &[&str], expected: &[&str]) {
    assert_eq!(read(file(text), None, variables).unwrap(), expected, "{text}");
}

fn encoded(text: &str, way: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match way {
        0 => text.into(),
        1 => marked.into(),
        2 => encoding_rs::GB18030.encode(text).0.into(),
        3 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

#[test]
fn however_a_list_is_saved_it_reads_the_same() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let (delimiter, ending) = (pick(&[",", ";", "\t"]), pick(&["\n", "\r\n", "\r"]));
        let (title, header) = (
            pick(&["", "2027年1月客户名单", "Members"]),
            pick(&["", "phone", "MOBILE", "手机号", "号码", "Ｐｈｏｎｅ", "客户"]),
        );
        let is_first = pick(&["first", "last"]) == "first";
        let line = |number: &str, name: &str| if is_first { [number, name] } else { [name, number] }.join(delimiter);
        let mut lines = Vec::from_iter([title.to_owned()].into_iter().filter(|it| !it.is_empty()));
        lines.extend((!header.is_empty()).then(|| line(header, "Name")));
        let mut expected = Vec::new();
        for n in 0..1 + seed % 7 {
            match pick(&["none", "none", "", "cells"]) {
                "" => lines.push(String::new()),
                "cells" => lines.push(delimiter.into()),
                _ => {}
            }
            let start = pick(&[
                "1380000000",
                "138 0000 000",
                "+86 138-0000-000",
                "１３８０００００００",
                "861380000000",
                "'1380000000",
            ]);
            let name = pick(&["张三", "李四; 王五", "Lee, Ann", "a \"b\"", "two\nlines"]);
            lines.push(line(&format!("{start}{n}"), &format!("\"{}\"", name.replace('"', "\"\""))));
            expected.push(format!("{} 1380000000{n} {name}", lines.len()));
        }
        let text = lines.join(ending) + pick(&["", ending]);
        let variable = if !header.is_empty() {
            "name"
        } else if is_first {
            "2"
        } else {
            "A"
        };
        let found = read(file(encoded(&text, seed as usize % 5)), None, &[variable]);
        assert_eq!(found.map_err(|it| it.to_string()), Ok(expected), "seed {seed}: {text:?}");
    }
}

#[test]
fn any_bytes_are_read_or_refused_without_a_panic() {
    let pieces: [&[u8]; 14] = [
        b"\"",
        b",",
        b";",
        b"\t",
        b"\n",
        b"\r",
        b"13800000001",
        b"phone",
        b"\xff\xfe",
        b"\xca\xd6",
        b"'",
        b"=\"",
        b"1E+5",
        b"B",
    ];
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bytes: Vec<u8> =
            (0..random.usize(..30)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
        let _ = read(file(bytes), random.bool().then_some("B"), &["2"][..random.usize(..2)]);
    }
}

#[test]
fn gbk_that_begins_far_into_the_file_is_noticed() {
    let text = format!("phone,name\n{}13800000002,张三\n", format!("13800000001,{}\n", "a".repeat(1000)).repeat(500));
    assert_eq!(read(file(encoded(&text, 2)), None, &["name"]).unwrap()[500], "502 13800000002 张三");
}

#[test]
fn a_bad_row_is_an_entry_and_a_title_is_not() {
    check("1380000\n13800000001", &[], &["1 !1380000", "2 13800000001"]);
    check("1.38E+10,a\n13800000001,b", &[], &["1 !1.38E+10", "2 13800000001"]);
    check("1380000,mobile\n13800000001,home", &[], &["1 !1380000", "2 13800000001"]);
    check(",Ann\n13800000001,Bob", &[], &["1 !", "2 13800000001"]);
    check("客户,姓名\n无,Ann\n13800000001,Bob", &[], &["2 !无", "3 13800000001"]);
    check("2027-01-02\n\n13800000001.0", &[], &["3 13800000001"]);
    check("手机号\n姓名,手机号（必填）\nAnn,13800000001", &["姓名"], &["3 13800000001 Ann"]);
    check("Ask,13900000000\nname,phone\nAnn,13800000001", &[], &["3 13800000001"]);
    check("phone\n13800000001\n\u{feff}phone\n13800000002", &[], &["2 13800000001", "4 13800000002"]);
    check("phone\n1.38E+10\nnone", &[], &["2 !1.38E+10", "3 !none"]);
    check("phone\nnone", &[], &["2 !none"]);
    check("phone\n", &[], &[]);
}

#[test]
fn a_number_written_as_a_quantity_is_read_only_if_it_has_every_digit() {
    let text = "phone\n\"13,800,000,001\"\n1.3800000001E+10\n1.380000001E+10\n8.6138E+12";
    check(text, &[], &["2 13800000001", "3 13800000001", "4 !1.380000001E+10", "5 !8.6138E+12"]);
}

#[test]
fn a_row_that_would_be_misread_is_rejected() {
    check(
        "phone,a\n13800000001,Lee, Ann\n13800000002,#N/A\n13800000003,",
        &["a"],
        &["2 !13800000001 Lee", "3 !13800000002 #N/A", "4 13800000003 "],
    );
    let text = "phone\n13800000001\n13800000002,13800000003\n13800000004";
    check(text, &[], &["2 13800000001", "3 !13800000002", "4 13800000004"]);
}

#[test]
fn two_columns_of_numbers_need_a_choice() {
    for header in ["手机号,备用号码\n", "buyer,seller\n", ""] {
        let text = format!("{header}13800000001,13900000001");
        assert_refused(read(file(&text), None, &[]), "column", &["column A", "column B", "`column`"]);
        for column in ["B", "b", "2", header.trim().split(',').nth(1).unwrap_or("B")] {
            assert!(read(file(&text), Some(column), &[]).unwrap()[0].ends_with(" 13900000001"), "{text} {column}");
        }
    }
    check("order,phone\n13900000001,13800000001", &[], &["2 13800000001"]);
    check("number,who\n1,13800000001", &[], &["2 13800000001"]);
}

#[test]
fn what_is_missing_is_named() {
    let list = || file("phone,姓名\n13800000001,Ann");
    assert_refused(read(list(), None, &["name"]), "file", &["\"name\"", "\"phone\", \"姓名\""]);
    assert_refused(read(list(), Some("C"), &[]), "column", &["\"C\"", "\"phone\", \"姓名\""]);
    assert_refused(read(file(""), None, &[]), "file", &["no rows"]);
    assert_refused(read(file("a,b"), None, &[]), "file", &["no column holds"]);
    assert_refused(
        read(file("13800000001,a\n13800000002,\"b\n13800000003,c"), None, &[]),
        "file",
        &["row 2", "quotation"],
    );
    assert_refused(read(file("a\n".repeat(1500) + "13800000001"), None, &[]), "column", &["row 1501"]);
}
