//! Uploading files, and campaigns of numbered rows.

use super::{Answer, Client, Connection, Rig, column, string};
use http::Request;
use http_body_util::Full;
use hyper::body::Bytes;
use serde_json::{Value, json};

/// Of a numbered row, without its plus sign.
pub(crate) fn phone(number: usize) -> String {
    format!("86139{number:08}")
}

/// A list whose column `n` counts from 0.
pub(crate) fn numbered_rows(count: usize) -> String {
    ["phone,n\n".into()].into_iter().chain((0..count).map(|n| format!("{},{n}\n", phone(n)))).collect()
}

/// A download's rows as objects. No cell may hold a line break.
pub(crate) fn rows_of(csv: &str) -> Value {
    let cells = |line: &str| {
        let mut is_quoted = false;
        let parts = line.split(|c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        });
        Vec::from_iter(parts.map(|cell| cell.trim_matches('"').to_owned()))
    };
    let mut lines = csv.trim_start_matches('\u{feff}').lines().map(cells);
    let headers = lines.next().unwrap();
    lines.map(|line| Value::from_iter(headers.iter().zip(line))).collect()
}

impl Client {
    pub(crate) fn form(&self, path: &str, fields: &[(&str, &str)], file: &[u8]) -> Request<Full<Bytes>> {
        let mut body = Vec::new();
        for (name, value) in fields.iter().map(|(name, value)| (*name, value.as_bytes())).chain([("file", file)]) {
            let head = format!("--boundary\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
            body.extend([head.as_bytes(), value, b"\r\n"].concat());
        }
        body.extend(b"--boundary--\r\n");
        let mut request = self.request("POST", path, body);
        request.headers_mut().insert("content-type", "multipart/form-data; boundary=boundary".parse().unwrap());
        request
    }

    pub(crate) async fn upload(&self, path: &str, fields: &[(&str, &str)], file: &[u8]) -> Answer {
        Connection::open(self.address).await.unwrap().exchange(self.form(path, fields, file)).await.unwrap()
    }

    /// A draft in which each row's text is its number. Returns its path.
    pub(crate) async fn draft(&self, rows: usize) -> String {
        let answer = self.upload("/v1/campaigns", &[("text", "${n}")], numbered_rows(rows).as_bytes()).await;
        format!("/v1/campaigns/{}", string(&answer.json(201)["id"]))
    }

    pub(crate) async fn steer(&self, campaign: &str, order: &str) -> Value {
        self.call("POST", &format!("{campaign}/{order}"), "").await.json(200)
    }

    /// `rejected` or `results`.
    pub(crate) async fn rows(&self, campaign: &str, kind: &str) -> Value {
        let answer = self.get(&format!("{campaign}/{kind}")).await;
        assert_eq!(answer.status, 200, "{}", answer.text);
        rows_of(&answer.text)
    }

    pub(crate) async fn await_finish(&self, campaign: &str, delivered: usize) -> Value {
        let messages = json!({"scheduled": 0, "queued": 0, "submitted": 0, "delivered": delivered});
        self.await_json(campaign, json!({"status": "finished", "pending": 0, "messages": messages})).await
    }
}

impl Rig {
    /// Waits for the end of a [`draft`](Client::draft), and checks that each row became one message,
    /// which reached its phone. Counts the surplus copies, checking that the records show each as in doubt.
    pub(crate) async fn audit_campaign(&self, campaign: &str, rows: usize) -> usize {
        self.shop.await_finish(campaign, rows).await;
        let (mut copies, mut duplicates) = (vec![0; rows], 0);
        for received in self.carrier.received() {
            let Ok(number) = received.text.parse::<usize>() else {
                continue;
            };
            assert!(received.to.ends_with(&phone(number)), "{number} went to {}", received.to);
            copies[number] += 1;
        }
        let ids = column(&self.shop.rows(campaign, "results").await, "/id");
        for (number, copies) in copies.into_iter().enumerate().filter(|(_, copies)| *copies != 1) {
            let message = self.shop.message(&ids[number]).await;
            let in_doubt = column(&message["attempts"], "/outcome").iter().filter(|it| *it == "in_doubt").count();
            assert!((1..=in_doubt + 1).contains(&copies), "{copies} copies of {message}");
            duplicates += copies - 1;
        }
        let stored = self.shop.search("limit=1000").await;
        let of_campaign = stored.as_array().unwrap().iter().filter(|message| message["campaign"].is_string());
        assert_eq!((ids.len(), of_campaign.count()), (rows, rows));
        duplicates
    }
}
