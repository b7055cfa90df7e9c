//! Each kind's defaults for [`resend_codes`](crate::Channel::resend_codes) and
//! [`recipient_codes`](crate::Channel::recipient_codes): only words whose meaning is published.
//!
//! SMPP has none, since its states name no cause and its error numbers are each carrier's own.

pub mod cmpp {
    /// Not `MA:`, `MC:`, `IA:` or `IC:`: a node that never reported may have delivered.
    pub const RESEND_CODES: &[&str] = &["EXPIRED"];
    /// The digits after its prefixes are each vendor's own.
    pub const RECIPIENT_CODES: &[&str] = &[];
}

pub mod sgip {
    /// Next node unavailable, phone off, phone full, system failure, queue full.
    pub const RESEND_CODES: &[&str] = &["err:021", "err:025", "err:026", "err:032", "err:033"];
    /// Bad number, phone off, phone full, no SMS, error in receiving, unknown user, illegal equipment.
    pub const RECIPIENT_CODES: &[&str] = &["err:006", "err:025", "err:026", "err:027", "err:028", "err:029", "err:031"];
}

pub mod smgp {
    /// Its state for a phone that is unreachable, busy or full.
    pub const RESEND_CODES: &[&str] = &["EXPIRED"];
    /// Unreachable, busy, no such part, invalid user, blacklisted, full, not a messaging terminal.
    pub const RECIPIENT_CODES: &[&str] = &["err:001", "err:002", "err:003", "err:004", "err:005", "err:007", "err:008"];
}
