//! What passes between the gateway and any channel, in words that no protocol owns.

use crate::binary::Framing;
use crate::extras::Billing;
use crate::mms::Multimedia;
use crate::text::Alphabet;
use crate::{MessageId, Name, Number, Time};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// One part on its way to a phone.
#[derive(Clone, Debug)]
pub struct Submit {
    pub to: Number,
    /// Absent: the channel's own sender.
    pub from: Option<Name>,
    pub alphabet: Alphabet,
    /// The encoded text, without a concatenation header.
    pub content: Vec<u8>,
    pub concat: Option<Concat>,
    /// How long the carrier may keep trying.
    pub validity: Duration,
    /// From the inbound text that this answers, for a service that is asked for by text.
    pub link_id: Option<Name>,
    /// Present on a provider's channel, which takes the whole message as one part.
    pub provider: Option<Box<ForProvider>>,
    pub particulars: Option<Box<Particulars>>,
}

/// What few parts have.
#[derive(Clone, Debug, Default)]
pub struct Particulars {
    /// With it, `content` is a piece of a payload, and `alphabet` means nothing. Its header is
    /// [`Framing::header_of`] the part's `concat`.
    pub binary: Option<Framing>,
    /// Replaces the channel's own service and fee.
    pub service: Option<Billing>,
    /// The whole message, on a channel that takes MMS.
    pub mms: Option<Multimedia>,
}

/// A message as a provider takes it.
#[derive(Clone, Debug)]
pub struct ForProvider {
    pub id: MessageId,
    /// Whole, with its 【signature】 if it has one.
    pub text: String,
    pub template: Option<TemplateUse>,
    /// When an earlier attempt that was never answered began. The provider is asked about it first.
    pub doubted_since: Option<Time>,
}

/// A template as one provider knows it, with this message's values.
#[derive(Clone, Debug)]
pub struct TemplateUse {
    pub id: String,
    /// Absent: the one in front of the text, else the channel's default.
    pub signature: Option<String>,
    /// Name and value, in the provider's order.
    pub params: Vec<(String, String)>,
}

/// The place of a part in a long text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Concat {
    pub reference: u16,
    pub total: u8,
    /// From 1 to `total`.
    pub index: u8,
}

/// What became of one submitted part. `raw` is the peer's own code, such as `0x0000000B ESME_RINVDSTADR`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The id is empty if the carrier gave none.
    Accepted { carrier_id: Name },
    /// Not taken, because the channel is sending too fast.
    Throttled { raw: Name },
    /// Not taken, for a reason that may pass.
    Retry { raw: Name },
    /// Not taken, and this message never will be.
    Rejected { cause: Rejection, raw: Name },
    /// Not taken, and no message will be until the account or its settings are mended.
    AccountFault { raw: Name },
    /// Written, but never answered: sending it again may reach the phone twice.
    InDoubt,
    /// Certainly not taken, through no fault of the message: never written, or the login had lapsed.
    Unsent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejection {
    Destination,
    Sender,
    Other,
    /// This provider cannot use the template or the signature.
    Template,
    /// This number has had too many messages from this provider.
    RecipientLimit,
    /// The phone has told this provider that it wants no more.
    OptedOut,
}

/// A carrier's report on one part. It never holds the text that some carriers echo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// In the notation of [`Outcome::Accepted`].
    pub carrier_id: Name,
    /// Where the protocol puts the recipient, as the carrier wrote it. May be empty.
    pub phone: Name,
    /// The other address. Some carriers put the recipient here.
    pub sender: Name,
    pub state: ReceiptState,
    /// The carrier's state and error code, such as `UNDELIV err:002`.
    pub raw: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReceiptState {
    /// On its way; a final receipt should follow.
    Pending,
    Delivered,
    Undelivered,
    /// Final, but the carrier cannot tell.
    Unknown,
    /// An MMS was opened, and so has been delivered too.
    Read,
}

/// A text from a phone, or one part of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InboundPart {
    /// As the carrier wrote it, with a `+` in front if the carrier marked it as international.
    pub from: Name,
    pub to: Name,
    pub content: Content,
    pub concat: Option<Concat>,
    /// What a Chinese carrier wants quoted in the answer to this text.
    pub link_id: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// UTF-16 units, since phones cut long texts in the middle of a surrogate pair.
    Text(Vec<u16>),
    Binary(Vec<u8>),
    Multimedia(Box<Multimedia>),
}
