//! What only this back end has to get right.

use super::*;
use crate::{Changed, Changes, Key, Total};
use hongyan_core::example::{self, NOW};
use hongyan_core::{Message, MessageId, Time};
use std::os::unix::fs::PermissionsExt;

fn commit(writer: &mut dyn Writer, changes: &Changes) {
    writer.begin().unwrap();
    writer.commit(changes).unwrap();
}

fn accept(writer: &mut dyn Writer, messages: impl Iterator<Item = Message>) {
    let messages = messages.map(|message| Changed::new(example::record(message))).collect();
    commit(writer, &Changes { messages, ..Changes::default() });
}

fn number(db: &Connection, sql: &str) -> i64 {
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_second_opening_is_refused_under_any_name_until_the_first_ends() {
    let folder = tempfile::tempdir().unwrap();
    let (path, alias) = (folder.path().join("store.db"), folder.path().join("alias.db"));
    let first = Sqlite::open(&path).unwrap();
    std::os::unix::fs::symlink(&path, &alias).unwrap();
    assert!(matches!(Sqlite::open(&alias), Err(Error::InUse(_))));
    drop(first);
    assert!(Sqlite::open(&alias).is_ok());
}

#[test]
fn every_commit_is_synced_and_the_files_are_private() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(&folder.path().join("store.db")).unwrap();
    let _writer = store.writer().unwrap();
    let db = store.0.connect().unwrap();
    assert_eq!(number(&db, "PRAGMA synchronous"), 2);
    assert_eq!(db.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0)).unwrap(), "wal");
    let modes: Vec<_> = fs::read_dir(folder.path())
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777)
        .collect();
    assert_eq!(modes, [0o600; 4]);
}

#[test]
fn a_newer_or_foreign_database_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let open = || Sqlite::open(&path).unwrap().writer().map(drop);
    open().unwrap();
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(matches!(open(), Err(Error::TooNew { found: 99, .. })));
    Connection::open(&path).unwrap().pragma_update(None, "application_id", 0).unwrap();
    assert!(matches!(open(), Err(Error::Foreign)));
}

#[test]
fn a_damaged_row_is_set_aside_and_its_lane_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(&folder.path().join("store.db")).unwrap();
    accept(&mut *store.writer().unwrap(), (1..=2).map(example::message));
    store.0.connect().unwrap().execute("UPDATE messages SET class = 'x' WHERE id = 1", []).unwrap();
    let mut writer = store.writer().unwrap();
    writer.begin().unwrap();
    let good = writer.load(&[MessageId(1), MessageId(2)]).unwrap();
    assert_eq!(good, [example::record(example::message(2))]);
    writer.commit(&Changes { set_aside: vec![MessageId(1)], ..Changes::default() }).unwrap();
    writer.begin().unwrap();
    assert_eq!(writer.heads(&[(good[0].lane(), 5)]).unwrap()[0].len(), 1);
    assert_eq!(writer.overdue(Time(i64::MAX), 5).unwrap(), [MessageId(2)]);
}

#[test]
fn keys_filed_twice_in_one_run_do_not_cut_a_search_short() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::with_generation_size(&folder.path().join("store.db"), 10).unwrap();
    let mut writer = store.writer().unwrap();
    let amended = |id| {
        let record = example::record(example::message(id));
        Changed { before: Some(crate::Standing::of(&record)), amended: true, ..Changed::new(record) }
    };
    accept(&mut *writer, (2..=10).map(example::message));
    commit(&mut *writer, &Changes { messages: (2..=10).map(amended).collect(), ..Changes::default() });
    accept(&mut *writer, [example::message(1)].into_iter());
    while writer.has_chores() {
        commit(&mut *writer, &Changes::default());
    }
    let search = crate::Search {
        tenant: None,
        to: Some(example::message(0).to),
        reference: None,
        carrier_id: None,
        status: None,
        ids: 0..99,
        limit: 9,
    };
    let page = store.reader().unwrap().search(&search).unwrap();
    assert_eq!((page.items.len(), page.next), (9, Some(2)));
}

