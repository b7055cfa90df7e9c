//! A channel to a carrier that speaks SMPP 3.4.

mod settings;

pub use settings::{Bind, SmppSettings, Tlv};

use crate::driver::{ClientProtocol, Dialler, Driver, Pair};
use crate::{Channel, Link, LoginError, SettingsError};
use hongyan_core::Name;
use hongyan_core::text::TextFormat;
use hongyan_wire::link::Limits;
use hongyan_wire::smpp::LongTexts;
use hongyan_wire::smpp::client::{Client, Profile};
use hongyan_wire::smpp::pdu::BindKind;
use std::sync::Arc;

impl ClientProtocol for Client {}

pub struct SmppChannel {
    dialler: Arc<Dialler>,
    profile: Arc<Profile>,
    limits: Limits,
    bind: Bind,
    text_format: TextFormat,
    account: Name,
}

impl SmppChannel {
    /// Checks the settings and reads the certificates. It connects to nothing.
    pub fn new(settings: SmppSettings) -> Result<Self, SettingsError> {
        settings.check()?;
        let account = match &settings.receipt_scope {
            Some(scope) => scope.into(),
            None => format!("{}@{}", settings.account, settings.address).into(),
        };
        Ok(Self {
            dialler: Arc::new(Dialler::new(&settings.address, settings.connect_timeout, settings.tls())?),
            limits: settings.limits(),
            bind: settings.bind,
            text_format: TextFormat { alphabet: settings.alphabet, whole: settings.long_texts == LongTexts::Payload },
            account,
            profile: Arc::new(settings.into_profile()?),
        })
    }

    /// Binds as a link would, and unbinds. It sends no message and acknowledges none.
    pub async fn check_login(&self) -> Result<(), LoginError> {
        let (sending, receiving) = self.bind.kinds();
        self.driver(sending).check_login().await.map_err(|reason| LoginError { reason })?;
        if let Some(receiving) = receiving {
            let checked = self.driver(receiving).check_login().await;
            checked.map_err(|reason| LoginError { reason: format!("as receiver: {reason}") })?;
        }
        Ok(())
    }

    fn driver(&self, kind: BindKind) -> Driver<Client> {
        let profile = self.profile.clone();
        Driver::new(self.dialler.clone(), self.limits, move || Client::new(profile.clone(), kind))
    }
}

impl Channel for SmppChannel {
    fn text_format(&self) -> TextFormat {
        self.text_format
    }

    fn account(&self) -> Name {
        self.account.clone()
    }

    fn open(&self) -> Box<dyn Link> {
        match self.bind.kinds() {
            (only, None) => Box::new(self.driver(only)),
            (sending, Some(receiving)) => {
                Box::new(Pair::new(self.dialler.address(), self.driver(sending), self.driver(receiving)))
            }
        }
    }
}
