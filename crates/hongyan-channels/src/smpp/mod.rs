//! A channel to a carrier that speaks SMPP 3.4.

mod settings;

pub use settings::{Bind, SmppSettings, Tlv};

use crate::driver::{ClientProtocol, Driver, Pair};
use crate::transport::{Transport, transport_of};
use crate::{Channel, CheckLogin, Link, LoginCheck, LoginError, SettingsError};
use hongyan_core::Name;
use hongyan_core::text::TextFormat;
use hongyan_wire::smpp::LongTexts;
use hongyan_wire::smpp::client::{Client, Profile};
use hongyan_wire::smpp::pdu::BindKind;
use std::sync::Arc;

impl ClientProtocol for Client {}

pub struct SmppChannel {
    transport: Transport,
    profile: Arc<Profile>,
    bind: Bind,
    text_format: TextFormat,
}

impl SmppChannel {
    /// Checks the settings and reads the certificates. It connects to nothing.
    pub fn new(settings: SmppSettings) -> Result<Self, SettingsError> {
        let transport = transport_of!(settings)?;
        settings.check()?;
        Ok(Self {
            transport,
            bind: settings.bind,
            text_format: TextFormat { alphabet: settings.alphabet, whole: settings.long_texts == LongTexts::Payload },
            profile: Arc::new(settings.into_profile()?),
        })
    }

    fn driver(&self, kind: BindKind) -> Driver<Client> {
        let profile = self.profile.clone();
        Driver::new(&self.transport, move || Client::new(profile.clone(), kind))
    }
}

impl Channel for SmppChannel {
    fn text_format(&self) -> TextFormat {
        self.text_format
    }

    fn account(&self) -> Name {
        self.transport.scope.clone()
    }

    fn open(&self) -> Box<dyn Link> {
        match self.bind.kinds() {
            (only, None) => Box::new(self.driver(only)),
            (sending, Some(receiving)) => {
                Box::new(Pair::new(self.transport.dialler.address(), self.driver(sending), self.driver(receiving)))
            }
        }
    }
}

impl CheckLogin for SmppChannel {
    fn check_login(&self) -> LoginCheck<'_> {
        Box::pin(async {
            let (sending, receiving) = self.bind.kinds();
            self.driver(sending).check_login().await.map_err(|reason| LoginError { reason })?;
            if let Some(receiving) = receiving {
                let checked = self.driver(receiving).check_login().await;
                checked.map_err(|reason| LoginError { reason: format!("as receiver: {reason}") })?;
            }
            Ok(())
        })
    }
}