#[test]
fn runs_are_merged_and_searched_across_chunks_and_go_when_their_messages_do() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::with_generation_size(&folder.path().join("store.db"), 50).unwrap();
    let (mut writer, db) = (store.writer().unwrap(), store.0.connect().unwrap());
    let finish_chores = |writer: &mut dyn Writer| {
        while writer.has_chores() {
            commit(writer, &Changes::default())
        }
    };
    for run in 0..73 {
        let cancelled = (run * 50 + 1..=run * 50 + 50).map(|id| {
            let mut changed = Changed::new(example::record(example::message(id)));
            changed.record.progress.cancel(NOW).unwrap();
            changed.keys.push(Key::carrier_id("a", &id.to_string()));
            changed
        });
        commit(&mut *writer, &Changes { messages: cancelled.collect(), ..Changes::default() });
        finish_chores(&mut *writer);
    }
    let levels = db.all("SELECT level FROM runs ORDER BY level", [], |row| row.get::<_, u8>(0)).unwrap();
    assert_eq!((levels, number(&db, "SELECT count(*) FROM journal")), (vec![0, 1, 2], 0));

    let mut writer = store.writer().unwrap();
    writer.begin().unwrap();
    let keys: Vec<_> = (1..=3650).map(|id| Key::carrier_id("a", &id.to_string())).collect();
    assert!(
        writer
            .find(&keys, std::time::SystemTime::now().into())
            .unwrap()
            .concat()
            .into_iter()
            .eq((1..=3650).map(MessageId))
    );
    let search = crate::Search {
        tenant: None,
        to: Some(example::message(0).to),
        reference: None,
        carrier_id: None,
        status: None,
        ids: 100..3400,
        limit: 1000,
    };
    let found = store.reader().unwrap().search(&search).unwrap().items;
    assert!(found.iter().map(|record| record.message.id.0).eq((2400..3400).rev()));

    while writer.purge(NOW, NOW).unwrap() {}
    writer.commit(&Changes::default()).unwrap();
    finish_chores(&mut *writer);
    for table in ["messages", "progress", "runs", "run_chunks", "run_filters"] {
        assert_eq!(number(&db, &format!("SELECT count(*) FROM {table}")), 0, "{table}");
    }
}

#[test]
fn totals_stay_exact_through_folds_and_restarts_in_the_middle_of_them() {
    let folder = tempfile::tempdir().unwrap();
    let (mut chance, mut expected, mut id) = (fastrand::Rng::with_seed(3), [0; 3], 0);
    for _ in 0..12 {
        let store = Sqlite::with_generation_size(&folder.path().join("store.db"), 4).unwrap();
        let (mut writer, mut reader) = (store.writer().unwrap(), store.reader().unwrap());
        for _ in 0..chance.usize(1..15) {
            let (line, value) = (chance.usize(..3), chance.i64(1..9));
            (expected[line], id) = (expected[line] + value, id + 1);
            let step = |line: usize, value| Total { book: "b".into(), line: line.to_string(), value };
            let messages = vec![Changed::new(example::record(example::message(id)))];
            commit(&mut *writer, &Changes { messages, totals: vec![step(line, value)], ..Changes::default() });
            let sums = (0..3).filter(|&line| expected[line] > 0).map(|line| step(line, expected[line]));
            assert_eq!(reader.totals("a", "c").unwrap(), Vec::from_iter(sums));
        }
    }
    assert_eq!(number(&Connection::open(folder.path().join("store.db")).unwrap(), "SELECT count(*) FROM totals"), 3);
}

#[test]
fn the_writer_parses_a_statement_once_whatever_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    let writer = Sqlite::open(&folder.path().join("store.db")).unwrap().open_writer().unwrap();
    let mut statement = writer.db.prepare("SELECT id FROM queue WHERE lane = 1 ORDER BY due, id LIMIT ?").unwrap();
    (1..4).for_each(|limit| assert!(!statement.exists([limit]).unwrap()));
    assert_eq!(statement.get_status(rusqlite::StatementStatus::RePrepare), 0);
}
