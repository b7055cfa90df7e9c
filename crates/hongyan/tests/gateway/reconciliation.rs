//! A provider's statement against our record.

use crate::harness::config::ADMIN_TOKEN;
use crate::harness::process::{assert_says, hongyan};
use crate::harness::{Answer, Client, Connection, Process, Rig, assert_has, column, string};
use hongyan_sim::Behaviour;
use serde_json::{Value, json};
use std::fs;

const ALWAYS: [(&str, &str); 3] =
    [("channel", "carrier"), ("since", "2020-01-01T00:00:00Z"), ("until", "2100-01-01T00:00:00+08:00")];

/// `changes` replace the usual fields or add to them.
async fn reconcile(client: &Client, query: &str, changes: &[(&str, &str)], statement: &str) -> Answer {
    let usual = ALWAYS.iter().filter(|(name, _)| changes.iter().all(|change| change.0 != *name));
    let part = |(name, value): &(&str, &str)| {
        format!("--edge\r\ncontent-disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    let body = usual.chain(changes).chain(&[("file", statement)]).map(part).collect::<String>() + "--edge--\r\n";
    let mut request = client.request("POST", &format!("/admin/v1/reconcile{query}"), body);
    request.headers_mut().insert("content-type", "multipart/form-data; boundary=edge".parse().unwrap());
    Connection::open(client.address).await.unwrap().exchange(request).await.unwrap()
}

async fn priced() -> Rig {
    Rig::with(json!({"channel": [{"price": "0.045"}]})).await
}

fn carrier_ids(message: &Value) -> Vec<String> {
    column(&message["attempts"][0]["parts"], "/carrier_id")
}

/// As a provider would write it for the whole text.
fn row(message: &Value, parts: usize, status: &str) -> String {
    let (id, to) = (&carrier_ids(message)[0], string(&message["to"]).replace("+86", ""));
    format!("{to},{id},{parts},{status},0.{:03}\r\n", 45 * parts)
}

/// Returns the statement, and the messages that are missing, have other parts, and have another status.
async fn plant(rig: &Rig) -> (String, [String; 3]) {
    let mut sent = Vec::new();
    for (to, length) in [(1, 1), (2, 100), (3, 1), (4, 100), (5, 1)] {
        sent.push(
            rig.shop
                .send_until("delivered", json!({"to": format!("1390000000{to}"), "text": "鸿".repeat(length)}))
                .await,
        );
    }
    let failed = rig.shop.send_until("undelivered", json!({"to": Behaviour::Undelivered.number()})).await;
    rig.shop.send_until("failed", json!({"to": Behaviour::Refused.number()})).await;
    let rows = [
        "短信账单\r\n\r\n手机号码,消息ID,计费条数,接收状态,费用（元）\r\n".into(),
        row(&sent[0], 1, "成功"),
        row(&sent[1], 2, "成功"),
        row(&sent[3], 3, "成功"),
        row(&sent[4], 1, "失败"),
        row(&failed, 1, "失败"),
        "13700000001,=stranger,1,成功,0.045\r\n合计,,9,,0.405\r\n".into(),
    ];
    (rows.concat(), [2, 3, 4].map(|at| string(&sent[at]["id"])))
}

#[tokio::test]
async fn a_statement_with_planted_differences_gives_exactly_those() {
    let rig = priced().await;
    let (statement, [missing, longer, disputed]) = plant(&rig).await;
    for columns in [&[][..], &[("id", "-"), ("number", "A"), ("parts", "3"), ("delivered", "成功, OK")]] {
        let answer = reconcile(&rig.admin, "", columns, &statement).await.json(200);
        let mut differences = answer["differences"].as_array().unwrap().clone();
        differences.sort_by_key(|it| string(&it["kind"]));
        let expected = [
            json!({"kind": "only_ours", "ours": {"message": missing, "cost": "0.045"}, "theirs": null}),
            json!({"kind": "only_theirs", "ours": null, "theirs": {"row": 9, "number": "13700000001"}}),
            json!({"kind": "parts_differ", "ours": {"message": longer, "parts": 2}, "theirs": {"row": 6, "parts": 3}}),
            json!({"kind": "status_differs", "ours": {"message": disputed}, "theirs": {"status": "undelivered"}}),
        ];
        assert_eq!(differences.len(), expected.len(), "{answer}");
        differences.iter().zip(expected).for_each(|(found, expected)| assert_has(found, expected));
        let all = json!({"ours": {"count": 6, "parts": 8, "cost": "0.36"}, "theirs": {"count": 6, "parts": 9, "cost": "0.405"}});
        assert_has(
            &answer,
            json!({"totals": {"all": all, "agreed": {"count": 3}}, "skipped_rows": 1, "has_more": false}),
        );
    }
    let listing = reconcile(&rig.admin, "?format=csv", &[], &statement).await.text;
    assert_eq!(listing.lines().count(), 5, "{listing}");
    assert_says(&listing, &[&missing, "\"'=stranger\"", "\"'+8613900000003\""]);
}

#[tokio::test]
async fn only_the_channel_and_the_period_count_on_every_page() {
    let (rig, _second) = Rig::with_second(json!({})).await;
    rig.shop.send_many(1100, json!({})).await;
    rig.await_deliveries(1100).await;
    let last = rig.shop.send_until("delivered", json!({"text": "鸿".repeat(100)})).await;
    let statement = format!("id\n{}", carrier_ids(&last).join("\n"));
    let answer = reconcile(&rig.admin, "", &[], &statement).await.json(200);
    let totals = json!({"only_ours": {"count": 1100}, "agreed": {"count": 1, "theirs": {"count": 2, "cost": null}}});
    assert_has(&answer, json!({"totals": totals, "has_more": true}));
    assert_eq!(answer["differences"].as_array().unwrap().len(), 1000);
    assert_eq!(reconcile(&rig.admin, "?format=csv", &[], &statement).await.text.lines().count(), 1101);

    let sent_at = string(&last["attempts"][0]["at"]);
    for (change, agreed) in [(("channel", "second"), 0), (("until", &*sent_at), 0), (("since", &*sent_at), 1)] {
        let answer = reconcile(&rig.admin, "", &[change], &statement).await.json(200);
        assert_has(&answer["totals"], json!({"agreed": {"count": agreed}, "only_theirs": {"count": 2 - 2 * agreed}}));
    }
}

#[tokio::test]
async fn a_mistake_is_refused_by_its_name() {
    let rig = Rig::start().await;
    for (change, field) in [
        (("since", "January"), "since"),
        (("until", "2019-01-01T00:00:00Z"), "until"),
        (("cost", "Betrag"), "cost"),
        (("parts", "status"), "parts"),
        (("colour", "red"), "colour"),
    ] {
        let answer = reconcile(&rig.admin, "", &[change], "id,status\na1,sent").await;
        assert!(matches!(answer.status, 400 | 422), "{}", answer.text);
        assert_eq!(answer.json(answer.status)["field"], field);
    }
    reconcile(&rig.admin, "", &[("channel", "nobody")], "id\na1").await.refused(404, "not_found");
    reconcile(&Client::anonymous(rig.admin.address), "", &[], "id\na1").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn the_command_prints_totals_or_saves_the_differences() {
    let rig = priced().await;
    let (statement, [missing, ..]) = plant(&rig).await;
    fs::write(rig.folder().join("january.csv"), statement).unwrap();
    let run = async |token: &str, arguments: &[&str], code| {
        let mut command = hongyan(rig.folder(), &["reconcile", "january.csv"]);
        command.args(ALWAYS.map(|(name, value)| format!("--{name}={value}"))).args(arguments);
        command.env("HONGYAN_ADMIN_URL", format!("http://{}", rig.admin.address)).env("HONGYAN_ADMIN_TOKEN", token);
        Process::run(&mut command, code).await.output()
    };
    assert_says(&run(ADMIN_TOKEN, &["--id", "-"], 0).await, &["only theirs", "0.405", &missing, "row 9"]);
    run(ADMIN_TOKEN, &["--output", "differences.xlsx"], 0).await;
    assert!(fs::read(rig.folder().join("differences.xlsx")).unwrap().starts_with(b"PK"));
    assert_says(&run("wrong", &["--output", "none.csv"], 1).await, &["unauthorized"]);
    assert!(!rig.folder().join("none.csv").exists());
    assert_says(&run("", &[], 1).await, &["HONGYAN_ADMIN_TOKEN"]);
}
