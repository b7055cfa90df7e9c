//! Signatures that the vendors' own libraries made.

use hongyan_wire::signing::{self, HMAC_SHA1, HMAC_SHA256, Signed};
use serde_json::Value;

fn check_all(file: &str, check: impl Fn(&Value) -> (String, &'static str)) {
    let folder = option_env!("HONGYAN_VECTORS_FOLDER").unwrap_or_default();
    let file = std::fs::read(format!("{folder}/../../providers/vectors/{file}.json")).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    let vectors = file["vectors"].as_array().unwrap();
    assert!(vectors.len() >= 7);
    for vector in vectors {
        let (found, field) = check(vector);
        assert_eq!(found, text(vector, &format!("/expected/{field}")), "{}", vector["name"]);
    }
}

fn text<'a>(vector: &'a Value, pointer: &str) -> &'a str {
    vector.pointer(pointer).and_then(Value::as_str).unwrap_or_else(|| panic!("no {pointer}"))
}

fn decoded(vector: &Value, pointer: &str) -> Vec<(String, String)> {
    form_urlencoded::parse(text(vector, pointer).as_bytes()).into_owned().collect()
}

fn authorize(vector: &Value, sign: impl Fn(&Signed, &str, &str) -> String) -> (String, &'static str) {
    let names = text(vector, "/expected/signed_headers").split(';');
    let request = Signed {
        method: text(vector, "/request/method"),
        canonical_query: &signing::canonical_query(&decoded(vector, "/request/query")),
        headers: &names.map(|name| (name, text(vector, &format!("/request/headers/{name}")))).collect::<Vec<_>>(),
        body: text(vector, "/request/body").as_bytes(),
    };
    (sign(&request, text(vector, "/inputs/key_id"), text(vector, "/inputs/secret")), "authorization")
}

#[test]
#[cfg_attr(not(vectors), ignore = "HONGYAN_VECTORS is not set")]
fn aliyun() {
    check_all("aliyun-v3", |vector| authorize(vector, |request, id, secret| request.by_aliyun_v3(id, secret)));
    check_all("aliyun-rpc", |vector| {
        let mut params = [decoded(vector, "/request/query"), decoded(vector, "/request/body")].concat();
        params.retain(|param| param.0 != "Signature");
        let query = signing::canonical_query(&params);
        (signing::aliyun_rpc(text(vector, "/inputs/secret"), text(vector, "/request/method"), &query), "signature")
    });
}

#[test]
#[cfg_attr(not(vectors), ignore = "HONGYAN_VECTORS is not set")]
fn tencent() {
    check_all("tencent-tc3", |vector| {
        let time = jiff::Timestamp::from_second(vector["inputs"]["unix_time"].as_i64().unwrap()).unwrap();
        authorize(vector, |request, id, secret| request.by_tencent(id, secret, time))
    });
}

#[test]
#[cfg_attr(not(vectors), ignore = "HONGYAN_VECTORS is not set")]
fn twilio() {
    check_all("twilio-signature", |vector| {
        let algorithm = if vector["inputs"]["algorithm"] == "HMAC_SHA256" { HMAC_SHA256 } else { HMAC_SHA1 };
        let form: Vec<(String, String)> = serde_json::from_value(vector["inputs"]["params"].clone()).unwrap();
        (signing::twilio(algorithm, text(vector, "/inputs/secret"), text(vector, "/inputs/url"), &form), "signature")
    });
    check_all("twilio-requests", |vector| {
        (signing::basic(text(vector, "/inputs/account_sid"), text(vector, "/inputs/auth_token")), "authorization")
    });
}
