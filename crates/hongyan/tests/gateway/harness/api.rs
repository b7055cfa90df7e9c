//! The calls that most tests make, each checking that it succeeded.

use super::json::merge;
use super::{Answer, Client, PHONE, column, has, string, until};
use serde_json::{Value, json};

/// A good request, with these changes.
pub(crate) fn message(changes: Value) -> Value {
    let mut message = json!({"to": PHONE, "text": "hello"});
    merge(&mut message, changes);
    message
}

/// A request whose text and reference are this number.
pub(crate) fn numbered(number: usize) -> Value {
    json!({"to": format!("+86139{number:08}"), "text": number.to_string(), "reference": number.to_string()})
}

pub(crate) fn code_in(text: &str) -> String {
    text.split(|c: char| !c.is_ascii_digit())
        .find(|digits| digits.len() == 6)
        .unwrap_or_else(|| panic!("no code in {text}"))
        .into()
}

fn to_phone(changes: Value) -> Value {
    let mut request = json!({"to": PHONE});
    merge(&mut request, changes);
    request
}

impl Client {
    pub(crate) async fn put_template(&self, name: &str, template: Value) -> Answer {
        self.call("PUT", &format!("/v1/templates/{name}"), template.to_string()).await
    }

    pub(crate) async fn start_code(&self, changes: Value) -> Answer {
        self.post("/v1/verifications", &to_phone(changes)).await
    }

    /// Returns the status.
    pub(crate) async fn check_code(&self, changes: Value) -> String {
        string(&self.post("/v1/verifications/check", &to_phone(changes)).await.json(200)["status"])
    }

    pub(crate) async fn try_send(&self, changes: Value) -> Answer {
        self.post("/v1/messages", &message(changes)).await
    }

    /// Returns the id.
    pub(crate) async fn send(&self, changes: Value) -> String {
        string(&self.try_send(changes).await.json(202)["id"])
    }

    pub(crate) async fn send_batch(&self, messages: &[Value]) -> Answer {
        self.post("/v1/messages/batch", &json!({"messages": messages})).await
    }

    /// Sends so many [`numbered`] messages with these changes, and returns their ids.
    pub(crate) async fn send_many(&self, count: usize, changes: Value) -> Vec<String> {
        let mut messages: Vec<_> = (0..count).map(numbered).collect();
        messages.iter_mut().for_each(|message| merge(message, changes.clone()));
        let mut ids = Vec::new();
        for batch in messages.chunks(1000) {
            ids.extend(column(&self.send_batch(batch).await.json(202)["data"], "/id"));
        }
        ids
    }

    pub(crate) async fn look_up(&self, id: &str) -> Answer {
        self.get(&format!("/v1/messages/{id}")).await
    }

    pub(crate) async fn message(&self, id: &str) -> Value {
        self.look_up(id).await.json(200)
    }

    pub(crate) async fn cancel(&self, id: &str) -> Answer {
        self.call("POST", &format!("/v1/messages/{id}/cancel"), "").await
    }

    pub(crate) async fn replay(&self, id: &str, changes: Value) -> Answer {
        self.post(&format!("/v1/messages/{id}/retry"), &changes).await
    }

    /// Waits until what a path shows fits the example, and returns it.
    pub(crate) async fn await_json(&self, path: &str, example: Value) -> Value {
        until(&format!("{example} at {path}"), async || self.get(path).await.json(200), |seen| has(seen, &example))
            .await
    }

    pub(crate) async fn await_message(&self, id: &str, example: Value) -> Value {
        self.await_json(&format!("/v1/messages/{id}"), example).await
    }

    pub(crate) async fn await_status(&self, id: &str, status: &str) -> Value {
        self.await_message(id, json!({"status": status})).await
    }

    /// Sends a message and waits for this status.
    pub(crate) async fn send_until(&self, status: &str, changes: Value) -> Value {
        self.await_status(&self.send(changes).await, status).await
    }

    /// Every page of a search, as one list.
    pub(crate) async fn search(&self, query: &str) -> Value {
        self.all_pages(&format!("/v1/messages?{query}&cursor=")).await
    }

    /// All the tenant's events, oldest first.
    pub(crate) async fn events(&self) -> Value {
        self.all_pages("/v1/events?after=").await
    }

    async fn all_pages(&self, path: &str) -> Value {
        let (mut items, mut next) = (Vec::new(), json!(""));
        while let Some(cursor) = next.as_str() {
            let mut page = self.get(&format!("{path}{cursor}")).await.json(200);
            items.append(page["data"].as_array_mut().unwrap());
            next = page["next"].take();
        }
        items.into()
    }
}
