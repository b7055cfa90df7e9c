//! The carrier's words in SMPP.

use crate::Credentials;
use crate::carrier::Reason;
use crate::connection::Dialect;
use crate::outbox::Parcel;
use hongyan_core::Name;
use hongyan_wire::smpp::pdu::BindKind;
use hongyan_wire::smpp::server::{Deliver, Login, Report, Server, UserData};
use hongyan_wire::smpp::{LongTexts, Status};
use jiff::Timestamp;
use secrecy::ExposeSecret;

#[derive(Default)]
pub(crate) struct Smpp {
    minute: i64,
    /// That minute as receipts write it.
    date: String,
}

impl Smpp {
    fn date(&mut self) -> &str {
        let now = Timestamp::now();
        if now.as_second() / 60 != self.minute {
            self.minute = now.as_second() / 60;
            self.date = now.strftime("%y%m%d%H%M").to_string();
        }
        &self.date
    }
}

impl Dialect for Smpp {
    type Wire = Server;

    fn wire() -> Server {
        Server::new(Name::new_static("hongyan-sim"))
    }

    fn read_login(login: Login) -> (Credentials, bool) {
        let credentials =
            Credentials { account: login.system_id.into(), password: login.password.expose_secret().into() };
        (credentials, login.kind != BindKind::Transmitter)
    }

    fn denial(reason: Reason) -> Status {
        match reason {
            Reason::Account => Status::INVALID_SYSTEM_ID,
            Reason::Password => Status::INVALID_PASSWORD,
            Reason::Destination => Status::INVALID_DESTINATION,
            Reason::Passing => Status::SYSTEM_ERROR,
            Reason::Throttled => Status::THROTTLED,
            Reason::Code(code) => Status(code),
        }
    }

    fn reply(answer: &Result<Name, Reason>) -> Result<&str, Status> {
        answer.as_deref().map_err(|&reason| Self::denial(reason))
    }

    fn request<'a>(&'a mut self, parcel: &'a Parcel) -> Deliver<'a> {
        match parcel {
            Parcel::Receipt(receipt) => {
                let date = self.date();
                Deliver::Receipt(Report {
                    id: &receipt.id,
                    phone: &receipt.phone,
                    sender: &receipt.sender,
                    stat: &receipt.stat,
                    err: &receipt.err,
                    submit_date: date,
                    done_date: date,
                })
            }
            Parcel::Text { from, to, alphabet, content, concat } => {
                let data = UserData { alphabet: *alphabet, content, concat: *concat };
                Deliver::Text { from, to, data, long_texts: LongTexts::Udh }
            }
        }
    }

    fn is_acknowledgement(answer: &Status) -> bool {
        *answer == Status::OK
    }
}
